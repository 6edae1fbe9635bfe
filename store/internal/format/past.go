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
}

// usageFields takes two tags: the one that it is given, and the next.
func usageFields(f *wire.Fields, first wire.Tag, u *breaker.Usage) {
	f.Duration(first, &u.CPU)
	f.Count(first+1, &u.MaxRSS)
}
