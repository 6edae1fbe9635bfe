package redis

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
	"cb/store/internal/wire"
)

// changesPerStep keeps a script to some milliseconds, during which the server does nothing else.
const changesPerStep = 250

var appendScript = script[appendArgs, []appended]{"registrations.lua", "log.lua", "append.lua"}

type appendArgs struct {
	Changes     []appendChange
	ReceiptLife time.Duration
	InDoubt     bool
}

type appendChange struct {
	Name, ID string
	Op       []byte
	Ring     string // that the output goes into, or "" if there is none
	Output   []byte
	Lost     []string // runs that must be dead, and are deregistered
	Run      string   // the caller's own, to be deregistered; may be ""
}

type appended struct {
	Accepted bool // all of the change's lost runs were dead
	Stored   stored
}

var saveScript = script[saveArgs, []bool]{"registrations.lua", "leases.lua", "log.lua", "save.lua"}

type saveArgs struct {
	Saves   []saveRecord
	InDoubt bool
}

type saveRecord struct {
	Name, ID string // the circuit, and the caller's op
	LastID   string // the last op that is in the record
	Record   []byte
	Fields   []hashField
	Run      string    // to be deregistered; may be ""
	Lease    leaseArgs // to be released; may be blank
}

// Apply implements store.Writer.
func (s *Store) Apply(ctx context.Context, change store.Change) (breaker.Event, error) {
	done, err := s.apply(ctx, []store.Change{change})
	if err != nil {
		return breaker.Event{}, err
	}
	return done[0].event, done[0].err
}

// ApplyAll implements store.Writer. A step takes two round trips.
func (s *Store) ApplyAll(ctx context.Context, changes []store.Change) ([]breaker.Event, error) {
	events := make([]breaker.Event, len(changes))
	var unreadable store.UnreadableError
	for first := 0; first < len(changes); first += changesPerStep {
		done, err := s.apply(ctx, changes[first:min(first+changesPerStep, len(changes))])
		for i, p := range done {
			if events[first+i] = p.event; isAny(p.err, wire.ErrCorrupt, wire.ErrNewer, wire.ErrMalformed) {
				unreadable.Add(p.Name, p.err)
			} else {
				err = cmp.Or(err, p.err)
			}
		}
		if err != nil {
			return events, err
		}
	}
	return events, unreadable.OrNil()
}

// pending is a change on its way through apply, and then what came of it.
type pending struct {
	*store.Change
	id       string
	replayed replayed
	event    breaker.Event
	err      error
}

// apply appends the changes to their logs, replays those, and saves the records.
func (s *Store) apply(ctx context.Context, changes []store.Change) ([]*pending, error) {
	args := appendArgs{ReceiptLife: receiptLife(ctx), InDoubt: s.inDoubt()}
	all := make([]*pending, len(changes))
	for i := range changes {
		all[i] = &pending{Change: &changes[i], id: idText(rand.Uint64())}
		change, err := all[i].encode()
		if err != nil {
			return nil, err
		}
		args.Changes = append(args.Changes, change)
	}
	answers, err := appendScript.write(ctx, s, args)
	if err != nil {
		return nil, err
	}
	var applied []*pending
	for i, p := range all {
		if p.event, p.err = s.eventOf(p, answers[i]); p.err == nil {
			applied = append(applied, p)
		}
	}
	s.save(ctx, applied)
	return all, nil
}

func (p *pending) encode() (change appendChange, err error) {
	change = appendChange{Name: p.Name, ID: p.id, Run: p.deregisteredAtOnce().id()}
	for _, run := range p.Lost {
		change.Lost = append(change.Lost, idText(run.ID))
	}
	if change.Op, err = format.EncodeOp(p.Name, p.Op); err == nil && p.Output != nil {
		change.Ring = format.OutputRing(p.Output)
		change.Output, err = format.EncodeOutput([]byte(p.Name), p.Output)
	}
	return change, err
}

// deregisteredAtOnce gives the registration that can go together with the op, before its
// answer is known.
func (p *pending) deregisteredAtOnce() *registration {
	if p.StaysIfAdmitted {
		return nil
	}
	r, _ := p.Registration.(*registration)
	return r
}

// eventOf replays the log that a change was appended to.
func (s *Store) eventOf(p *pending, answer appended) (_ breaker.Event, err error) {
	if !answer.Accepted {
		return breaker.Event{}, store.ErrNotLost
	}
	if p.replayed, err = s.replay(p.Name, answer.Stored, p.id); err != nil {
		return breaker.Event{}, err
	}
	if r := p.deregisteredAtOnce(); r != nil {
		r.gone.Store(true)
	}
	if p.replayed.own == nil {
		return breaker.Event{}, errors.New("the change was made, but the reply was lost and the server no longer has it")
	}
	return *p.replayed.own, nil
}

// receiptLife outlasts the caller's last try, and the time that the network may hold one back.
func receiptLife(ctx context.Context) time.Duration {
	life := longestDelay
	if deadline, ok := ctx.Deadline(); ok {
		life += max(time.Until(deadline), 0)
	}
	return life
}

// save spares the next readers the logs. The ops are safe without it, so it gets one try,
// and whatever it fails to release is left to the caller's own Release.
func (s *Store) save(ctx context.Context, applied []*pending) {
	var args saveArgs
	var sent []*pending
	for _, p := range applied {
		record, fields, err := p.replayed.encode()
		if err != nil {
			s.options.Warn(err)
			continue
		}
		save := saveRecord{Name: p.Name, ID: p.id, LastID: p.replayed.lastID, Record: record, Fields: fields, Run: p.stillToDeregister().id()}
		if l, has := p.Lease.(*lease); has {
			l.stopRenewing()
			save.Lease = l.leaseArgs
		}
		sent, args.Saves = append(sent, p), append(args.Saves, save)
	}
	if len(sent) == 0 {
		return
	}
	args.InDoubt = s.inDoubt()
	reply, used, err := s.try(ctx, saveScript.request(args))
	hadLease, err := saveScript.result(reply, err)
	if err != nil {
		s.unanswered.Add(1)
		s.hangUp(used)
	}
	for i, p := range sent {
		if r := p.stillToDeregister(); r != nil && err == nil {
			r.gone.Store(true)
		}
		if l, has := p.Lease.(*lease); has && err == nil {
			l.released(hadLease[i])
		} else if has {
			l.inDoubt = true
		}
	}
}

// stillToDeregister gives the registration that is to go now that the op's answer is known.
func (p *pending) stillToDeregister() *registration {
	if r, has := p.Registration.(*registration); has && p.Deregisters(p.replayed.own) && !r.gone.Load() {
		return r
	}
	return nil
}
