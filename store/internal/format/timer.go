package format

import (
	"cb/internal/breaker"
	"cb/store/internal/wire"
)

func watchField(f *wire.Fields, tag wire.Tag, w *breaker.Watch) {
	f.Struct(tag, func(f *wire.Fields) {
		f.String(1, &w.Unit)
		f.String(2, &w.Host)
		f.Time(3, &w.Next)
		f.Bool(4, &w.IsStalled)
		f.Duration(5, &w.Limit)
		f.Count(6, &w.Serial)

		f.String(7, &w.Last.Boot)
		f.Duration(8, &w.Last.Uptime)
		f.Time(9, &w.Last.Time)
		f.String(10, &w.Invocation)
		f.String(11, (*string)(&w.Phase))
		f.Time(12, &w.Began)
		f.Count(13, &w.Attempts)
		f.String(14, &w.Result)
		f.Below(15, &w.ExitCode, exitCodes)
		f.Count(16, &w.Signal)
	})
}

func recordTimerFields(f *wire.Fields, op *breaker.RecordTimer) {
	f.Struct(1, func(f *wire.Fields) { finishFields(f, &op.Finish) })
	f.Time(2, &op.Ended)
	watchField(f, 3, &op.Watch)
	f.Time(4, &op.Stalled)
}

func removeTimerFields(f *wire.Fields, op *breaker.RemoveTimer) {
	callerField(f, &op.Caller)
	f.Count(2, &op.Serial)
}
