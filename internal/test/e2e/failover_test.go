package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

func TestAFailoverIsWaitedOut(t *testing.T) {
	rig.OnEachGroup(t, func(r *rig.Rig, g *testbed.Group) {
		r.PutOnHold("held")
		faults := []struct{ begin, mend func(*testbed.Redis) }{
			{(*testbed.Redis).Stop, (*testbed.Redis).Start},
			{(*testbed.Redis).Freeze, (*testbed.Redis).Thaw},
		}
		if testing.Short() {
			faults = faults[:1]
		}
		for i, fault := range faults {
			g.Settle()
			p, _ := r.Going("gate", rig.FailoverFlags+"--threshold 1 --on-open echo>>hooks", 7)
			former := g.Primary(rig.GroupPrefix)
			g.Replicate(former)
			fault.begin(former)
			g.Watch(time.Second)
			must(r, os.Remove(r.Path("gate")))
			held := r.CB(strings.Fields("run -n held " + rig.FailoverFlags + "echo ran")...)
			locked := r.CB(strings.Fields("run -n locked --no-overlap " + rig.FailoverFlags + "echo ran")...)
			reader := r.CB(strings.Fields("status held " + rig.FailoverFlags)...)

			held.Exits(rig.Skipped).Prints("").Says(1, "held")
			locked.Exits(0).Prints("ran\n").Says(0)
			reader.Exits(0)
			p.Exits(7).Says(1, "open")
			g.Watch(time.Hour)
			fault.mend(former)
			g.Settle()
			rig.Equal(r, "the former primary's role", former.Info("role"), "slave")
			rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Failures: i + 1, Opens: i + 1})
			rig.Equal(r, "hooks", len(r.Read("hooks")), i+1)
			r.CB("reset", "j").Exits(0)
		}
	})
}

func TestARunOutlastsAFailoverByCommand(t *testing.T) {
	rig.OnEachGroup(t, func(r *rig.Rig, g *testbed.Group) {
		_, finish := r.Going("gate", rig.FailoverFlags+"--no-overlap", 7)
		g.Replicate(g.Primary(rig.GroupPrefix))
		g.FailOver(rig.GroupPrefix)
		g.Settle()
		r.Job("--no-overlap", "true").Exits(rig.Skipped).Says(1, "has the lock")
		finish().Says(0)
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Failures: 1, Skips: 1})
		r.Job("--no-overlap", "true").Exits(0).Says(0)
	})
}

// The replica is promoted behind the sentinels' backs, which is how a planned failover looks
// to a caller that does not know its leader. The old primary takes each change, and loses it.
func TestSteeringOutlastsAPlannedFailover(t *testing.T) {
	r, g := rig.New(t), testbed.StartSentinel(t, "")
	r = r.With("CB_STORE=" + g.URL())
	r.CB("run", "-n", "hold", "true").Exits(0)
	r.CB("run", "-n", "forget", "true").Exits(0)
	r.CB("run", "-n", "reset", "--threshold", "1", "--cooldown", "1h", "false").Exits(1)
	r.PutOnHold("resume")
	old := g.Primary("")
	replica := g.Replica(old)
	for _, sentinel := range g.Sentinels {
		sentinel.Do("sentinel", "debug", "info-period", 600_000)
	}
	replica.Do("replicaof", "no", "one")
	r.CB("hold", "hold", "--store-timeout", "1s").Exits(125).Says(1, "may not last")

	var commands []*rig.Process
	for _, command := range []string{"hold", "resume", "reset", "forget"} {
		commands = append(commands, r.CB(command, command, "--store-timeout", "1m"))
	}
	until(t, "the old primary has all the changes", func() bool { return len(old.Do("keys", "cb:checkpoint*").([]any)) == 2+len(commands) })
	for _, sentinel := range g.Sentinels {
		sentinel.Do("sentinel", "remove", testbed.Master)
		sentinel.Do("sentinel", "monitor", testbed.Master, "127.0.0.1", replica.Port, 2)
	}
	for _, p := range commands {
		p.Exits(0).Says(1)
	}
	states := map[string]string{}
	for _, c := range r.Circuits() {
		states[c.Name] = c.State
	}
	rig.Equal(t, "states", fmt.Sprint(states), "map[hold:held reset:closed resume:closed]")
}

// The replica is frozen, so the failover gets no further than its beginning.
func TestAFailoverThatIsStuckOnlyDelaysACall(t *testing.T) {
	r, g := rig.New(t), testbed.StartSentinel(t, "")
	r = r.With("CB_STORE=" + g.URL())
	r.PutOnHold("j")
	leader := g.Sentinels[2]
	leader.Do("sentinel", "set", testbed.Master, "failover-timeout", 600_000)
	g.Replica(g.Primary("")).Freeze()
	leader.Do("sentinel", "failover", testbed.Master)
	began := time.Now()
	r.Job("--store-timeout 4s", "echo ran").Exits(rig.Skipped).Prints("").Says(1, "held")
	rig.Equal(t, "it waited", time.Since(began) > 1500*time.Millisecond, true)
	r.CB("resume", "j", "--store-timeout", "2s").Exits(125).Says(1, "may not last", "failing over")
}

// With min-replicas-to-write, both the old primary and the new refuse writes for a while in a failover.
func TestAPrimaryWithoutItsReplicaIsWaitedFor(t *testing.T) {
	r, g := rig.New(t), testbed.StartSentinel(t, "")
	primary := g.Primary(rig.GroupPrefix)
	primary.Do("config", "set", "min-replicas-to-write", 2)
	p := r.Job(rig.FailoverFlags+"--store "+g.URL(), "true")
	for range 3 {
		before := primary.Info("cmdstat_eval")
		until(t, "cb has asked again", func() bool { return primary.Info("cmdstat_eval") != before })
	}
	primary.Do("config", "set", "min-replicas-to-write", 1)
	p.Exits(0).Says(0)
}

func TestSeedsThatAreDeadOrSilentAreNotWaitedFor(t *testing.T) {
	rig.OnEachGroup(t, func(r *rig.Rig, g *testbed.Group) {
		primary, spoilt := g.Primary(rig.GroupPrefix), 0
		for _, seed := range g.Seeds() {
			if seed != primary && spoilt < 2 {
				[]func(){seed.Freeze, seed.Stop}[spoilt]()
				spoilt++
			}
		}
		for range 5 {
			r.Job("--require-store --no-overlap", "true").Exits(0).Says(0)
		}
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Successes: 5})

		for _, seed := range g.Seeds() {
			seed.Stop()
		}
		r.Job("--store-timeout 300ms", "echo ran").Exits(0).Prints("ran\n").Says(1, "unguarded")
		r.CB("status", "--store-timeout", "1h").Exits(125).Says(1, "connection refused")
	})
}

func TestASlotThatMovesDuringARun(t *testing.T) {
	r, g := rig.New(t), testbed.StartCluster(t, "")
	from, to := g.Primary(rig.GroupPrefix), g.Primary("{elsewhere}")
	if from == to {
		t.Fatal("both keys are on one node")
	}
	// What a plain URL has stored under a hash tag stays where it is.
	plain := "redis://127.0.0.1:" + from.Port
	r.Job("--require-store --store "+plain+"?prefix="+rig.GroupPrefix, "true").Exits(0).Says(0)
	refusedFor(r.With("CB_STORE="+plain), "redis+cluster://")
	r = r.With("CB_STORE=" + g.URL() + "?prefix=" + rig.GroupPrefix)
	p, _ := r.Going("gate", rig.FailoverFlags+"--no-overlap", 7)

	slot, owner := from.Do("cluster", "keyslot", rig.GroupPrefix), to.Do("cluster", "myid")
	to.Do("cluster", "setslot", slot, "importing", from.Do("cluster", "myid"))
	from.Do("cluster", "setslot", slot, "migrating", owner)
	must(t, os.Remove(r.Path("gate")))
	for _, key := range from.Do("cluster", "getkeysinslot", slot, 100).([]any) {
		from.Do("migrate", "127.0.0.1", to.Port, key, 0, 60000)
		before := from.Info("total_error_replies")
		until(t, "cb has been turned away", func() bool { return from.Info("total_error_replies") != before })
	}
	to.Do("cluster", "setslot", slot, "node", owner)
	from.Do("cluster", "setslot", slot, "node", owner)

	p.Exits(7).Says(0)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 1, Failures: 1})
	r.Job("--no-overlap", "true").Exits(0).Says(0)
	rig.Equal(t, "keys left behind", fmt.Sprint(from.Do("keys", "*")), "[]")
}
