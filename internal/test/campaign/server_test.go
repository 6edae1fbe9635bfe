package campaign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// bearableAbsence is for how long the manual says that a lock outlives its server. The time that
// a call has for its alerts is longer.
const bearableAbsence = 8 * time.Second

// serverRound is traffic on a single server that syncs every write, and so loses nothing.
type serverRound struct {
	*traffic
	aged           []string // the circuits that had a success on an earlier day
	longestAbsence time.Duration
}

func startDurableServer(t *testing.T) (*rig.Rig, *testbed.Link, *testbed.Redis) {
	return rig.New(t).OverLink(0, "--appendonly", "yes", "--appendfsync", "always")
}

func startServerRound(r *rig.Rig, server *testbed.Redis, round int) *serverRound {
	r.PutOnHold(fmt.Sprint("held-", round))
	r.Write("hooks", "")
	r.Write("overlaps", "")
	aged := []string{fmt.Sprint("closed-", round), fmt.Sprint("locked-", round)}
	for _, name := range aged {
		age(r, server.URL(), name, 1)
	}
	return &serverRound{aged: aged, traffic: startTraffic(r, round, 0, "held", "closed", "closed", "single", "locked", "locked", "flapping", "flapping")}
}

// audit ends the round. Every count must be exact, however long the server was away. Locks may
// have lapsed and alerts been left waiting only if that was longer than cb promises to bear.
func (sr *serverRound) audit() {
	stored := sr.stored()
	for name, seen := range sr.seen {
		if strings.HasPrefix(name, "flapping") {
			seen.Opens = len(sr.Read("hooks"))
		}
		if slices.Contains(sr.aged, name) {
			seen.Successes++
		}
		rig.Equal(sr, "the totals of "+name, stored[name], seen)
	}
	overlaps, report := len(sr.Read("overlaps")), sr.Errorf
	if sr.longestAbsence > bearableAbsence {
		report = sr.Logf
	}
	if sr.lostLeases+overlaps+sr.lateAlerts > 0 {
		report("round %d had %d lost locks, %d overlaps and %d late alerts; the server was away for up to %v",
			sr.round, sr.lostLeases, overlaps, sr.lateAlerts, sr.longestAbsence)
	}
}

func TestCampaignOfServerFaults(t *testing.T) {
	const faultsPerRound, faultsPerRestart = 1000, 50
	far, link, server := startDurableServer(t)
	dice := rand.New(rand.NewPCG(*serverSeed, 0))
	var mu sync.Mutex
	var cuts atomic.Int64
	link.Rule(func(testbed.Message) testbed.Fate {
		mu.Lock()
		defer mu.Unlock()
		if dice.IntN(6) > 0 {
			return testbed.Pass
		}
		cuts.Add(1)
		return testbed.Cut
	})
	var restarts, calls int
	var longestAbsence time.Duration
	faults := func() int { return int(cuts.Load()) + restarts }
	for round := 0; faults() < *serverFaults; round++ {
		sr := startServerRound(far, server, round)
		for end := min(faults()+faultsPerRound, *serverFaults); faults() < end; restarts++ {
			next := faults() + faultsPerRestart
			until(t, "more links have broken", func() bool { return faults() >= next })
			stopped := time.Now()
			server.Stop()
			server.Start()
			sr.longestAbsence = max(sr.longestAbsence, time.Since(stopped))
		}
		sr.audit()
		calls, longestAbsence = calls+int(sr.calls.Load()), max(longestAbsence, sr.longestAbsence)

		// A restart reads every write since the last rewrite, and so would take longer with each round.
		server.Do("bgrewriteaof")
		until(t, "the server has rewritten its log", func() bool { return server.Info("aof_rewrite_in_progress") == "0" })
	}
	t.Logf("%d broken links and %d restarts in %d calls; the longest restart took %v", cuts.Load(), restarts, calls, longestAbsence)
}

func TestARestartThatOutlastsALeaseLosesAndDoublesNoResult(t *testing.T) {
	if testing.Short() {
		t.Skip("keeps a server away for longer than a lease")
	}
	far, link, server := startDurableServer(t)
	var flowing sync.Mutex
	link.Rule(func(testbed.Message) testbed.Fate {
		flowing.Lock()
		defer flowing.Unlock()
		return testbed.Pass
	})
	sr := startServerRound(far, server, 0)
	until(t, "the server stops while a run has its lock and an alert is being sent", func() bool {
		flowing.Lock()
		defer flowing.Unlock()
		leases := fmt.Sprint(server.Do("keys", "cb:lease*"))
		caught := strings.Contains(leases, "overlap:") && strings.Contains(leases, "alerts:")
		if caught {
			server.Stop()
		}
		return caught
	})
	sr.longestAbsence = 13 * time.Second
	time.Sleep(sr.longestAbsence)
	server.Start()
	sr.awaitCalls(30)
	sr.audit()
}
