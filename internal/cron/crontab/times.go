package crontab

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"cb/internal/hint"
	"cb/internal/schedule"
)

// readTimes reports whether the cron would accept the fields.
func (l *Line) readTimes(fields []Span) (good bool) {
	texts := make([]string, len(fields))
	for i, field := range fields {
		texts[i] = field.of(l.Text)
	}
	l.Times = strings.Join(texts, " ")
	d := l.table.Dialect
	times, err := d.Times.Translate(l.Times)
	if err != nil && d.IgnoresTail && len(fields) > 1 {
		if read, tail := withoutTails(texts, fields); tail != (Span{}) {
			if times, err = d.Times.Translate(read); err == nil {
				l.add(Syntax, tail, d.Title+" ignores this, and reads the times as "+read, "write only numbers, names, ranges and steps")
			}
		}
	}
	if err != nil {
		place := Span{fields[0].Start, fields[len(fields)-1].End}
		if mistake, ok := errors.AsType[schedule.FieldError](err); ok {
			place = fields[mistake.Field]
		}
		l.refuse(place, "the schedule "+err.Error(), hint.Of(err))
		return false
	}
	l.times = times
	if l.Cron, err = schedule.Parse(times.Fields); err != nil {
		return true // @reboot, or an interval
	}
	switch backwards, field := schedule.Backwards(times.Fields); {
	case backwards != "" && strings.Contains(texts[field], backwards):
		l.add(Never, fields[field], fmt.Sprintf("the range %.20s runs backwards, so it matches nothing", backwards), "write a list, or two ranges")
	case l.Cron.Never():
		l.add(Never, Span{fields[2].Start, fields[3].End}, "no such date exists", "choose a day that the month has")
	}
	return true
}

// withoutTails cuts each field at the first character that no field can have. It also gives the
// place of the first part that was cut off, if any.
func withoutTails(texts []string, fields []Span) (times string, tail Span) {
	heads := slices.Clone(texts)
	for i, text := range slices.Backward(texts) {
		end := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !strings.ContainsRune("0123456789*,-/", r) })
		if end > 0 {
			heads[i], tail = text[:end], Span{fields[i].Start + end, fields[i].End}
		}
	}
	return strings.Join(heads, " "), tail
}

// AtBoot reports whether the job runs only when cron starts.
func (l *Line) AtBoot() bool { return l.Times == schedule.Reboot }

// Never reports whether the job has no time at which cron would start it.
func (l *Line) Never() bool { return l.Cron.Never() && !l.AtBoot() && l.times.Every == 0 }

// Zone gives the zone that the crontab has set for the job's times, or "" if they are in cron's own.
func (l *Line) Zone() string {
	if !l.table.Dialect.CronTZ {
		return ""
	}
	return l.Getenv("CRON_TZ")
}

// Schedule gives the job's times as the cron will keep them in a zone, from about now on.
func (l *Line) Schedule(zone *time.Location, now time.Time) schedule.Times {
	const longestDelay = 24 * 60 // minutes; cronie ignores more
	d, times := l.table.Dialect, l.times
	if !d.CatchesUp || l.Zone() != "" {
		times.Fields = schedule.WithoutCatchUp(times.Fields, zone, now)
	}
	var minutes int
	if d.RandomDelay {
		// It reads the number at the start, and ignores what follows.
		value := strings.TrimPrefix(l.Getenv("RANDOM_DELAY"), "+")
		minutes, _ = strconv.Atoi(value[:len(value)-len(strings.TrimLeft(value, "0123456789"))])
	}
	if minutes <= longestDelay {
		times.Spread += time.Duration(minutes) * time.Minute
	}
	return times
}
