package format

import (
	"cb/internal/breaker"
	"cb/store/internal/wire"
)

func queueFields(f *wire.Fields, q *breaker.Queue) {
	destinationFields(f, &q.Destination)
	wire.List(f, 3, &q.Alerts, alertFields)
	f.Count(5, &q.Failures)
	f.Time(6, &q.Tried)
	f.Duration(7, &q.Pause)
}

func destinationFields(f *wire.Fields, d *breaker.Destination) {
	f.Uint64(1, &d.ID)
	f.String(2, &d.Label)
}

func alertFields(f *wire.Fields, a *breaker.Alert) {
	f.String(1, &a.ID)
	f.String(2, &a.Event)
	f.Time(3, &a.Time)
	f.String(4, &a.Host)
	f.String(5, (*string)(&a.State))
	f.String(6, &a.Reason)
	f.Bool(7, &a.Ran)
	f.Below(8, &a.ExitCode, exitCodes)
	f.Count(9, &a.Failures)
	f.Count(10, &a.Skipped)
	f.Time(11, &a.RetryAt)
	f.Count(12, &a.SkipsLeft)
	f.Time(13, &a.Since)
	f.String(14, &a.LastError)
	f.Count(15, &a.Tries)
	f.String(16, &a.Error)
	f.Bool(17, &a.Observed)
	f.Time(18, &a.Due)
	f.Time(19, &a.LastSuccess)
	failedRunField(f, 20, &a.LastFailure)
	f.Time(21, &a.SkipTime)
	f.String(22, &a.SkipReason)
	f.Time(23, &a.RunningSince)
	f.Bool(24, &a.LineGone)
	jobField(f, 25, &a.Job)
	f.String(26, &a.Relayed)
	f.Time(27, &a.Incident)
	f.String(28, &a.SkipCause)
}
