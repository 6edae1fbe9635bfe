package format

import (
	"hash/crc32"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/store/internal/wire"
)

func hour(n int) time.Time { return time.Date(2026, 3, 1, n, 0, 0, 0, time.UTC) }

var pager, chat = breaker.Destination{ID: 1, Label: "pager"}, breaker.Destination{ID: 2, Label: "chat"}

// upgraded writes a circuit and its retired fields as format 2 did, and reads that.
func upgraded(t *testing.T, c breaker.Circuit, old retired) breaker.Circuit {
	c.Name, c.Created = "a", hour(0)
	asFormat2 := func(fields func(*wire.Fields)) []byte {
		value, err := wire.Encode([]byte(c.Name), fields)
		must(t, err)
		return wire.Seal(2, []byte(c.Name), value[1:len(value)-crc32.Size])
	}
	var read retired
	must(t, wire.Decode([]byte(c.Name), asFormat2(old.fields), read.fields))
	read.repair(&c)
	return c
}

func TestWhoWasToldBecomesTheIncident(t *testing.T) {
	told := retired{
		silentSince: hour(7), missDue: hour(4), missReported: hour(5),
		routes:  []route2{{pager, hour(6)}},
		notices: []notice2{{pager, hour(5), hour(5)}, {chat, hour(5), hour(5)}},
	}
	failing := breaker.Circuit{LastSuccess: hour(1), Outage: breaker.Outage{Since: hour(6)}}
	same(t, upgraded(t, failing, told).Incident, breaker.Incident{Kind: breaker.Failing, Since: hour(4), Missed: hour(4), Told: []breaker.Notice{
		{Time: hour(7), Of: breaker.Overdue}, {Destination: pager, Time: hour(6), Of: breaker.Failing}, {Destination: chat, Time: hour(5), Of: breaker.Overdue},
	}}, nil)

	told.routes = nil
	same(t, upgraded(t, breaker.Circuit{LastSuccess: hour(8)}, told).Incident, breaker.Incident{}, nil)
}

func TestStaleValuesAreRepaired(t *testing.T) {
	stalled, old := breaker.Circuit{Stall: breaker.Stall{Since: hour(1)}}, retired{stallReminded: hour(2)}
	same(t, upgraded(t, stalled, old).Stall, breaker.Stall{Since: hour(1), Lasting: true}, nil)
	stalled.Totals.Successes, stalled.LastCall = 1, hour(3)
	same(t, upgraded(t, stalled, old).Stall, breaker.Stall{}, nil)
	same(t, upgraded(t, stalled, old).Past.MissingUntil, hour(3), nil)

	for last, want := range map[breaker.Outcome]time.Time{breaker.WasHeld: hour(9), breaker.WasResumed: hour(2), breaker.Failure: {}} {
		wasHeld := breaker.Circuit{WaivedUntil: hour(9), Latest: breaker.Entry{Time: hour(2), Outcome: last}}
		same(t, upgraded(t, wasHeld, retired{}).WaivedUntil, want, nil)
	}

	failed := breaker.Circuit{Failures: 2, Totals: breaker.Totals{Failures: 2}, LastAttempt: hour(2), LastExit: 7, LastFailure: breaker.FailedRun{Time: hour(1), ExitCode: 3}}
	same(t, upgraded(t, failed, retired{failureSerial: 2}).LastFailure, failed.LastFailure, nil)
	same(t, upgraded(t, failed, retired{failureSerial: 1}).LastFailure, breaker.FailedRun{Time: hour(2), ExitCode: 7}, nil)
}
