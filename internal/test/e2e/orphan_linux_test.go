package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
)

// stepScript is a job whose step outlives its shell, for as long as the file step is there.
const stepScript = `sh -c 'echo $$ >step; while [ -e step ]; do sleep .05; done' >/dev/null 2>&1; true`

// orphan kills the cb of a job with a step, and gives the ID of that step.
func orphan(r *rig.Rig, flags string) int {
	p := r.Job(flags, stepScript)
	step := r.PID("step")
	must(r, p.Process.Kill())
	p.Exits(137)
	until(r, "only the step is left", func() bool {
		lines := r.PsLines()
		return len(lines) == 1 && lines[0].State == "orphaned" && lines[0].PID == step
	})
	return step
}

func endOrphan(r *rig.Rig) {
	must(r, os.Remove(r.Path("step")))
	untilPS(r, "lost")
}

func TestAnOrphanKeepsItsLocksUntilItsStepsEnd(t *testing.T) {
	r := rig.New(t)
	step := orphan(r, "--no-overlap --lock shared")
	r.Job("--no-overlap --force", "echo ran").Exits(rig.Skipped).Prints("").Says(1, fmt.Sprint(step), "orphaned")
	r.CB("run", "-n", "k", "--lock", "shared", "true").Exits(rig.Skipped).Says(1, fmt.Sprint(step))
	r.CB("forget", "--idle", "1ns").Exits(0).Says(1, "k: forgotten")
	rig.Equal(t, "it counts as running", strings.Contains(r.CB("status", "--json").Exits(0).Printed.String(), `"running":1`), true)

	endOrphan(r)
	r.CB("run", "-n", "k", "--lock", "shared", "true").Exits(0).Says(0)
	r.Job("--no-overlap", "true").Exits(0)
	rig.Equal(t, "lost runs", strings.Count(pastInWords(r, "j"), "/lost"), 1)
}

func TestAnOrphanLosesItsLockToAReset(t *testing.T) {
	r := rig.New(t)
	step := orphan(r, "--no-overlap")
	r.CB("reset", "j").Exits(0)
	r.Job("--no-overlap", "true").Exits(0)
	rig.Equal(t, "the step is alive", alive(step), true)
}

func TestAnOrphanLosesItsLockAtItsTimeout(t *testing.T) {
	r := rig.New(t)
	r.Write("deaf", `trap '' TERM; kill -KILL $PPID; echo $$ >step; exec >/dev/null 2>&1; `+idlesWhile("step"))
	began := time.Now()
	r.Job("--no-overlap --timeout 2s --kill-after 1h", ". ./deaf").Exits(137)
	r.Job("--no-overlap --wait 1m", "true").Exits(0)
	rig.Equal(t, "the lock lasted until the timeout", time.Since(began) >= 2*time.Second, true)
	rig.Equal(t, "the step is alive", alive(r.PID("step")), true)
}

func TestAnOrphanKeepsNoTrialSlotAndIsStillRecorded(t *testing.T) {
	r := rig.New(t)
	r.HalfOpen()
	orphan(r, "")
	r.Job("--cooldown 1ns", "exit 1").Exits(1)
	rig.Equal(t, "runs", r.PsStates(), "orphaned")
	endOrphan(r)
	r.Job("--force", "true").Exits(0)
	rig.Equal(t, "lost runs", strings.Count(pastInWords(r, "j"), "/lost"), 1)
}

func TestAnOrphanKeepsItsLockWhenTheKernelFreesThatFirst(t *testing.T) {
	r := rig.New(t)
	_, finish := r.Going("gate", "--no-overlap", 0)
	must(t, os.Remove(r.Path("state.db.lock"))) // the lock is free and the registration is not, as while cb dies
	r.Job("--no-overlap", "echo ran").Exits(rig.Skipped).Prints("")
	finish()
}

func TestADaemonThatLeftTheGroupKeepsNoLock(t *testing.T) {
	r := rig.New(t)
	r.Needs("setsid")
	p := r.Job("--no-overlap", "setsid "+stepScript)
	daemon := r.PID("step")
	must(t, p.Process.Kill())
	p.Exits(137)
	untilPS(r, "lost")
	r.Job("--no-overlap", "true").Exits(0)
	rig.Equal(t, "the daemon is alive", alive(daemon), true)
}

func TestTheScriptThatCalledCBIsNoStepOfTheJob(t *testing.T) {
	r := rig.New(t)
	r.Sh(`cb run -n j --no-overlap -- sh -c 'kill -KILL $PPID $$'; sh -c 'echo $$ >later; exec sleep 600' & wait`)
	r.PID("later")
	untilPS(r, "lost")
	r.Job("--no-overlap", "true").Exits(0)
}

func TestTheRestOfATypedPipelineIsNoStepOfTheJob(t *testing.T) {
	r := rig.New(t)
	r.Write("job", "kill -KILL $PPID $$")
	r.Write("reader", "cat; echo $$ >reading; "+idlesWhile("reading"))
	term := onTerminal(r, r.Needs("bash"), "--norc", "-i")
	term.press("cb run -n j --no-overlap -- sh job | sh reader\n")
	r.PID("reading")
	untilPS(r, "lost")
}

func TestTheLockCoversTheTreeOfACommandThatWasEnded(t *testing.T) {
	// The step takes its time to clean up, and notes whether the lock was free meanwhile.
	const step = `sh -c 'trap "cb run -n j --no-overlap true; echo \$? >meanwhile; exit" TERM; echo $$ >step; while :; do sleep .05; done' 2>/dev/null & `
	rig.OnEachStore(t, func(r *rig.Rig) {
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
			r.Sh("rm -f step shell meanwhile; cb reset --all").Exits(0)
			p := r.Job("--no-overlap --kill-after 1h", c.shell+"echo $$ >shell; "+step+"wait")
			target, stepID := r.PID("shell"), r.PID("step")
			if c.toCB {
				target = p.Process.Pid
			}
			must(r, syscall.Kill(target, c.sig))
			p.Exits(c.code)
			rig.Equal(r, "the step is alive", alive(stepID), false)
			rig.Equal(r, "the exit code of a call meanwhile", r.PID("meanwhile"), rig.Skipped)
		}
	})
}

func TestOnlyALockOrATimeoutMakesCBEndTheTree(t *testing.T) {
	r := rig.New(t)
	for flags, survives := range map[string]bool{"": true, "--timeout 1h": false, "--lock l": false} {
		r.Job("--threshold 9 "+flags, "("+idlesWhile("state.db")+") >/dev/null 2>&1 & echo $! >step; kill -KILL $$").Exits(137)
		rig.Equal(t, "the step survives with "+flags, alive(r.PID("step")), survives)
	}
}

func TestAnOverlapSkipNamesTheOwner(t *testing.T) {
	host, err := os.Hostname()
	must(t, err)
	rig.OnEachStore(t, func(r *rig.Rig) {
		p, finish := r.Going("gate", "--no-overlap", 0)
		r.Job("--no-overlap", "true").Exits(rig.Skipped).Says(1, host, fmt.Sprint(p.Process.Pid))
		finish()
	})
}

func TestAnOrphanKeepsItsLockWhenProcessIDsWrapAround(t *testing.T) {
	r := rig.New(t)
	r.Needs("setsid")
	// cb gets one of the highest IDs, and its job a low one, mostly within one tick of the clock.
	p := contained(r, `for name in a b c d e; do
		echo $(($(cat /proc/sys/kernel/pid_max) - 3)) >/proc/sys/kernel/ns_last_pid || exit 9
		setsid cb run -n $name --no-overlap -- sh -c 'trap "" TERM; kill -KILL $PPID; exec sleep 600'
		cb run -n $name --no-overlap echo overlapped
	done; true`)
	if p.ExitCode() == 9 {
		t.Skip("cannot choose the next process ID")
	}
	p.Exits(0).Prints("")
}
