package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed/rig"
)

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// timedOut runs a script under a timeout that is long enough for it to reach
// `touch ready`, however busy the machine is.
func timedOut(r *rig.Rig, flags, script string) (p *rig.Process) {
	for ms := 200; !r.Exists("ready"); ms *= 2 {
		p = r.Job(fmt.Sprintf("--threshold 99 --timeout %dms %s", ms, flags), script).Exits(124)
	}
	return p
}

func TestATimeoutEndsTheWholeTree(t *testing.T) {
	r := rig.New(t)
	timedOut(r, "--kill-after 100ms", `
		sh -c 'trap "" TERM; echo $$ >deaf; exec sleep 600' &
		sh -c 'echo $$ >stopped; kill -STOP $$' &
		(setsid sh -c 'echo $$ >orphan; exec sleep 600' &)
		until [ -s deaf -a -s stopped -a -s orphan ]; do sleep .01; done
		touch ready; wait`).Says(1, "timed out")
	for _, name := range []string{"deaf", "stopped", "orphan"} {
		rig.Equal(t, name+" is alive", alive(r.PID(name)), false)
	}
}

func TestATimeoutLeavesTimeToCleanUpAndIsAlwaysAFailure(t *testing.T) {
	r := rig.New(t)
	timedOut(r, "--kill-after 1h --ok-exit 124 -q", `
		(trap 'sleep .2; echo cleaned; exit' TERM; touch ready; sleep 600 & wait) &
		trap 'exit 0' TERM; wait`).Prints("cleaned\n")
	rig.Equal(t, "successes", r.Status().Totals.Successes, 0)
}

func TestATimeoutKeepsUpWithForks(t *testing.T) {
	r := rig.New(t)
	timedOut(r, "--kill-after 1h", "touch ready; while :; do sleep 600 & sleep .005; done")
}

func TestATimeoutSparesWhatTheCommandDidNotStart(t *testing.T) {
	r := rig.New(t)
	r.Write("gate", "")
	r.Sh("(" + rig.UntilGone("gate") + ") >/dev/null 2>&1 & echo $! >sibling; exec cb run --timeout 50ms -- sleep 600").Exits(124)
	rig.Equal(t, "the sibling is alive", alive(r.PID("sibling")), true)
}

func TestATimeoutOnATerminalSparesThePipeline(t *testing.T) {
	term := onTerminal(rig.New(t), "sh", "-c", `{ cb run --timeout 50ms -- sh -c 'sleep 600 & wait'; echo "code $?"; } | cat`)
	term.expect("code 124")
}

func TestTheCommandGetsTermIfCBIsKilled(t *testing.T) {
	r := rig.New(t)
	p, _ := r.Going("gate", "", 0)
	must(t, p.Process.Kill())
	until(t, "the command has ended", func() bool { return !alive(r.PID("gate")) })
	p.Exits(137)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{})
}

func TestAsInitCBExits130AfterCtrlC(t *testing.T) {
	r := rig.New(t)
	p := r.Command("cb", "run", "-n", "j", "sh", "-c", "echo $$ >up; exec sleep 600")
	p.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID
	if err := p.Start(); err != nil {
		t.Skip("cannot make a PID namespace:", err)
	}
	r.PID("up")
	must(t, p.Process.Signal(syscall.SIGINT))
	p.Exits(130)
}

func TestAHookIsEndedAfter30Seconds(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 30 s")
	}
	r := rig.New(t)
	r.Job("--threshold 1", "exit 3", "--on-open", "sleep 600 & echo $! >hook; wait").Exits(3).Says(2, "hook failed: it was ended after 30s")
	rig.Equal(t, "the hook is alive", alive(r.PID("hook")), false)
}
