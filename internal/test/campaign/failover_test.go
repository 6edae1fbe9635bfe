package campaign

import (
	"flag"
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

var (
	failovers    = flag.Int("failovers", 2, "how many failovers of a Sentinel group, and of a cluster; the ways to fail over take turns")
	serverFaults = flag.Int("server-faults", 300, "how many broken links and restarts of a single server")
	serverSeed   = flag.Uint64("server-seed", 1, "of the campaigns of failovers and of server faults")
)

// traffic is callers that keep going through a fault, and what they saw.
type traffic struct {
	*rig.Rig
	round int // the circuits' names end with it, so that each round starts afresh
	stop  atomic.Bool
	going sync.WaitGroup
	calls atomic.Int64

	mu         sync.Mutex
	seen       map[string]rig.Totals
	lostLeases int
	lateAlerts int // that a call had to leave waiting

	holds []string // the circuits for which cb hold has exited 0
}

// trafficJobs has each kind of circuit with its flags and its job. A circuit of the kind
// "single" gets one call, so a result that counts twice cannot hide behind one that was lost.
var trafficJobs = map[string]struct{ flags, script string }{
	"held":     {"", "true"},
	"closed":   {"--keep-output all", "echo output"},
	"single":   {"", "true"},
	"locked":   {"--no-overlap", "mkdir inside || exec echo >>overlaps; sleep .05; rmdir inside"},
	"flapping": {"-q --threshold 1 --cooldown 1ms --max-cooldown 1ms --on-open echo>>hooks --alert-cmd true", "echo output; exit $CODE"},
}

// startTraffic starts a caller for each of the kinds. The held circuit must be held already.
func startTraffic(r *rig.Rig, round int, pause time.Duration, kinds ...string) *traffic {
	tr := &traffic{Rig: r, round: round, seen: map[string]rig.Totals{fmt.Sprint("held-", round): {Successes: 1}}}
	for caller, kind := range kinds {
		dice := rand.New(rand.NewPCG(*serverSeed, uint64(round*len(kinds)+caller)))
		tr.going.Go(func() {
			for !tr.stop.Load() {
				tr.call(kind, dice)
				time.Sleep(time.Duration(dice.Float64() * float64(pause)))
			}
		})
	}
	r.Cleanup(tr.end)
	return tr
}

func (tr *traffic) call(kind string, dice *rand.Rand) {
	job, name := trafficJobs[kind], fmt.Sprint(kind, "-", tr.round)
	if kind == "single" {
		name = fmt.Sprint(kind, dice.Uint64(), "-", tr.round)
	}
	args := append(strings.Fields("cb run -n "+name+" "+rig.FailoverFlags+job.flags), "--", "sh", "-c", job.script)
	p := tr.With(fmt.Sprint("CODE=", dice.IntN(2))).Command(args...)
	if err := p.Start(); err != nil {
		tr.Error(err)
		return
	}
	code, said := p.ExitCode(), p.Said.String()
	tr.calls.Add(1)

	tr.mu.Lock()
	defer tr.mu.Unlock()
	seen, lostLeases := tr.seen[name], strings.Count(said, "lost the lease")
	lateAlerts := strings.Count(said, "have to wait") + strings.Count(said, "will be tried again")
	if strings.Count(said, "warning") > lostLeases+lateAlerts {
		tr.Errorf("%s exited %d and said %q", name, code, said)
	}
	switch {
	case code == rig.Skipped && kind != "closed" && kind != "single":
		seen.Skips++
	case code == 0 && kind != "held":
		seen.Successes++
	case code == 1 && kind == "flapping":
		seen.Failures++
	default:
		tr.Errorf("%s exited %d and said %q", name, code, said)
	}
	tr.seen[name], tr.lostLeases, tr.lateAlerts = seen, tr.lostLeases+lostLeases, tr.lateAlerts+lateAlerts
}

// keepHolding holds one new circuit after another.
func (tr *traffic) keepHolding() {
	for i := 0; !tr.stop.Load(); i++ {
		name := fmt.Sprint("steered-", i)
		p := tr.Command("sh", "-c", `cb run -n "$0" $1 true && cb hold "$0" $1`, name, rig.FailoverFlags)
		if p.Start() == nil && p.ExitCode() == 0 { // it fails if the circuit itself was lost
			tr.holds = append(tr.holds, name)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// lostHolds ends the traffic, and counts those of its holds that are not in force. It lifts the rest.
func (tr *traffic) lostHolds() int {
	tr.end()
	lost := len(tr.holds)
	for _, c := range tr.Circuits() {
		if c.State == "held" && slices.Contains(tr.holds, c.Name) {
			lost--
		}
	}
	tr.CB("resume", "steered-*").Exits(0)
	return lost
}

// awaitCalls returns once so many more calls have ended.
func (tr *traffic) awaitCalls(n int) {
	target := tr.calls.Load() + int64(n)
	until(tr, "calls go on", func() bool { return tr.calls.Load() >= target })
}

func (tr *traffic) end() {
	tr.stop.Store(true)
	tr.going.Wait()
}

// stored ends the traffic, and gives the totals of its circuits, which it then forgets.
func (tr *traffic) stored() map[string]rig.Totals {
	tr.end()
	auditDays(tr.Rig, nil)
	stored := map[string]rig.Totals{}
	for _, c := range tr.Circuits() {
		stored[c.Name] = c.Totals
	}
	tr.CB("resume", fmt.Sprint("held-", tr.round)).Exits(0)
	tr.CB("forget", "*").Exits(0)
	return stored
}

func TestCampaignOfFailovers(t *testing.T) {
	if testing.Short() {
		t.Skip("can take over 10 s")
	}
	rig.OnEachGroup(t, func(r *rig.Rig, g *testbed.Group) {
		ways := []string{"by a kill", "by command", "by command, with writes paused"}
		if g.Sentinels == nil {
			ways = ways[:2] // a cluster pauses them itself
		}
		sums := make([]struct{ failovers, results, lostResults, skips, lostSkips, lostLocks, overlaps, holds, lostHolds int }, len(ways))
		for round := range *failovers {
			r.PutOnHold(fmt.Sprint("held-", round))
			g.Replicate(g.Primary(rig.GroupPrefix))
			r.Write("overlaps", "")
			tr := startTraffic(r, round, 100*time.Millisecond, "held", "closed", "closed", "single", "locked", "locked")
			tr.going.Go(tr.keepHolding)
			tr.awaitCalls(6 + rand.New(rand.NewPCG(*serverSeed, uint64(round))).IntN(12))
			way := round % len(ways)
			sum := &sums[way]
			if way == 2 {
				g.Primary(rig.GroupPrefix).Do("client", "pause", 4000, "write")
			}
			if way == 0 {
				g.KillPrimary(rig.GroupPrefix)
			} else {
				g.FailOver(rig.GroupPrefix)
			}
			g.Settle()
			tr.awaitCalls(12)

			lostHolds := tr.lostHolds()
			if way > 0 && lostHolds > 0 {
				r.Errorf("a planned failover lost %d holds", lostHolds)
			}
			sum.holds, sum.lostHolds = sum.holds+len(tr.holds), sum.lostHolds+lostHolds
			stored := tr.stored()
			for name, seen := range tr.seen {
				// A run whose result was lost can be recorded as a lost run, and so as a failure.
				if got := stored[name]; got.Successes+got.Failures > seen.Successes || got.Skips > seen.Skips {
					r.Errorf("%s has the totals %+v, and its callers saw %+v", name, got, seen)
				}
				sum.results, sum.lostResults = sum.results+seen.Successes, sum.lostResults+seen.Successes-stored[name].Successes
				sum.skips, sum.lostSkips = sum.skips+seen.Skips, sum.lostSkips+seen.Skips-stored[name].Skips
			}
			sum.failovers++
			sum.lostLocks, sum.overlaps = sum.lostLocks+tr.lostLeases, sum.overlaps+len(r.Read("overlaps"))
		}
		for i, way := range ways {
			r.Logf("%s: %+v", way, sums[i])
		}
	})
}
