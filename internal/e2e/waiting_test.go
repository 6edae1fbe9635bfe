package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// waitingCall starts a call with --wait, and returns once it has looked at the store. It knows
// that from the warning about a needed circuit that does not exist, which comes only once.
func (r *rig) waitingCall(log, flags, script string) *process {
	r.Helper()
	p := r.command(append(strings.Fields("cb run -n j --wait 1h --needs nosuch "+flags+" -- sh -c"), script)...)
	said, err := os.Create(r.path(log))
	must(r, err)
	defer said.Close()
	p.Stderr = said
	p.begin()
	until(r, "the call has looked", func() bool { return strings.Contains(r.read(log), "nosuch") })
	return p
}

func TestAWaiterRunsOnceItsObstacleIsGone(t *testing.T) {
	t.Parallel()
	// Each sets an obstacle up, and gives the way to remove it.
	for name, obstruct := range map[string]func(*rig) func(){
		"lock": func(r *rig) func() {
			_, finish := r.going("gate", "--no-overlap", 0)
			return func() { finish() }
		},
		"shared lock": func(r *rig) func() {
			_, finish := r.going("gate", "--lock disk", 0)
			return func() { finish() }
		},
		"trial": func(r *rig) func() {
			r.halfOpen()
			_, finish := r.going("gate", "", 0)
			return func() { finish() }
		},
		"hold": func(r *rig) func() {
			r.job("", "true").exits(0)
			r.cb("hold", "j").exits(0)
			return func() { r.cb("resume", "j").exits(0) }
		},
		"cooldown": func(r *rig) func() {
			r.job("--threshold 1 --cooldown 1h", "exit 1").exits(1)
			return func() { r.cb("reset", "j").exits(0) }
		},
		"need": func(r *rig) func() {
			r.job("", "true").exits(0)
			r.cb("run", "-n", "db", "--threshold", "1", "--", "false").exits(1)
			return func() { r.cb("run", "-n", "db", "--force", "--", "true").exits(0) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(r *rig) {
				const flags = "--no-overlap --lock disk --needs db"
				remove := obstruct(r)
				r.job(flags+" --wait 100ms", "echo early").exits(skipped).prints("")
				equal(r, "skips of a wait that ran out", r.status().Totals.Skips, 1)

				p := r.waitingCall("said", flags, "test -e removed")
				r.write("removed", "")
				remove()
				p.exits(0)
				equal(r, "skips", r.status().Totals.Skips, 1)
				equal(r, "warnings", strings.Count(r.read("said"), "nosuch"), 1)
			})
		})
	}
}

func TestWaitingAndSplayCountTowardNoLimit(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.job("--threshold 1 --cooldown 4s", "exit 1").exits(1)
		r.job("--wait 1h --splay 10ms --timeout 3s --slow 3s", "true").exits(0).says(1, "recovered")
		r.cb("hold", "j", "--for", "200ms").exits(0)
		if ticket := r.cb("allow", "j", "--wait", "1h").exits(0).stdout.String(); ticket == "" {
			r.Error("allow printed no ticket")
		}
		equal(r, "totals", r.status().Totals, totals{Successes: 1, Failures: 1, Opens: 1})
	})
}

func TestACooldownInRunsIsNotWaitedFor(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.job("--threshold 1 --cooldown 2runs", "exit 1").exits(1)
		r.job("--wait 1h", "true").exits(skipped).says(1, "1 more call")
	})
}

func TestAWaiterHasNoLockAndIsNoRun(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.going("gate", "--lock disk", 0)
		r.waitingCall("said", "--lock disk --no-overlap", "true")
		r.cb("run", "-n", "other", "--lock", "j", "--wait", "1m", "--", "true").exits(0)
		equal(r, "runs", strings.Count(r.cb("ps").exits(0).stdout.String(), "running"), 1)
	})
}

func TestASignalEndsAWaitAndLeavesNoTrace(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.job("--threshold 1 --cooldown 1h", "exit 1").exits(1)
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
			for _, p := range []*process{r.job("--observe --splay 3000d", "echo ran"), r.waitingCall("said", "", "echo ran")} {
				must(r, p.Process.Signal(sig))
				p.exits(128 + int(sig)).prints("")
			}
		}
		equal(r, "totals", r.status().Totals, totals{Failures: 1, Opens: 1})
	})
}

func TestTheLastRefusalStandsIfTheStoreFailsDuringAWait(t *testing.T) {
	t.Parallel()
	test := func(r *rig, breakStore func()) {
		r.job("", "true").exits(0)
		r.cb("hold", "j").exits(0)
		insisting := r.waitingCall("insisted", "--store-timeout 2s --require-store", "echo ran")
		p := r.waitingCall("said", "--store-timeout 2s --wait 3s", "echo ran")
		breakStore()
		insisting.exits(125).prints("")
		p.exits(skipped).prints("")
		equal(r, "times that the hold is named", strings.Count(r.read("said"), "held by hand"), 1)
	}
	t.Run("file", func(t *testing.T) {
		r := newRig(t)
		test(r, func() { r.sh("ln -s . folder && mv -f folder state.db").exits(0) })
	})
	t.Run("redis", func(t *testing.T) {
		r := newRig(t)
		test(r, r.redis().Stop)
	})
}

func TestAWaiterOutlastsARestartOfTheServer(t *testing.T) {
	r := newRig(t)
	server := r.redis("--appendonly", "yes", "--appendfsync", "always")
	r.job("", "true").exits(0)
	r.cb("hold", "j").exits(0)
	p := r.waitingCall("said", "", "test -e lifted")
	server.Stop()
	time.Sleep(time.Second) // so that it looks at least once in vain
	server.Start()
	r.write("lifted", "")
	r.cb("resume", "j").exits(0)
	p.exits(0)
	equal(t, "totals", r.status().Totals, totals{Successes: 2})
}

func TestManyWaitersSendOneTrial(t *testing.T) {
	onEachStore(t, func(r *rig) {
		const size = 20
		r.halfOpen()
		r.cb("hold", "j").exits(0)
		r.write("gate", "")
		var waiters []*process
		for range size {
			waiters = append(waiters, r.waitingCall("said", "", "printf x >>began; "+untilGone("gate")))
		}
		r.cb("hold", "j", "--for", "1s").exits(0) // they all wake at its end, as at a cooldown's
		until(r, "a trial has begun", func() bool { return r.read("began") != "" })
		time.Sleep(time.Second) // in which every waiter looks again
		equal(r, "trials", r.read("began"), "x")
		must(r, os.Remove(r.path("gate")))
		for _, p := range waiters {
			p.exits(0)
		}
		equal(r, "totals", r.status().Totals, totals{Successes: size, Failures: 1, Opens: 1})
	})
}

// Each job's --lock is the other's --no-overlap, so taking them one by one would deadlock.
func TestJobsThatWantEachOthersLocksTakeTurns(t *testing.T) {
	onEachStore(t, func(r *rig) {
		var callers []*process
		for range 5 {
			for name, other := range map[string]string{"a": "b", "b": "a"} {
				callers = append(callers, r.cb("run", "-n", name, "--no-overlap", "--lock", other, "--wait", "5m", "--", "sh", "-c", "mkdir alone && sleep .02 && rmdir alone"))
			}
		}
		for _, p := range callers {
			p.exits(0).says(0)
		}
	})
}

func TestOfManyCallersWithinAnIntervalOneRuns(t *testing.T) {
	onEachStore(t, func(r *rig) {
		const size = 20
		var callers []*process
		for range size {
			callers = append(callers, r.job("--min-interval 1h", "printf x >>ran"))
		}
		for _, p := range callers {
			p.wait()
		}
		equal(r, "runs", r.read("ran"), "x")
		equal(r, "totals", r.status().Totals, totals{Successes: 1, Skips: size - 1})
	})
}

func TestSplayKeepsNoPersonWaiting(t *testing.T) {
	r := newRig(t)
	r.job("--splay 3000d --force", "echo forced").exits(0).prints("forced\n")
	typed := r.terminal("cb", "run", "-n", "j", "--splay", "3000d", "--", "echo", "typed")
	typed.expect("typed")
	typed.exits(0)
}
