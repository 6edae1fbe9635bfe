package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"testing"
)

func TestASignalEndsTheRetriesAndTheLastAttemptCounts(t *testing.T) {
	t.Parallel()
	for sig, code := range map[syscall.Signal]int{syscall.SIGTERM: 3, syscall.SIGHUP: 3, syscall.SIGINT: 130} {
		t.Run("in the pause/"+sig.String(), func(t *testing.T) {
			r := newRig(t)
			p := r.sh(`exec cb run -n j --retry 5 --retry-delay 1h -- sh -c 'echo attempt; exit 3' 2>said`)
			until(r, "the pause begins", func() bool { return r.read("said") != "" })
			must(r, p.Process.Signal(sig))
			p.exits(code).prints("attempt\n")
			equal(r, "totals", r.status().Totals, totals{Failures: 1})
		})
	}
	t.Run("in an attempt", func(t *testing.T) {
		r := newRig(t)
		p := r.job("--retry 5 --retry-delay 1ms", "trap 'exit 3' TERM; echo attempt; echo $$ >gate; "+untilGone("gate"))
		r.pid("gate")
		must(r, p.Process.Signal(syscall.SIGTERM))
		p.exits(3).prints("attempt\n")
		equal(r, "totals", r.status().Totals, totals{Failures: 1})
	})
}

func TestARunKeepsItsLockAndItsTrialSlotInThePause(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.halfOpen()
		p := r.sh(`exec cb run -n j --lock disk --retry 1 --retry-delay 1h -- false 2>said`)
		until(r, "the pause begins", func() bool { return r.read("said") != "" })
		r.job("", "true").exits(skipped).says(1, "a trial is going")
		r.cb("run", "-n", "other", "--lock", "disk", "--", "true").exits(skipped).says(1, fmt.Sprint("pid ", p.Process.Pid))
		r.cb("hold", "j", "--wait", "5m").exits(0)
		p.exits(1)
	})
}

func TestTheDurationSpansEveryAttempt(t *testing.T) {
	r := newRig(t)
	r.job("--retry 2 --retry-delay 50ms", "exit 1").exits(1)
	var entries []struct {
		Attempts int
		Duration int `json:"duration_ms"`
	}
	must(t, json.Unmarshal(r.cb("history", "--json").exits(0).stdout.Bytes(), &entries))
	if len(entries) != 1 || entries[0].Attempts != 3 || entries[0].Duration < 50+100 {
		t.Errorf("the history is %+v", entries)
	}
}

func TestOnlyAPipeThatHasChangedStopsTheRetries(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		name, waiting, script, want string
		writerGone                  bool
	}{
		{"cron", "", "cat; echo attempt", "attempt\nattempt\n", true},
		{"idle", "", "echo attempt", "attempt\nattempt\n", false},
		{"unread", "data\n", "echo attempt", "attempt\nattempt\n", true},
		{"read", "data\n", "head -n 1", "data\n", false},
	} {
		out, in, err := os.Pipe()
		must(t, err)
		_, err = in.WriteString(c.waiting)
		must(t, err)
		if c.writerGone {
			in.Close()
		}
		p := r.command("cb", "run", "-n", c.name, "--retry", "1", "--retry-delay", "1ms", "--", "sh", "-c", c.script+"; exit 1")
		p.Stdin = out
		p.begin().exits(1).prints(c.want)
		in.Close()
		out.Close()
	}
}

// On a busy machine the limit can come before the job has set its trap, so the test tries again.
func TestATimeoutSendsTheSignalThatWasAskedFor(t *testing.T) {
	r := newRig(t)
	for _, spelling := range []string{"INT", "SIGINT", "int", "2"} {
		until(r, "the job has caught "+spelling, func() bool {
			p := r.job("--force --timeout 200ms --kill-after 1m --timeout-signal "+spelling, "trap 'echo INT; exit' INT; while :; do sleep .02; done")
			return p.exits(124).stdout.String() == "INT\n"
		})
	}
}
