package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
)

// waitingCall starts a call with --wait, and returns once it has looked at the store. It knows
// that from the warning about a needed circuit that does not exist, which comes only once.
func waitingCall(r *rig.Rig, log, flags, script string) *rig.Process {
	r.Helper()
	p := r.Command(append(strings.Fields("cb run -n j --wait 1h --needs nosuch "+flags+" -- sh -c"), script)...)
	said, err := os.Create(r.Path(log))
	must(r, err)
	defer said.Close()
	p.Stderr = said
	p.Begin()
	until(r, "the call has looked", func() bool { return strings.Contains(r.Read(log), "nosuch") })
	return p
}

func TestAWaiterRunsOnceItsObstacleIsGone(t *testing.T) {
	t.Parallel()
	// Each sets an obstacle up, and gives the way to remove it.
	for name, obstruct := range map[string]func(*rig.Rig) func(){
		"lock": func(r *rig.Rig) func() {
			_, finish := r.Going("gate", "--no-overlap", 0)
			return func() { finish() }
		},
		"shared lock": func(r *rig.Rig) func() {
			_, finish := r.Going("gate", "--lock disk", 0)
			return func() { finish() }
		},
		"trial": func(r *rig.Rig) func() {
			r.HalfOpen()
			_, finish := r.Going("gate", "", 0)
			return func() { finish() }
		},
		"hold": func(r *rig.Rig) func() {
			r.Job("", "true").Exits(0)
			r.CB("hold", "j").Exits(0)
			return func() { r.CB("resume", "j").Exits(0) }
		},
		"cooldown": func(r *rig.Rig) func() {
			r.Job("--threshold 1 --cooldown 1h", "exit 1").Exits(1)
			return func() { r.CB("reset", "j").Exits(0) }
		},
		"need": func(r *rig.Rig) func() {
			r.Job("", "true").Exits(0)
			r.CB("run", "-n", "db", "--threshold", "1", "--", "false").Exits(1)
			return func() { r.CB("run", "-n", "db", "--force", "--", "true").Exits(0) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.OnEachStore(t, func(r *rig.Rig) {
				const flags = "--no-overlap --lock disk --needs db"
				remove := obstruct(r)
				r.Job(flags+" --wait 100ms", "echo early").Exits(rig.Skipped).Prints("")
				rig.Equal(r, "skips of a wait that ran out", r.Status().Totals.Skips, 1)

				p := waitingCall(r, "said", flags, "test -e removed")
				r.Write("removed", "")
				remove()
				p.Exits(0)
				rig.Equal(r, "skips", r.Status().Totals.Skips, 1)
				rig.Equal(r, "warnings", strings.Count(r.Read("said"), "nosuch"), 1)
			})
		})
	}
}

func TestWaitingAndSplayCountTowardNoLimit(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.Job("--threshold 1 --cooldown 4s", "exit 1").Exits(1)
		r.Job("--wait 1h --splay 10ms --timeout 3s --slow 3s", "true").Exits(0).Says(1, "recovered")
		r.CB("hold", "j", "--for", "200ms").Exits(0)
		if ticket := r.CB("allow", "j", "--wait", "1h").Exits(0).Printed.String(); ticket == "" {
			r.Error("allow printed no ticket")
		}
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Successes: 1, Failures: 1, Opens: 1})
	})
}

func TestACooldownInRunsIsNotWaitedFor(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.Job("--threshold 1 --cooldown 2runs", "exit 1").Exits(1)
		r.Job("--wait 1h", "true").Exits(rig.Skipped).Says(1, "1 more call")
	})
}

func TestAWaiterHasNoLockAndIsNoRun(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.Going("gate", "--lock disk", 0)
		waitingCall(r, "said", "--lock disk --no-overlap", "true")
		r.CB("run", "-n", "other", "--lock", "j", "--wait", "1m", "--", "true").Exits(0)
		rig.Equal(r, "runs", strings.Count(r.CB("ps").Exits(0).Printed.String(), "running"), 1)
	})
}

func TestASignalEndsAWaitAndLeavesNoTrace(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.Job("--threshold 1 --cooldown 1h", "exit 1").Exits(1)
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
			for _, p := range []*rig.Process{r.Job("--observe --splay 3000d", "echo ran"), waitingCall(r, "said", "", "echo ran")} {
				must(r, p.Process.Signal(sig))
				p.Exits(128 + int(sig)).Prints("")
			}
		}
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Failures: 1, Opens: 1})
	})
}

func TestTheLastRefusalStandsIfTheStoreFailsDuringAWait(t *testing.T) {
	t.Parallel()
	test := func(r *rig.Rig, breakStore func()) {
		r.Job("", "true").Exits(0)
		r.CB("hold", "j").Exits(0)
		insisting := waitingCall(r, "insisted", "--store-timeout 2s --require-store", "echo ran")
		p := waitingCall(r, "said", "--store-timeout 2s --wait 3s", "echo ran")
		breakStore()
		insisting.Exits(125).Prints("")
		p.Exits(rig.Skipped).Prints("")
		rig.Equal(r, "times that the hold is named", strings.Count(r.Read("said"), "held by hand"), 1)
	}
	t.Run("file", func(t *testing.T) {
		r := rig.New(t)
		test(r, func() { r.Sh("ln -s . folder && mv -f folder state.db").Exits(0) })
	})
	t.Run("redis", func(t *testing.T) {
		r := rig.New(t)
		test(r, r.Redis().Stop)
	})
}

func TestAWaiterOutlastsARestartOfTheServer(t *testing.T) {
	r := rig.New(t)
	server := r.Redis("--appendonly", "yes", "--appendfsync", "always")
	r.Job("", "true").Exits(0)
	r.CB("hold", "j").Exits(0)
	p := waitingCall(r, "said", "", "test -e lifted")
	server.Stop()
	time.Sleep(time.Second) // so that it looks at least once in vain
	server.Start()
	r.Write("lifted", "")
	r.CB("resume", "j").Exits(0)
	p.Exits(0)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 2})
}

func TestManyWaitersSendOneTrial(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		const size = 20
		r.HalfOpen()
		r.CB("hold", "j").Exits(0)
		r.Write("gate", "")
		var waiters []*rig.Process
		for range size {
			waiters = append(waiters, waitingCall(r, "said", "", "printf x >>began; "+rig.UntilGone("gate")))
		}
		r.CB("hold", "j", "--for", "1s").Exits(0) // they all wake at its end, as at a cooldown's
		until(r, "a trial has begun", func() bool { return r.Read("began") != "" })
		time.Sleep(time.Second) // in which every waiter looks again
		rig.Equal(r, "trials", r.Read("began"), "x")
		must(r, os.Remove(r.Path("gate")))
		for _, p := range waiters {
			p.Exits(0)
		}
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Successes: size, Failures: 1, Opens: 1})
	})
}

// Each job's --lock is the other's --no-overlap, so taking them one by one would deadlock.
func TestJobsThatWantEachOthersLocksTakeTurns(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		var callers []*rig.Process
		for range 5 {
			for name, other := range map[string]string{"a": "b", "b": "a"} {
				callers = append(callers, r.CB("run", "-n", name, "--no-overlap", "--lock", other, "--wait", "5m", "--", "sh", "-c", "mkdir alone && sleep .02 && rmdir alone"))
			}
		}
		for _, p := range callers {
			p.Exits(0).Says(0)
		}
	})
}

func TestOfManyCallersWithinAnIntervalOneRuns(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		const size = 20
		var callers []*rig.Process
		for range size {
			callers = append(callers, r.Job("--min-interval 1h", "printf x >>ran"))
		}
		for _, p := range callers {
			p.ExitCode()
		}
		rig.Equal(r, "runs", r.Read("ran"), "x")
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Successes: 1, Skips: size - 1})
	})
}

func TestSplayKeepsNoPersonWaiting(t *testing.T) {
	r := rig.New(t)
	r.Job("--splay 3000d --force", "echo forced").Exits(0).Prints("forced\n")
	typed := onTerminal(r, "cb", "run", "-n", "j", "--splay", "3000d", "--", "echo", "typed")
	typed.expect("typed")
	typed.Exits(0)
}
