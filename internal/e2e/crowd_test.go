package e2e

import (
	"encoding/json"
	"os"
	"testing"
	"time"
)

func (r *rig) crowd(size int, flags, script string, more ...string) (callers []*process) {
	for range size {
		callers = append(callers, r.job(flags, script, more...))
	}
	return callers
}

func crowdSize() int {
	if racing() {
		return 30 // the detector's shadow memory is large
	}
	return 200
}

func TestACrowdRecordsEveryResultAndRunsTheHookOnce(t *testing.T) {
	onEachStore(t, func(r *rig) {
		size := crowdSize()
		r.sh("mkfifo gate").exits(0)
		gate, err := os.OpenFile(r.path("gate"), os.O_RDWR, 0)
		must(r, err)
		callers := r.crowd(size, "", "exec <gate; printf x >>began; read line; exit 1", "--on-open", "printf x >>hooks")
		until(r, "all have begun", func() bool { return len(r.read("began")) == size })
		gate.Close()
		for _, p := range callers {
			p.exits(1)
		}
		equal(r, "status", r.status(), status{Name: "j", State: "open", Failures: 3, Totals: totals{Failures: size, Opens: 1}})
		equal(r, "hooks", r.read("hooks"), "x")
	})
}

func TestACrowdSendsOneTrial(t *testing.T) {
	onEachStore(t, func(r *rig) {
		size := crowdSize()
		r.halfOpen()
		r.write("gate", "")
		callers := r.crowd(size, "", "printf x >>began; "+untilGone("gate"))
		until(r, "the rest are skipped", func() bool { return r.status().Totals.Skips == size-1 })
		must(r, os.Remove(r.path("gate")))
		codes := map[int]int{}
		for _, p := range callers {
			codes[p.wait()]++
		}
		equal(r, "trials", r.read("began"), "x")
		equal(r, "skips", codes[skipped], size-1)
		equal(r, "state", r.status().State, "closed")
	})
}

func TestJitterGivesEachCircuitItsOwnWait(t *testing.T) {
	const cooldown = 1000 * time.Hour
	r := newRig(t)
	for _, name := range []string{"a", "b", "c"} {
		r.cb("run", "-n", name, "--threshold=1", "--cooldown", cooldown.String(), "--jitter=0.2", "false").exits(1)
	}
	var circuits []struct {
		OpenedAt time.Time `json:"opened_at"`
		RetryAt  time.Time `json:"retry_at"`
	}
	must(t, json.Unmarshal(r.cb("status", "--json").exits(0).stdout.Bytes(), &circuits))
	waits := map[time.Duration]bool{}
	for _, c := range circuits {
		wait := c.RetryAt.Sub(c.OpenedAt)
		if waits[wait] = true; wait < cooldown/5*4 || wait > cooldown {
			t.Errorf("a wait of %v", wait)
		}
	}
	equal(t, "different waits", len(waits), 3)
}

func TestALateResultChangesOnlyTheTotals(t *testing.T) {
	onEachStore(t, func(r *rig) {
		_, finish := r.going("gate", "", 0)
		r.job("--threshold 1", "exit 1").exits(1)
		finish().says(0)
		equal(r, "status", r.status(), status{Name: "j", State: "open", Failures: 1, Totals: totals{Successes: 1, Failures: 1, Opens: 1}})
	})
}

func TestATrialKeepsOthersOutUntilItsLimit(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.halfOpen()
		_, finish := r.going("gate", "--ignore-exit 3", 3)
		r.job("", "true").exits(skipped).says(1, "a trial is going")
		finish()
		r.going("hung", "--trial-limit 1ns", 0)
		r.job("", "true").exits(0).says(1, "recovered")
	})
}

func TestNoOverlap(t *testing.T) {
	onEachStore(t, func(r *rig) {
		_, finish := r.going("gate", "--no-overlap", 0)
		r.job("--no-overlap --force", "true").exits(skipped).says(1, "another run is still going")
		r.job("--no-overlap", "true", "--fallback", "echo $CB_STATE $CB_REASON").exits(0).prints("closed overlap\n")
		r.job("", "true").exits(0)
		r.cb("run", "-n", "other", "--no-overlap", "true").exits(0)
		finish()
		r.job("--no-overlap", "true").exits(0)
	})
}

func TestAKilledCBFreesItsSlotAtOnce(t *testing.T) {
	r := newRig(t)
	r.halfOpen()
	p := r.job("--ignore-exit 137", "trap '' TERM; exec >/dev/null 2>&1; echo $$ >gate; "+untilGone("gate"))
	r.pid("gate")
	must(t, p.Process.Kill())
	p.exits(137)
	r.job("--ignore-exit 137", "true").exits(0).says(1, "recovered")
}
