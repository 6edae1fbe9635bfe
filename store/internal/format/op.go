package format

import (
	"fmt"

	"cb/internal/breaker"
	"cb/store/internal/wire"
)

// An op is stored only on a server, and only until someone has applied it and saved the circuit.

// EncodeOp gives an op on the named circuit as a value.
func EncodeOp(name string, op breaker.Op) ([]byte, error) {
	value, err := wire.Encode([]byte(name), func(f *wire.Fields) { opFields(f, &op) })
	if err != nil {
		return nil, fmt.Errorf("a change to %q: %w", name, err)
	}
	return value, nil
}

// DecodeOp reads what EncodeOp wrote.
func DecodeOp(name string, value []byte) (op breaker.Op, err error) {
	if err = wire.Decode([]byte(name), value, func(f *wire.Fields) { opFields(f, &op) }); err == nil && op == nil {
		err = wire.ErrMalformed
	}
	if err != nil {
		return nil, fmt.Errorf("a change to %q is %w", name, err)
	}
	return op, nil
}

func opFields(f *wire.Fields, op *breaker.Op) {
	kind(f, 1, op, callFields)
	kind(f, 2, op, finishFields)
	kind(f, 3, op, func(f *wire.Fields, l *breaker.Loss) {
		f.Struct(1, func(f *wire.Fields) { finishFields(f, &l.Finish) })
		wire.List(f, 2, &l.Runs, runFields)
	})
	kind(f, 4, op, func(f *wire.Fields, r *breaker.Reset) {
		manualFields(f, &r.Manual)
		f.Bool(3, &r.SpareHeld)
		f.String(4, &r.User)
	})
	kind(f, 5, op, func(f *wire.Fields, p *breaker.PutOnHold) {
		manualFields(f, &p.Manual)
		f.Duration(3, &p.For)
		f.String(4, &p.Reason)
		f.Bool(5, &p.KeepLonger)
		f.String(6, &p.User)
	})
	kind(f, 6, op, func(f *wire.Fields, r *breaker.Resume) {
		manualFields(f, &r.Manual)
		f.String(3, &r.User)
	})
	kind(f, 7, op, func(f *wire.Fields, d *breaker.Delivery) {
		f.Uint64(1, &d.Destination)
		f.String(2, &d.Alert)
		f.String(3, &d.Error)
		f.Bool(4, &d.Final)
		f.Duration(5, &d.RetryAfter)
	})
	kind(f, 8, op, func(f *wire.Fields, d *breaker.DropAlerts) { f.Uint64s(1, &d.Destinations) })
	kind(f, 9, op, func(f *wire.Fields, h *breaker.HookRan) { f.String(1, &h.Error) })
	kind(f, 10, op, func(f *wire.Fields, p *breaker.Pinged) { f.Bool(1, &p.Failed) })
	kind(f, 11, op, func(f *wire.Fields, s *breaker.SetSchedule) {
		timetableField(f, 1, &s.Timetable)
		f.Duration(2, &s.Grace)
		f.String(3, &s.Crontab)
		f.Uint64(4, &s.Version)
		f.Bool(5, &s.Explicit)
		jobField(f, 6, &s.Job)
	})
	kind(f, 12, op, func(f *wire.Fields, r *breaker.RemoveSchedule) {
		callerField(f, &r.Caller)
		f.String(2, &r.Crontab)
		f.Bool(3, &r.Reset)
	})
	kind(f, 13, op, func(f *wire.Fields, r *breaker.Review) {
		callerField(f, &r.Caller)
		wire.List(f, 2, &r.Runs, runFields)
		wire.List(f, 3, &r.Hung, runFields)
		f.Bool(4, &r.IsUnseen)
	})
	kind(f, 14, op, func(f *wire.Fields, m *breaker.Mute) {
		manualFields(f, &m.Manual)
		f.Duration(3, &m.For)
		f.String(4, &m.Reason)
		f.Bool(5, &m.KeepLonger)
		f.String(6, &m.User)
	})
	kind(f, 15, op, func(f *wire.Fields, c *breaker.Complain) {
		callerField(f, &c.Caller)
		f.String(2, &c.Text)
		f.Bool(3, &c.IsSilent)
	})
	kind(f, 16, op, func(f *wire.Fields, r *breaker.Relay) {
		callerField(f, &r.Caller)
		f.String(2, (*string)(&r.Of))
		f.String(3, &r.Event)
		f.Struct(4, func(f *wire.Fields) {
			carrier := breaker.Alert{Facts: r.Facts}
			if alertFields(f, &carrier); f.Reading() {
				r.Facts = carrier.Facts
			}
		})
		f.Bool(5, &r.IsQuiet)
	})
	kind(f, 20, op, recordTimerFields)
	kind(f, 21, op, removeTimerFields)
	kind(f, 22, op, func(f *wire.Fields, s *breaker.SaveCursor) { f.String(1, &s.Cursor) })
}

// kind codes the op if it is a P, or reads one if the value has that tag.
func kind[T any, P interface {
	*T
	breaker.Op
}](f *wire.Fields, tag wire.Tag, op *breaker.Op, fields func(*wire.Fields, P)) {
	if f.Reading() && f.Has(tag) {
		*op = P(new(T))
	}
	if v, isIt := (*op).(P); isIt {
		f.Variant(tag, func(f *wire.Fields) { fields(f, v) })
	}
}

func callFields(f *wire.Fields, c *breaker.Request) {
	callerField(f, &c.Caller)
	f.Bool(2, &c.Force)
	f.Uint64s(3, &c.EndedRuns)
	f.Time(4, &c.RunningSince)
	f.String(5, &c.Needs)
	f.String(6, &c.Overlap)
	f.Bool(7, &c.Prepared)
	f.Bool(8, &c.Registered)
	f.Bool(9, &c.CanWait)
	f.Bool(10, &c.Quiet)
}

func finishFields(f *wire.Fields, op *breaker.Finish) {
	callerField(f, &op.Caller)
	ticketField(f, 2, &op.Ticket)
	f.String(3, (*string)(&op.Result.Outcome))
	f.String(4, &op.Result.Reason)
	f.Below(5, &op.Result.ExitCode, exitCodes)
	f.Bool(6, &op.Result.Trips)
	f.Duration(7, &op.Result.Duration)
	f.Count(8, &op.Result.Attempts)
	f.String(9, &op.Result.LastError)
	f.Float(10, &op.Dice)
	f.Bool(11, &op.Quiet)
	f.Bool(12, &op.Printed)
	detailsField(f, 13, &op.Result.Details)
	usageFields(f, 14, &op.Result.Usage)
	f.Bool(16, &op.NoPing)
	f.String(17, &op.Result.Step)
	f.Bool(18, &op.Result.Idle)
	f.Bool(19, &op.IsPeriodic)
	f.Bool(20, &op.IsTry)
	f.String(21, &op.Result.Guard)
}

func manualFields(f *wire.Fields, s *breaker.Manual) {
	callerField(f, &s.Caller)
	f.Bool(2, &s.Running)
}

func callerField(f *wire.Fields, c *breaker.Caller) {
	f.Struct(1, func(f *wire.Fields) {
		f.Uint64(1, &c.ID)
		f.String(2, &c.Host)
		f.Struct(3, func(f *wire.Fields) { policyFields(f, &c.Policy) })
		wire.List(f, 4, &c.Notify, destinationFields)
		f.String(5, &c.Command)
		f.String(6, &c.Directory)
		f.Bool(7, &c.DropsCommand)
		f.Bool(8, &c.SetsSchedule)
		timetableField(f, 9, &c.Timetable)
		f.Duration(10, &c.Grace)
		f.String(11, (*string)(&c.Kind))
		f.String(12, &c.Owner)
	})
}

func policyFields(f *wire.Fields, p *breaker.Policy) {
	f.Count(1, &p.Threshold)
	f.Float(2, &p.FailureRate)
	f.Count(3, &p.MinRuns)
	f.Count(4, &p.Window.Runs)
	f.Duration(5, &p.Window.Time)
	f.Duration(6, &p.Cooldown.Time)
	f.Count(7, &p.Cooldown.Runs)
	f.Duration(8, &p.MaxCooldown.Time)
	f.Count(9, &p.MaxCooldown.Runs)
	f.Float(10, &p.Backoff)
	f.Float(11, &p.Jitter)
	f.Count(12, &p.Successes)
	f.Duration(13, &p.TrialLimit)
	f.Bool(14, &p.Observe)
	f.Duration(15, &p.MinInterval)
	f.Duration(16, &p.Remind)
}
