package format

import (
	"fmt"

	"cb/internal/breaker"
	"cb/store/internal/wire"
)

var runKey = []byte("run")

// EncodeRun gives a run's registration.
func EncodeRun(r *breaker.Run) ([]byte, error) {
	return wire.Encode(runKey, func(f *wire.Fields) { runFields(f, r) })
}

// DecodeRun reads a registration.
func DecodeRun(value []byte) (r breaker.Run, _ error) {
	if err := wire.Decode(runKey, value, func(f *wire.Fields) { runFields(f, &r) }); err != nil {
		return r, fmt.Errorf("the registration of a run is %w", err)
	}
	return r, nil
}

func runFields(f *wire.Fields, r *breaker.Run) {
	f.Uint64(1, &r.ID)
	f.String(2, &r.Circuit)
	f.String(3, &r.Host)
	f.Count(4, &r.PID)
	f.String(5, &r.Origin)
	f.Bool(6, &r.Forced)
	f.Bool(7, &r.Claims)
	f.Uint64s(8, &r.Locks)
	f.Duration(9, &r.Timeout)
	f.Time(10, &r.Started)
	f.Time(11, &r.LastHeartbeat)
	ticketField(f, 12, &r.Ticket)
	f.Duration(13, &r.Attempt)
	f.Duration(14, &r.Slow)
	f.Duration(15, &r.Grace)
	f.Bool(16, &r.MayBeEndless)
	f.Duration(17, &r.Limit)
}

func ticketField(f *wire.Fields, tag wire.Tag, t *breaker.Ticket) {
	f.Struct(tag, func(f *wire.Fields) {
		f.Time(1, &t.Created)
		f.Count(2, &t.Generation)
		f.Uint64(3, &t.Trial)
		f.Bool(4, &t.Late)
		f.Time(5, &t.Began)
	})
}
