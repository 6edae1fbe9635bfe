package format

import (
	"cb/internal/breaker"
	"cb/store/internal/wire"
)

func pastFields(f *wire.Fields, p *breaker.Past) {
	f.Struct(1, func(f *wire.Fields) { dayFields(f, &p.Today) })
	f.Count(2, &p.Days)
	f.Count(3, &p.Outages)
	f.Time(6, &p.MissingUntil)
	f.Struct(7, func(f *wire.Fields) { pastOutageFields(f, &p.Outage) })
	wire.List(f, 8, &p.Gaps, gapFields)
	f.Count(9, &p.Inherited)
	f.Time(10, &p.InheritedUntil)
}

func dayFields(f *wire.Fields, d *breaker.Day) {
	f.Count(1, &d.Serial)
	f.Count(2, (*int)(&d.Date))
	f.Count(3, &d.Successes)
	f.Count(4, &d.Failures)
	f.Count(5, &d.Ignored)
	f.Count(6, &d.Skips)
	f.Count(7, &d.Retried)
	f.Duration(8, &d.Duration)
	f.Duration(9, &d.MaxDuration)
	usageFields(f, 10, &d.Usage)
	f.Count(12, &d.Missed)
	f.Struct(13, func(f *wire.Fields) {
		wire.List(f, 1, &d.Ended.Outages, pastOutageFields)
		f.Count(2, &d.Ended.Short)
		f.Duration(3, &d.Ended.ShortTime)
		wire.List(f, 4, &d.Ended.Gaps, gapFields)
	})
}

func pastOutageFields(f *wire.Fields, o *breaker.PastOutage) {
	f.Count(1, &o.Serial)
	f.Time(2, &o.Opened)
	f.Time(3, &o.Closed)
	f.String(4, &o.Reason)
	f.Below(5, &o.ExitCode, exitCodes)
	f.Bool(6, &o.HasExitCode)
	f.String(7, &o.EndedBy)
	f.String(8, (*string)(&o.Kind))
	f.String(9, &o.Cause)
	f.String(10, &o.Step)
	f.Bool(11, &o.Overdue)
}

func gapFields(f *wire.Fields, g *breaker.Gap) {
	timetableField(f, 1, &g.Timetable)
	f.Time(2, &g.From)
	f.Time(3, &g.To)
}

// usageFields takes two tags: the one that it is given, and the next.
func usageFields(f *wire.Fields, first wire.Tag, u *breaker.Usage) {
	f.Duration(first, &u.CPU)
	f.Count(first+1, &u.MaxRSS)
}
