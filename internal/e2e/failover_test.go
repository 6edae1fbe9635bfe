package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"cb/internal/testbed"
)

// Tests of a group use a prefix with a hash tag, so that they know which primary has cb's keys.
const groupPrefix = "{cb}:"

// failoverFlags leave time for a failover on a busy machine.
const failoverFlags = "--store-timeout 1m "

// onEachGroup runs a test on a Sentinel group and on a cluster.
func onEachGroup(t *testing.T, test func(*rig, *testbed.Group)) {
	t.Parallel()
	for kind, start := range testbed.Groups {
		t.Run(kind, func(t *testing.T) {
			r, g := newRig(t), start(t, "")
			test(r.with("CB_STORE="+g.URL()+"?prefix="+groupPrefix), g)
		})
	}
}

func TestAFailoverIsWaitedOut(t *testing.T) {
	onEachGroup(t, func(r *rig, g *testbed.Group) {
		r.putOnHold("held")
		faults := []struct{ begin, mend func(*testbed.Redis) }{
			{(*testbed.Redis).Stop, (*testbed.Redis).Start},
			{(*testbed.Redis).Freeze, (*testbed.Redis).Thaw},
		}
		if testing.Short() {
			faults = faults[:1]
		}
		for i, fault := range faults {
			g.Settle()
			p, _ := r.going("gate", failoverFlags+"--threshold 1 --on-open echo>>hooks", 7)
			former := g.Primary(groupPrefix)
			g.Replicate(former)
			fault.begin(former)
			g.Watch(time.Second)
			must(r, os.Remove(r.path("gate")))
			held := r.cb(strings.Fields("run -n held " + failoverFlags + "echo ran")...)
			locked := r.cb(strings.Fields("run -n locked --no-overlap " + failoverFlags + "echo ran")...)
			reader := r.cb(strings.Fields("status held " + failoverFlags)...)

			held.exits(skipped).prints("").says(1, "held")
			locked.exits(0).prints("ran\n").says(0)
			reader.exits(0)
			p.exits(7).says(1, "open")
			g.Watch(time.Hour)
			fault.mend(former)
			g.Settle()
			equal(r, "the former primary's role", former.Info("role"), "slave")
			equal(r, "totals", r.status().Totals, totals{Failures: i + 1, Opens: i + 1})
			equal(r, "hooks", len(r.read("hooks")), i+1)
			r.cb("reset", "j").exits(0)
		}
	})
}

func TestARunOutlastsAFailoverByCommand(t *testing.T) {
	onEachGroup(t, func(r *rig, g *testbed.Group) {
		_, finish := r.going("gate", failoverFlags+"--no-overlap", 7)
		g.Replicate(g.Primary(groupPrefix))
		g.FailOver(groupPrefix)
		g.Settle()
		r.job("--no-overlap", "true").exits(skipped).says(1, "has the lock")
		finish().says(0)
		equal(r, "totals", r.status().Totals, totals{Failures: 1, Skips: 1})
		r.job("--no-overlap", "true").exits(0).says(0)
	})
}

// With min-replicas-to-write, both the old primary and the new refuse writes for a while in a failover.
func TestAPrimaryWithoutItsReplicaIsWaitedFor(t *testing.T) {
	r, g := newRig(t), testbed.StartSentinel(t, "")
	primary := g.Primary(groupPrefix)
	primary.Do("config", "set", "min-replicas-to-write", 2)
	p := r.job(failoverFlags+"--store "+g.URL(), "true")
	for range 3 {
		before := primary.Info("cmdstat_eval")
		until(t, "cb has asked again", func() bool { return primary.Info("cmdstat_eval") != before })
	}
	primary.Do("config", "set", "min-replicas-to-write", 1)
	p.exits(0).says(0)
}

func TestSeedsThatAreDeadOrSilentAreNotWaitedFor(t *testing.T) {
	onEachGroup(t, func(r *rig, g *testbed.Group) {
		primary, spoilt := g.Primary(groupPrefix), 0
		for _, seed := range g.Seeds() {
			if seed != primary && spoilt < 2 {
				[]func(){seed.Freeze, seed.Stop}[spoilt]()
				spoilt++
			}
		}
		for range 5 { // the library takes seeds in a random order
			r.job("--require-store --no-overlap", "true").exits(0).says(0)
		}
		equal(r, "totals", r.status().Totals, totals{Successes: 5})

		for _, seed := range g.Seeds() {
			seed.Stop()
		}
		r.job("--store-timeout 300ms", "echo ran").exits(0).prints("ran\n").says(1, "unguarded")
		r.cb("status", "--store-timeout", "1h").exits(125).says(1, "connection refused")
	})
}

func TestASlotThatMovesDuringARun(t *testing.T) {
	r, g := newRig(t), testbed.StartCluster(t, "")
	from, to := g.Primary(groupPrefix), g.Primary("{elsewhere}")
	if from == to {
		t.Fatal("both keys are on one node")
	}
	// What a plain URL has stored under a hash tag stays where it is.
	plain := "redis://127.0.0.1:" + from.Port
	r.job("--require-store --store "+plain+"?prefix="+groupPrefix, "true").exits(0).says(0)
	r.with("CB_STORE=" + plain).refusedFor("redis+cluster://")
	r = r.with("CB_STORE=" + g.URL() + "?prefix=" + groupPrefix)
	p, _ := r.going("gate", failoverFlags+"--no-overlap", 7)

	slot, owner := from.Do("cluster", "keyslot", groupPrefix), to.Do("cluster", "myid")
	to.Do("cluster", "setslot", slot, "importing", from.Do("cluster", "myid"))
	from.Do("cluster", "setslot", slot, "migrating", owner)
	must(t, os.Remove(r.path("gate")))
	for _, key := range from.Do("cluster", "getkeysinslot", slot, 100).([]any) {
		from.Do("migrate", "127.0.0.1", to.Port, key, 0, 60000)
		before := from.Info("total_error_replies")
		until(t, "cb has been turned away", func() bool { return from.Info("total_error_replies") != before })
	}
	to.Do("cluster", "setslot", slot, "node", owner)
	from.Do("cluster", "setslot", slot, "node", owner)

	p.exits(7).says(0)
	equal(t, "totals", r.status().Totals, totals{Successes: 1, Failures: 1})
	r.job("--no-overlap", "true").exits(0).says(0)
	equal(t, "keys left behind", fmt.Sprint(from.Do("keys", "*")), "[]")
}
