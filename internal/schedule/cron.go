// Package schedule reads the times of a crontab line as Debian's cron does, and finds the
// next one. A Dialect translates those of other crons. Only the functions that find and load a zone read any file.
package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cb/internal/hint"
)

// Reboot is the times of a line that runs when cron starts.
const Reboot = "@reboot"

// These may follow the fields, in this order, to say what fields alone cannot.
const (
	unlessSkipped = " unless skipped" // a time that the clocks skip does not come
	zoneMark      = " in "            // and the name of a zone
)

// ErrReboot is what Parse returns for @reboot, which cron accepts but which has no times.
var ErrReboot = errors.New("has no time at which it is due")

// Cron is the times of a crontab line. The zero value never comes.
type Cron struct {
	minutes, hours, days, months, weekdays set

	eitherDay bool // neither day field begins with "*", so one match is enough
	fixed     bool // neither the minute nor the hour begins with "*"
	skippable bool // a fixed time that the clocks skip does not come

	zone *time.Location // nil unless the fields name their own
}

// set has bit n for the number n.
type set uint64

func (s set) has(n int) bool { return s>>n&1 == 1 }

// FieldError is a mistake in one of the five fields.
type FieldError struct {
	Field int // from 0, for the minute
	error
}

func (e FieldError) Unwrap() error { return e.error }

// field is what one of the five fields may hold.
type field struct {
	name      string
	low, high int
	words     []string      // for the numbers from low up
	unit      time.Duration // the longest time from one number to the next
}

var fields = [...]field{
	{"minute", 0, 59, nil, time.Minute},
	{"hour", 0, 23, nil, time.Hour},
	{"day of the month", 1, 31, nil, day * time.Second},
	{"month", 1, 12, []string{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}, 31 * day * time.Second},
	{"day of the week", 0, 7, []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, day * time.Second},
}

const dayField, monthField, weekdayField = 2, 3, 4

// Parse reads five fields, or a word such as @daily. An error is in words that can follow
// the quoted text. As in cron, a range that runs backwards is allowed, and matches nothing.
// It also reads what WithoutCatchUp and InZone add.
func Parse(text string) (Cron, error) {
	text, zone, hasZone := strings.Cut(text, zoneMark)
	text, skippable := strings.CutSuffix(text, unlessSkipped)
	c, err := parseFields(splitFields(text))
	c.skippable = skippable
	if hasZone && err == nil {
		if c.zone, err = LoadZone(zone); err != nil {
			return Cron{}, fmt.Errorf("has no usable time zone: %w", err)
		}
	}
	return c, err
}

func splitFields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == '\t' })
}

func parseFields(parts []string) (Cron, error) {
	if len(parts) == 1 && parts[0][0] == '@' {
		return parseWord(parts[0])
	}
	if len(parts) != len(fields) {
		return Cron{}, hint.With(fmt.Errorf("needs 5 fields, and has %d", len(parts)),
			"give the minute, hour, day of the month, month and day of the week")
	}
	c := Cron{
		eitherDay: parts[2][0] != '*' && parts[4][0] != '*',
		fixed:     parts[0][0] != '*' && parts[1][0] != '*',
	}
	for i, numbers := range []*set{&c.minutes, &c.hours, &c.days, &c.months, &c.weekdays} {
		for item := range strings.SplitSeq(parts[i], ",") {
			r, err := fields[i].parseRange(item)
			if err != nil {
				return Cron{}, FieldError{i, err}
			}
			*numbers |= r.numbers()
		}
	}
	c.weekdays = (c.weekdays | c.weekdays>>7) &^ (1 << 7) // 7 is Sunday too
	return c, nil
}

func parseWord(word string) (Cron, error) {
	switch word {
	case Reboot:
		return Cron{}, ErrReboot
	case "@yearly", "@annually":
		return Parse("0 0 1 1 *")
	case "@monthly":
		return Parse("0 0 1 * *")
	case "@weekly":
		return Parse("0 0 * * 0")
	case "@daily", "@midnight":
		return Parse("0 0 * * *")
	case "@hourly":
		return Parse("0 * * * *")
	}
	known := []string{"@hourly", "@daily", "@weekly", "@monthly", "@yearly"}
	err := hint.With(errors.New("is no word that cron knows"), "write five fields, or one of %s", strings.Join(known, ", "))
	return Cron{}, hint.Near(err, word, append(known, "@annually", "@midnight", Reboot))
}

// Backwards gives the first range in five fields that runs backwards, such as Sat-Sun, and
// the field that has it. It gives "" if there is none.
func Backwards(text string) (item string, field int) {
	parts := strings.Fields(text)
	for i, part := range parts[:min(len(parts), len(fields))] {
		for item := range strings.SplitSeq(part, ",") {
			if r, err := fields[i].parseRange(item); err == nil && r.first > r.last {
				return item, i
			}
		}
	}
	return "", 0
}

// numberRange is the numbers from first to last, in steps.
type numberRange struct{ first, last, step int }

func (r numberRange) numbers() set { return stepped(r.first, r.last, r.step) }

func stepped(first, last, step int) (numbers set) {
	for n := first; n <= last; n += max(step, 1) {
		numbers |= 1 << n
	}
	return numbers
}

// parseRange reads one item of a list: a number, or else a range or "*" with an optional step.
func (f field) parseRange(item string) (r numberRange, err error) {
	span, stepText, hasStep := strings.Cut(item, "/")
	first, last, step := f.low, f.high, 1
	if span != "*" {
		from, to, isRange := strings.Cut(span, "-")
		if first, err = f.parseValue(from); err != nil {
			return r, err
		}
		switch {
		case isRange:
			if last, err = f.parseValue(to); err != nil {
				return r, err
			}
		case hasStep:
			return r, hint.With(fmt.Errorf("has a step with no range in its %s", f.name), "write %d-%d/%.9s", first, f.high, stepText)
		default:
			last = first
		}
	}
	if hasStep {
		n, err := strconv.ParseUint(stepText, 10, 30)
		if err != nil || n == 0 {
			return r, hint.With(fmt.Errorf("has the step %.20q in its %s", stepText, f.name), "a step is a number from 1 up")
		}
		step = int(n)
	}
	return numberRange{first, last, step}, nil
}

func (f field) parseValue(text string) (int, error) {
	if n, err := strconv.ParseUint(text, 10, 8); err == nil && f.low <= int(n) && int(n) <= f.high {
		return int(n), nil
	}
	if i := slices.Index(f.words, strings.ToLower(text)); i >= 0 && len(text) == 3 {
		return f.low + i, nil
	}
	err := fmt.Errorf("has %.20q as its %s", text, f.name)
	if f.words == nil {
		return 0, hint.With(err, "write a number from %d to %d", f.low, f.high)
	}
	return 0, hint.With(err, "write a number from %d to %d, or three letters such as %s", f.low, f.high, f.words[1])
}
