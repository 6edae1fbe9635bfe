package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stepScript is a job whose step outlives its shell, for as long as the file step is there.
const stepScript = `sh -c 'echo $$ >step; while [ -e step ]; do sleep .05; done' >/dev/null 2>&1; true`

// orphan kills the cb of a job with a step, and gives the ID of that step.
func (r *rig) orphan(flags string) int {
	p := r.job(flags, stepScript)
	step := r.pid("step")
	must(r, p.Process.Kill())
	p.exits(137)
	until(r, "only the step is left", func() bool {
		lines := r.psLines()
		return len(lines) == 1 && lines[0].State == "orphaned" && lines[0].PID == step
	})
	return step
}

func (r *rig) endOrphan() {
	must(r, os.Remove(r.path("step")))
	r.untilPS("lost")
}

func TestAnOrphanKeepsItsLocksUntilItsStepsEnd(t *testing.T) {
	r := newRig(t)
	step := r.orphan("--no-overlap --lock shared")
	r.job("--no-overlap --force", "echo ran").exits(skipped).prints("").says(1, fmt.Sprint(step), "orphaned")
	r.cb("run", "-n", "k", "--lock", "shared", "true").exits(skipped).says(1, fmt.Sprint(step))
	r.cb("forget", "--idle", "1ns").exits(0).says(1, "k: forgotten")
	equal(t, "it counts as running", strings.Contains(r.cb("status", "--json").exits(0).stdout.String(), `"running":1`), true)

	r.endOrphan()
	r.cb("run", "-n", "k", "--lock", "shared", "true").exits(0).says(0)
	r.job("--no-overlap", "true").exits(0)
	equal(t, "lost runs", strings.Count(r.pastInWords("j"), "/lost"), 1)
}

func TestAnOrphanLosesItsLockToAReset(t *testing.T) {
	r := newRig(t)
	step := r.orphan("--no-overlap")
	r.cb("reset", "j").exits(0)
	r.job("--no-overlap", "true").exits(0)
	equal(t, "the step is alive", alive(step), true)
}

func TestAnOrphanLosesItsLockAtItsTimeout(t *testing.T) {
	r := newRig(t)
	r.write("deaf", `trap '' TERM; kill -KILL $PPID; echo $$ >step; exec >/dev/null 2>&1; `+idlesWhile("step"))
	began := time.Now()
	r.job("--no-overlap --timeout 2s --kill-after 1h", ". ./deaf").exits(137)
	r.job("--no-overlap --wait 1m", "true").exits(0)
	equal(t, "the lock lasted until the timeout", time.Since(began) >= 2*time.Second, true)
	equal(t, "the step is alive", alive(r.pid("step")), true)
}

func TestAnOrphanKeepsNoTrialSlotAndIsStillRecorded(t *testing.T) {
	r := newRig(t)
	r.halfOpen()
	r.orphan("")
	r.job("--cooldown 1ns", "exit 1").exits(1)
	equal(t, "runs", r.psStates(), "orphaned")
	r.endOrphan()
	r.job("--force", "true").exits(0)
	equal(t, "lost runs", strings.Count(r.pastInWords("j"), "/lost"), 1)
}

func TestAnOrphanKeepsItsLockWhenTheKernelFreesThatFirst(t *testing.T) {
	r := newRig(t)
	_, finish := r.going("gate", "--no-overlap", 0)
	must(t, os.Remove(r.path("state.db.lock"))) // the lock is free and the mark is not, as while cb dies
	r.job("--no-overlap", "echo ran").exits(skipped).prints("")
	finish()
}

func TestADaemonThatLeftTheGroupKeepsNoLock(t *testing.T) {
	r := newRig(t)
	r.needs("setsid")
	p := r.job("--no-overlap", "setsid "+stepScript)
	daemon := r.pid("step")
	must(t, p.Process.Kill())
	p.exits(137)
	r.untilPS("lost")
	r.job("--no-overlap", "true").exits(0)
	equal(t, "the daemon is alive", alive(daemon), true)
}

func TestTheScriptThatCalledCBIsNoStepOfTheJob(t *testing.T) {
	r := newRig(t)
	r.sh(`cb run -n j --no-overlap -- sh -c 'kill -KILL $PPID $$'; sh -c 'echo $$ >later; exec sleep 600' & wait`)
	r.pid("later")
	r.untilPS("lost")
	r.job("--no-overlap", "true").exits(0)
}

func TestTheRestOfATypedPipelineIsNoStepOfTheJob(t *testing.T) {
	r := newRig(t)
	r.write("job", "kill -KILL $PPID $$")
	r.write("reader", "cat; echo $$ >reading; "+idlesWhile("reading"))
	term := r.terminal(r.needs("bash"), "--norc", "-i")
	term.press("cb run -n j --no-overlap -- sh job | sh reader\n")
	r.pid("reading")
	r.untilPS("lost")
}

func TestTheLockCoversTheTreeOfACommandThatWasEnded(t *testing.T) {
	// The step takes its time to clean up, and notes whether the lock was free meanwhile.
	const step = `sh -c 'trap "cb run -n j --no-overlap true; echo \$? >meanwhile; exit" TERM; echo $$ >step; while :; do sleep .05; done' 2>/dev/null & `
	onEachStore(t, func(r *rig) {
		for _, c := range []struct {
			shell string
			toCB  bool
			sig   syscall.Signal
			code  int
		}{
			{"", true, syscall.SIGTERM, 143},
			{"trap 'exit 3' TERM; ", true, syscall.SIGTERM, 3},
			{"", false, syscall.SIGKILL, 137},
		} {
			r.sh("rm -f step shell meanwhile; cb reset --all").exits(0)
			p := r.job("--no-overlap --kill-after 1h", c.shell+"echo $$ >shell; "+step+"wait")
			target, stepID := r.pid("shell"), r.pid("step")
			if c.toCB {
				target = p.Process.Pid
			}
			must(r, syscall.Kill(target, c.sig))
			p.exits(c.code)
			equal(r, "the step is alive", alive(stepID), false)
			equal(r, "the exit code of a call meanwhile", r.pid("meanwhile"), skipped)
		}
	})
}

func TestOnlyALockOrATimeoutMakesCBEndTheTree(t *testing.T) {
	r := newRig(t)
	for flags, survives := range map[string]bool{"": true, "--timeout 1h": false, "--lock l": false} {
		r.job("--threshold 9 "+flags, "("+idlesWhile("state.db")+") >/dev/null 2>&1 & echo $! >step; kill -KILL $$").exits(137)
		equal(t, "the step survives with "+flags, alive(r.pid("step")), survives)
	}
}

func TestAnOverlapSkipNamesTheOwner(t *testing.T) {
	host, err := os.Hostname()
	must(t, err)
	onEachStore(t, func(r *rig) {
		p, finish := r.going("gate", "--no-overlap", 0)
		r.job("--no-overlap", "true").exits(skipped).says(1, host, fmt.Sprint(p.Process.Pid))
		finish()
	})
}

func TestAnOrphanKeepsItsLockWhenProcessIDsWrapAround(t *testing.T) {
	r := newRig(t)
	r.needs("setsid")
	// cb gets one of the highest IDs, and its job a low one, mostly within one tick of the clock.
	p := r.contained(`for name in a b c d e; do
		echo $(($(cat /proc/sys/kernel/pid_max) - 3)) >/proc/sys/kernel/ns_last_pid || exit 9
		setsid cb run -n $name --no-overlap -- sh -c 'trap "" TERM; kill -KILL $PPID; exec sleep 600'
		cb run -n $name --no-overlap echo overlapped
	done; true`)
	if p.wait() == 9 {
		t.Skip("cannot choose the next process ID")
	}
	p.exits(0).prints("")
}
