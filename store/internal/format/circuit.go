// Package format is what a stored value holds, on a file and on a server alike.
//
// Values are written in format 3. To add a field, give it the next tag of its group. A tag that
// is missing from a list belonged to an earlier format, and upgrade.go alone knows of it.
package format

import (
	"fmt"
	"strings"

	"cb/internal/breaker"
	"cb/store/internal/wire"
)

// EncodeCircuit gives a circuit's record.
func EncodeCircuit(c *breaker.Circuit) ([]byte, error) {
	value, err := wire.Encode([]byte(c.Name), func(f *wire.Fields) { circuitFields(f, c) })
	if err != nil {
		return nil, fmt.Errorf("the record of %q: %w", c.Name, err)
	}
	return value, nil
}

// DecodeCircuit reads a record of any format. It gives a blank circuit for a nil value.
func DecodeCircuit(name string, value []byte) (c breaker.Circuit, err error) {
	c.Name = name
	switch {
	case value == nil:
	case len(value) > 0 && value[0] < wire.CurrentVersion:
		err = upgrade(&c, value)
	default:
		err = wire.Decode([]byte(name), value, func(f *wire.Fields) { circuitFields(f, &c) })
	}
	if err != nil {
		return breaker.Circuit{}, fmt.Errorf("the record of %q is %w", name, err)
	}
	return c, nil
}

const exitCodes = 256

func circuitFields(f *wire.Fields, c *breaker.Circuit) {
	f.String(1, &c.Command)
	f.String(2, &c.Directory)
	f.Time(3, &c.Created)
	f.Count(4, &c.Generation)
	f.Count(5, &c.Failures)

	f.Below(6, &c.Window.Len, breaker.MaxWindow+1)
	bitsField(f, 7, c.Window.Failed[:])
	f.Times(8, &c.Window.Ended)
	f.Duration(9, &c.Window.Span)

	f.Struct(10, func(f *wire.Fields) { outageFields(f, &c.Outage) })
	holdField(f, 11, &c.Hold)
	wire.List(f, 12, &c.Trials, trialFields)
	f.Uint64(13, &c.Claim.ID)
	f.Time(14, &c.Claim.Since)
	f.Uint64s(15, &c.Lost)

	f.Count(16, &c.Skipped)
	f.Count(17, &c.Totals.Successes)
	f.Count(18, &c.Totals.Failures)
	f.Count(19, &c.Totals.Ignored)
	f.Count(20, &c.Totals.Skips)
	f.Count(21, &c.Totals.Opens)

	f.Time(22, &c.LastAttempt)
	f.Time(23, &c.LastSuccess)
	f.Time(24, &c.SuccessBegan)
	f.Below(25, &c.LastExit, exitCodes)
	f.String(26, &c.LastError)
	f.Time(27, &c.LastReset)
	f.Time(28, &c.LastCall)
	f.Times(29, &c.Calls)

	wire.List(f, 31, &c.Queues, queueFields)
	f.String(32, &c.HookError)
	f.Time(33, &c.HookTime)
	f.Bool(34, &c.PingFailing)

	f.Count(35, &c.Entries)
	f.Count(36, &c.Inherited)
	f.Struct(37, func(f *wire.Fields) { entryFields(f, &c.Latest) })
	outcomesField(f, 38, &c.Recent)

	failedRunField(f, 39, &c.LastFailure)
	f.Struct(40, func(f *wire.Fields) { scheduleFields(f, &c.Schedule) })
	f.Time(41, &c.WaivedUntil)
	f.Time(44, &c.Stall.Since)
	f.Bool(48, &c.Hinted)
	f.Struct(49, func(f *wire.Fields) { pastFields(f, &c.Past) })
	f.Bool(50, &c.Stall.Lasting)
	f.Struct(51, func(f *wire.Fields) { incidentFields(f, &c.Incident) })
	jobField(f, 52, &c.Job)
	holdField(f, 53, &c.Mute)
	f.Bool(54, &c.Observed)
	f.Struct(55, func(f *wire.Fields) {
		f.Count(1, &c.Guard.Worked)
		f.Time(2, &c.Guard.LastSkip)
		f.Bool(3, &c.Guard.IsSuspect)
	})
	watchField(f, 60, &c.Timer)
	f.String(61, &c.Cursor)
}

func holdField(f *wire.Fields, tag wire.Tag, h *breaker.Hold) {
	f.Struct(tag, func(f *wire.Fields) {
		f.Time(1, &h.Since)
		f.Duration(2, &h.For)
		f.String(3, &h.Reason)
		f.String(4, &h.User)
	})
}

func jobField(f *wire.Fields, tag wire.Tag, j *breaker.Job) {
	f.Struct(tag, func(f *wire.Fields) {
		f.String(1, (*string)(&j.Kind))
		f.String(2, &j.Owner)
		f.String(3, &j.Crontab)
		f.Count(4, &j.Number)
	})
}

func incidentFields(f *wire.Fields, in *breaker.Incident) {
	f.String(1, (*string)(&in.Kind))
	f.Time(2, &in.Since)
	f.Time(3, &in.Missed)
	wire.List(f, 4, &in.Told, func(f *wire.Fields, n *breaker.Notice) {
		destinationFields(f, &n.Destination)
		f.Time(3, &n.Time)
		f.String(4, (*string)(&n.Of))
	})
	f.Uint64s(5, &in.Hung)
	f.Bool(6, &in.IsWithheld)
	f.Time(7, &in.First)
}

func scheduleFields(f *wire.Fields, s *breaker.Schedule) {
	timetableField(f, 1, &s.Timetable)
	f.Duration(2, &s.Grace)
	f.Time(3, &s.Since)
	f.Bool(4, &s.ByCall)
	f.String(5, &s.Crontab)
	f.Uint64(6, &s.Version)
	f.Time(7, &s.Owed)
}

func timetableField(f *wire.Fields, tag wire.Tag, t *breaker.Timetable) {
	f.Struct(tag, func(f *wire.Fields) {
		f.String(1, &t.Cron)
		f.String(2, &t.Zone)
		f.Duration(3, &t.Every)
		f.String(4, &t.Timer)
	})
}

func failedRunField(f *wire.Fields, tag wire.Tag, r *breaker.FailedRun) {
	f.Struct(tag, func(f *wire.Fields) {
		f.Time(2, &r.Time)
		f.Below(3, &r.ExitCode, exitCodes)
		f.String(4, &r.Reason)
		detailsField(f, 5, &r.Details)
		f.String(6, &r.Step)
	})
}

func detailsField(f *wire.Fields, tag wire.Tag, d *breaker.Details) {
	f.Struct(tag, func(f *wire.Fields) {
		f.String(1, &d.Signal)
		f.String(2, &d.Match)
		f.String(3, &d.Output)
		f.String(4, &d.Scripts)
	})
}

// bitsField leaves out the words at the end that are zero.
func bitsField(f *wire.Fields, tag wire.Tag, words []uint64) {
	var used []uint64
	for i, word := range words {
		if word != 0 {
			used = words[:i+1]
		}
	}
	f.Uint64s(tag, &used)
	if f.Reading() {
		copy(words, used)
	}
}

// outcomesField stores the words with a space after each.
func outcomesField(f *wire.Fields, tag wire.Tag, outcomes *[]breaker.Outcome) {
	var joined []byte
	for _, outcome := range *outcomes {
		joined = append(append(joined, outcome...), ' ')
	}
	text := string(joined)
	f.String(tag, &text)
	if f.Reading() && text != "" {
		*outcomes = make([]breaker.Outcome, 0, strings.Count(text, " "))
		for word := range strings.SplitSeq(strings.TrimSuffix(text, " "), " ") {
			*outcomes = append(*outcomes, breaker.Outcome(word))
		}
	}
}

func outageFields(f *wire.Fields, o *breaker.Outage) {
	f.Time(1, &o.Since)
	f.String(2, &o.Reason)
	f.Count(3, &o.FailedTrials)
	f.Uint64s(4, &o.Passed)
	f.Time(5, &o.WaitFrom)
	f.Duration(6, &o.Wait.Time)
	f.Count(7, &o.Wait.Runs)
	f.Below(8, &o.ExitCode, exitCodes)
	f.Bool(9, &o.HasExitCode)
}

func trialFields(f *wire.Fields, t *breaker.Trial) {
	f.Uint64(1, &t.ID)
	f.Time(2, &t.Since)
	f.Duration(3, &t.Limit)
	f.Bool(4, &t.Registered)
}
