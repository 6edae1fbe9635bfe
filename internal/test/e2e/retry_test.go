package e2e

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"

	"cb/internal/test/testbed/rig"
)

func TestASignalEndsTheRetriesAndTheLastAttemptCounts(t *testing.T) {
	t.Parallel()
	for sig, code := range map[syscall.Signal]int{syscall.SIGTERM: 3, syscall.SIGHUP: 3, syscall.SIGINT: 130} {
		t.Run("in the pause/"+sig.String(), func(t *testing.T) {
			r := rig.New(t)
			p := r.Sh(`exec cb run -n j --retry 5 --retry-delay 1h -- sh -c 'echo attempt; exit 3' 2>said`)
			until(r, "the pause begins", func() bool { return r.Read("said") != "" })
			must(r, p.Process.Signal(sig))
			p.Exits(code).Prints("attempt\n")
			rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Failures: 1})
		})
	}
	t.Run("in an attempt", func(t *testing.T) {
		r := rig.New(t)
		p := r.Job("--retry 5 --retry-delay 1ms", "trap 'exit 3' TERM; echo attempt; echo $$ >gate; "+rig.UntilGone("gate"))
		r.PID("gate")
		must(r, p.Process.Signal(syscall.SIGTERM))
		p.Exits(3).Prints("attempt\n")
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Failures: 1})
	})
}

func TestARunKeepsItsLockAndItsTrialSlotInThePause(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.HalfOpen()
		p := r.Sh(`exec cb run -n j --lock disk --retry 1 --retry-delay 1h -- false 2>said`)
		until(r, "the pause begins", func() bool { return r.Read("said") != "" })
		r.Job("", "true").Exits(rig.Skipped).Says(1, "a trial is going")
		r.CB("run", "-n", "other", "--lock", "disk", "--", "true").Exits(rig.Skipped).Says(1, fmt.Sprint("pid ", p.Process.Pid))
		r.CB("hold", "j", "--wait", "5m").Exits(0)
		p.Exits(1)
	})
}

func TestTheDurationSpansEveryAttempt(t *testing.T) {
	r := rig.New(t)
	r.Job("--retry 2 --retry-delay 50ms", "exit 1").Exits(1)
	var entries []struct {
		Attempts int
		Duration int `json:"duration_ms"`
	}
	must(t, json.Unmarshal(r.CB("history", "--json").Exits(0).Printed.Bytes(), &entries))
	if len(entries) != 1 || entries[0].Attempts != 3 || entries[0].Duration < 50+100 {
		t.Errorf("the history is %+v", entries)
	}
}

func TestARetryGetsAllOfStdinOrDoesNotStart(t *testing.T) {
	r := rig.New(t)
	const job = `cb run --force --retry 1 --retry-delay 1ms -- sh -c '%s; echo attempt; exit 1'`
	r.Sh(fmt.Sprintf("echo data >file; "+job+" <file", "cat")).Exits(1).Prints("data\nattempt\ndata\nattempt\n")
	r.Sh(fmt.Sprintf("true | "+job, "cat")).Exits(1).Prints("attempt\nattempt\n")
	r.Sh(fmt.Sprintf("seq 200000 | "+job, "sleep .1; head -c 65536 >/dev/null; sleep .1")).Exits(1).Prints("attempt\n").Says(1, "not retried", "</dev/null")
}

// On a busy machine the limit can come before the job has set its trap, so the test tries again.
func TestATimeoutSendsTheSignalThatWasAskedFor(t *testing.T) {
	r := rig.New(t)
	for _, spelling := range []string{"INT", "SIGINT", "int", "2"} {
		until(r, "the job has caught "+spelling, func() bool {
			p := r.Job("--force --timeout 200ms --kill-after 1m --timeout-signal "+spelling, "trap 'echo INT; exit' INT; while :; do sleep .02; done")
			return p.Exits(124).Printed.String() == "INT\n"
		})
	}
}
