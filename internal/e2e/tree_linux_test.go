package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// timedOut runs a script under a timeout that is long enough for it to reach
// `touch ready`, however busy the machine is.
func (r *rig) timedOut(flags, script string) (p *process) {
	for ms := 200; !r.exists("ready"); ms *= 2 {
		p = r.job(fmt.Sprintf("--threshold 99 --timeout %dms %s", ms, flags), script).exits(124)
	}
	return p
}

func (r *rig) exists(name string) bool {
	_, err := os.Stat(r.path(name))
	return err == nil
}

func TestATimeoutEndsTheWholeTree(t *testing.T) {
	r := newRig(t)
	r.timedOut("--kill-after 100ms", `
		sh -c 'trap "" TERM; echo $$ >deaf; exec sleep 600' &
		sh -c 'echo $$ >stopped; kill -STOP $$' &
		(setsid sh -c 'echo $$ >orphan; exec sleep 600' &)
		until [ -s deaf -a -s stopped -a -s orphan ]; do sleep .01; done
		touch ready; wait`).says(1, "timed out")
	for _, name := range []string{"deaf", "stopped", "orphan"} {
		equal(t, name+" is alive", alive(r.pid(name)), false)
	}
}

func TestATimeoutLeavesTimeToCleanUpAndIsAlwaysAFailure(t *testing.T) {
	r := newRig(t)
	r.timedOut("--kill-after 1h --ok-exit 124 -q", `
		(trap 'sleep .2; echo cleaned; exit' TERM; touch ready; sleep 600 & wait) &
		trap 'exit 0' TERM; wait`).prints("cleaned\n")
	equal(t, "successes", r.status().Totals.Successes, 0)
}

func TestATimeoutKeepsUpWithForks(t *testing.T) {
	r := newRig(t)
	r.timedOut("--kill-after 1h", "touch ready; while :; do sleep 600 & sleep .005; done")
}

func TestATimeoutSparesWhatTheCommandDidNotStart(t *testing.T) {
	r := newRig(t)
	r.write("gate", "")
	r.sh("(" + untilGone("gate") + ") >/dev/null 2>&1 & echo $! >sibling; exec cb run --timeout 50ms -- sleep 600").exits(124)
	equal(t, "the sibling is alive", alive(r.pid("sibling")), true)
}

func TestATimeoutOnATerminalSparesThePipeline(t *testing.T) {
	term := newRig(t).terminal("sh", "-c", `{ cb run --timeout 50ms -- sh -c 'sleep 600 & wait'; echo "code $?"; } | cat`)
	term.expect("code 124")
}

func TestTheCommandGetsTermIfCBIsKilled(t *testing.T) {
	r := newRig(t)
	p, _ := r.going("gate", "", 0)
	must(t, p.Process.Kill())
	until(t, "the command has ended", func() bool { return !alive(r.pid("gate")) })
	p.exits(137)
	equal(t, "totals", r.status().Totals, totals{})
}

func TestAsInitCBExits130AfterCtrlC(t *testing.T) {
	r := newRig(t)
	p := r.command("cb", "run", "-n", "j", "sh", "-c", "echo $$ >up; exec sleep 600")
	p.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID
	if err := p.Start(); err != nil {
		t.Skip("cannot make a PID namespace:", err)
	}
	r.pid("up")
	must(t, p.Process.Signal(syscall.SIGINT))
	p.exits(130)
}

func TestAHookIsEndedAfter30Seconds(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 30 s")
	}
	r := newRig(t)
	r.job("--threshold 1", "exit 3", "--on-open", "sleep 600 & echo $! >hook; wait").exits(3).says(2, "hook failed: it was ended after 30s")
	equal(t, "the hook is alive", alive(r.pid("hook")), false)
}
