package e2e

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
)

func crowd(r *rig.Rig, size int, flags, script string, more ...string) (callers []*rig.Process) {
	for range size {
		callers = append(callers, r.Job(flags, script, more...))
	}
	return callers
}

func crowdSize() int {
	if rig.Racing() {
		return 30 // the detector's shadow memory is large
	}
	return 200
}

func TestACrowdRecordsEveryResultAndRunsTheHookOnce(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		size := crowdSize()
		r.Sh("mkfifo gate").Exits(0)
		gate, err := os.OpenFile(r.Path("gate"), os.O_RDWR, 0)
		must(r, err)
		callers := crowd(r, size, "", "exec <gate; printf x >>began; read line; exit 1", "--on-open", "printf x >>hooks")
		until(r, "all have begun", func() bool { return len(r.Read("began")) == size })
		gate.Close()
		for _, p := range callers {
			p.Exits(1)
		}
		rig.Equal(r, "status", r.Status(), rig.Status{Name: "j", State: "open", Failures: 3, Totals: rig.Totals{Failures: size, Opens: 1}})
		rig.Equal(r, "hooks", r.Read("hooks"), "x")
	})
}

func TestACrowdSendsOneTrial(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		size := crowdSize()
		r.HalfOpen()
		r.Write("gate", "")
		callers := crowd(r, size, "", "printf x >>began; "+rig.UntilGone("gate"))
		until(r, "the rest are skipped", func() bool { return r.Status().Totals.Skips == size-1 })
		must(r, os.Remove(r.Path("gate")))
		codes := map[int]int{}
		for _, p := range callers {
			codes[p.ExitCode()]++
		}
		rig.Equal(r, "trials", r.Read("began"), "x")
		rig.Equal(r, "skips", codes[rig.Skipped], size-1)
		rig.Equal(r, "state", r.Status().State, "closed")
	})
}

func TestJitterGivesEachCircuitItsOwnWait(t *testing.T) {
	const cooldown = 1000 * time.Hour
	r := rig.New(t)
	for _, name := range []string{"a", "b", "c"} {
		r.CB("run", "-n", name, "--threshold=1", "--cooldown", cooldown.String(), "--jitter=0.2", "false").Exits(1)
	}
	var circuits []struct {
		OpenedAt time.Time `json:"opened_at"`
		RetryAt  time.Time `json:"retry_at"`
	}
	must(t, json.Unmarshal(r.CB("status", "--json").Exits(0).Printed.Bytes(), &circuits))
	waits := map[time.Duration]bool{}
	for _, c := range circuits {
		wait := c.RetryAt.Sub(c.OpenedAt)
		if waits[wait] = true; wait < cooldown/5*4 || wait > cooldown {
			t.Errorf("a wait of %v", wait)
		}
	}
	rig.Equal(t, "different waits", len(waits), 3)
}

func TestALateResultChangesOnlyTheTotals(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		_, finish := r.Going("gate", "", 0)
		r.Job("--threshold 1", "exit 1").Exits(1)
		finish().Says(0)
		rig.Equal(r, "status", r.Status(), rig.Status{Name: "j", State: "open", Failures: 1, Totals: rig.Totals{Successes: 1, Failures: 1, Opens: 1}})
	})
}

func TestATrialKeepsOthersOutUntilItsLimit(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.HalfOpen()
		_, finish := r.Going("gate", "--ignore-exit 3", 3)
		r.Job("", "true").Exits(rig.Skipped).Says(1, "a trial is going")
		finish()
		r.Going("hung", "--trial-limit 1ns", 0)
		r.Job("", "true").Exits(0).Says(1, "recovered")
	})
}

func TestNoOverlap(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		_, finish := r.Going("gate", "--no-overlap", 0)
		r.Job("--no-overlap --force", "true").Exits(rig.Skipped).Says(1, "another run is still going")
		r.Job("--no-overlap", "true", "--fallback", "echo $CB_STATE $CB_REASON").Exits(0).Prints("closed overlap\n")
		r.Job("", "true").Exits(0)
		r.CB("run", "-n", "other", "--no-overlap", "true").Exits(0)
		finish()
		r.Job("--no-overlap", "true").Exits(0)
	})
}

func TestAKilledCBFreesItsSlotAtOnce(t *testing.T) {
	r := rig.New(t)
	r.HalfOpen()
	p := r.Job("--ignore-exit 137", "trap '' TERM; exec >/dev/null 2>&1; echo $$ >gate; "+rig.UntilGone("gate"))
	r.PID("gate")
	must(t, p.Process.Kill())
	p.Exits(137)
	r.Job("--ignore-exit 137", "true").Exits(0).Says(1, "recovered")
}
