package redis

import (
	"context"
	"errors"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/format"
)

var queryScript = script[queryArgs, queried]{"registrations.lua", "silence.lua", "query.lua"}

type queryArgs struct {
	Name, Run    string
	Registration []byte // nil if no run is to be registered
	Watching     bool   // this is not the caller's first look
}

type queried struct {
	Now     string
	Stored  stored
	Dead    []string
	Refusal string // why the server takes no writes
	Unsure  bool   // another look may find more runs dead
}

// Query implements store.Writer.
func (s *Store) Query(ctx context.Context, q store.Query) (v store.View, err error) {
	args := queryArgs{Name: q.Name}
	var run breaker.Run
	if q.Run != nil {
		run, args.Run = *q.Run, idText(q.Run.ID)
		run.Started = time.Time{} // which stands for the time of the registration
		if args.Registration, err = format.EncodeRun(&run); err != nil {
			return v, err
		}
	}
	before := s.unanswered.Load()
	found, err := s.query(ctx, args)
	if err != nil && q.Run != nil {
		s.takeBack(ctx, before, deregisterScript.request(deregisterArgs{Runs: []runName{{q.Name, args.Run}}, InDoubt: true}))
	}
	if found == nil {
		return v, err
	}
	v = store.View{Now: timeOf(found.Now), Dead: decodeRegistrations(found.Dead, breaker.Lost), Unwritable: err}
	run.Started = v.Now
	if q.Run != nil && v.Unwritable == nil {
		v.Registration = &registration{store: s, run: run}
	}
	r, err := s.replay(q.Name, found.Stored, "")
	if err != nil {
		if v.Registration != nil {
			tidying, cancel := tidyingAfter(ctx)
			defer cancel()
			v.Registration.Release(tidying)
		}
		return store.View{}, err
	}
	v.Circuit = r.circuit
	return v, nil
}

// query gives the last reply that there was. An error beside a reply says why the server
// takes no writes.
func (s *Store) query(ctx context.Context, args queryArgs) (last *queried, err error) {
	s.watch(ctx, func() (unsure bool) {
		args.Watching = last != nil
		var found *queried
		q := queryScript.request(args)
		q.check = func(reply any) error {
			answer, err := queryScript.result(reply, nil)
			if err != nil {
				return err
			}
			if found = &answer; answer.Refusal != "" {
				return errors.New(answer.Refusal)
			}
			return nil
		}
		_, fault := s.send(ctx, q)
		if last == nil || fault == nil { // a hold that was read is not forgotten if a later look fails
			last, err = found, fault
		}
		return fault == nil && found.Unsure
	})
	return last, err
}
