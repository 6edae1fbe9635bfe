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

// contained starts a script as the first process of a new PID namespace, with its own /proc.
func contained(r *rig.Rig, script string) *rig.Process {
	unshare := []string{r.Needs("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc"}
	if r.Command(append(unshare, "true")...).Begin().ExitCode() != 0 {
		r.Skip("cannot make a PID namespace")
	}
	return r.Command(append(unshare, "sh", "-c", script)...).Begin()
}

func TestARunInAnotherPIDNamespaceIsAliveUntilItDies(t *testing.T) {
	r := rig.New(t)
	container := contained(r, `exec cb run -n j --no-overlap -- sh -c 'echo $$ >up; exec sleep 600'`)
	r.PID("up")
	rig.Equal(t, "runs", r.PsStates(), "running")
	r.Job("--no-overlap", "true").Exits(rig.Skipped)
	contained(r, "cb run -n j --no-overlap true").Exits(rig.Skipped)

	crash(container)
	untilPS(r, "lost")
	// The next container has processes with the same IDs, and often the same namespace number.
	contained(r, "sleep 600 & sleep 600 & cb run -n j --no-overlap true").Exits(0)
	rig.Equal(t, "lost runs", strings.Count(pastInWords(r, "j"), "/lost"), 1)
}

func TestAsInitCBExits143OnTermWhileItWaitsForTheStore(t *testing.T) {
	r := rig.New(t)
	lockTheStore(r)
	p := r.Command("cb", "run", "--store-timeout=1h", "echo", "ran")
	p.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID
	if err := p.Start(); err != nil {
		t.Skip("cannot make a PID namespace:", err)
	}
	untilWaitingForTheStore(r, p)
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.Exits(143).Prints("")
}

func TestATimeoutDoesNotClaimToHaveEndedWhatProcHides(t *testing.T) {
	r := rig.New(t)
	r.Stranger()
	must(t, os.Chmod(r.Dir, 0o777))
	// A program that may be run but not read makes a process that hidepid hides from its own user.
	r.Sh("cp " + r.Needs("sleep") + " sleep; chmod 711 sleep").Exits(0)
	r.Write("job", `./sleep 600 >/dev/null 2>&1 & while [ -e /proc/$!/stat ]; do sleep .01; done; echo $! >hidden; wait`)
	p := contained(r, `mount -o remount,hidepid=2 /proc || exit 9
		for limit in 1 4 16; do
			`+r.Needs("setpriv")+` --reuid 65534 --regid 65534 --clear-groups cb run --timeout ${limit}s --kill-after 100ms -- sh job 2>said
			[ -s hidden ] && break
		done
		kill -0 $(cat hidden)`)
	code := p.ExitCode()
	if code == 9 {
		t.Skip("cannot mount /proc with hidepid")
	}
	r.PID("hidden")
	rig.Equal(t, "cb admits that a process is left", strings.Contains(r.Read("said"), "could not end"), code == 0)
}

func TestAJobThatUsesUpTheProcessLimitIsEndedAndRecorded(t *testing.T) {
	if rig.Racing() {
		t.Skip("the race detector makes threads of its own")
	}
	r := rig.New(t).Stranger()
	r.User.Uid = uint32(200000 + os.Getpid()) // the limit counts all of a user's processes
	must(t, os.Chmod(r.Dir, 0o777))
	// The subshell ends at the first fork that fails, and its place is taken too.
	r.Write("job", `seq 20000; (for i in $(seq 40); do sleep 600 & echo $! >>steps; done) 2>/dev/null
		sleep 600 & echo $! >>steps; echo $$ >full; wait`)
	for i, flags := range []string{"", "-q", "--keep-output all"} {
		r.Sh("rm -f full steps").Exits(0)
		p := r.Sh("exec " + r.Needs("prlimit") + " --nproc=32 cb run -n j --threshold 9 --no-overlap " + flags + " -- sh job")
		r.PID("full")
		must(t, p.Process.Signal(syscall.SIGTERM))
		p.Exits(143)
		steps := strings.Fields(r.Read("steps"))
		rig.Equal(t, "the limit was reached", len(steps) < 40, true)
		for _, step := range steps {
			_, err := os.Stat("/proc/" + step)
			rig.Equal(t, "a step is gone", os.IsNotExist(err), true)
		}
		rig.Equal(t, "failures", r.Status().Totals.Failures, i+1)
	}
}

func TestRootDoesNotFollowAnotherUsersXDGFolders(t *testing.T) {
	r := rig.New(t)
	r.Stranger()
	r.Write("theirs/config/cb/config.toml", "[defaults]\nthreshold = 1\non-open = 'touch obeyed'\n")
	r.Sh("chown -R 65534 theirs").Exits(0)
	r.With("CB_STORE=", "XDG_CONFIG_HOME="+r.Path("theirs/config"), "XDG_STATE_HOME="+r.Path("theirs/state/new")).Job("", "exit 3").Exits(3).Says(0)
	rig.Equal(t, "their hook ran", r.Exists("obeyed"), false)
	rig.Equal(t, "root made a folder of theirs", r.Exists("theirs/state"), false)
	rig.Equal(t, "root has its own state", r.Exists(".local/state/cb/state.db"), true)
}

func TestACommandThatChangesUserCanOpenItsStreams(t *testing.T) {
	r := rig.New(t)
	r.Stranger()
	script := r.Needs("setpriv") + ` --reuid 65534 --regid 65534 --clear-groups sh -c 'echo out >/dev/stdout; echo err >/dev/stderr; exit 3'`
	for _, flags := range []string{"-q", "--keep-output all"} {
		r.Job(flags, script).Exits(3).Prints("out\n").Says(1, "err\n")
	}
}

func TestHeldOutputTakesAtMostHalfOfTheFreeSpace(t *testing.T) {
	r := rig.New(t)
	p := contained(r, `mkdir disk; mount -t tmpfs -o size=2m none disk || exit 9
		TMPDIR=disk cb run -q -- sh -c 'seq 400000 && head -c 1000000 /dev/zero >disk/room || echo no room'`)
	if p.ExitCode() == 9 {
		t.Skip("cannot mount a disk")
	}
	p.Exits(0).Prints(r.Sh("seq 400000").Exits(0).Printed.String()).Says(1, "half of the free space")
}

func TestMoreSignalsReachTheCommand(t *testing.T) {
	r := rig.New(t)
	for _, sig := range []syscall.Signal{syscall.SIGALRM, syscall.SIGABRT, syscall.SIGWINCH, syscall.SIGPWR} {
		gate := fmt.Sprint("up", int(sig))
		p := r.Job("--threshold 9", fmt.Sprintf("trap 'exit 7' %d; echo $$ >%s; %s", sig, gate, rig.UntilGone(gate)))
		r.PID(gate)
		must(t, p.Process.Signal(sig))
		p.Exits(7).Says(0)
	}
}

func TestCtrlCDuringAHookStopsALoop(t *testing.T) {
	r := rig.New(t)
	term := onTerminal(r, r.Needs("bash"), "-c", `for i in 1 2; do cb run -n j --threshold 1 --on-open 'echo hooked; exec sleep 600' false; touch went-on; done`)
	term.expect("hooked")
	term.press("\x03")
	term.Exits(130)
	rig.Equal(t, "the loop went on", r.Exists("went-on"), false)
}

func TestAFolderCannotBeExecuted(t *testing.T) {
	rig.New(t).CB("run", ".").Exits(126).Says(1, "is a directory")
}

func TestTheResultOfARunThatWasTakenForLostIsLate(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 15 s")
	}
	r := rig.New(t)
	server := r.Redis()
	contained(r, "true").Exits(0)
	p := lasting(r, "j", "gate", "")
	untilPastFirstSecond(r)
	must(t, p.Process.Signal(syscall.SIGSTOP))
	until(t, "the server has missed its signs of life", func() bool {
		time.Sleep(100 * time.Millisecond)
		return !r.StoredRuns()[0].InProgress()
	})
	// From another namespace, as from another host, a cb that is stopped looks dead.
	contained(r, "cb run -n j --threshold 1 --cooldown 1h true").Exits(rig.Skipped).Says(3, "was lost")

	must(t, os.Remove(r.Path("gate")))
	must(t, p.Process.Signal(syscall.SIGCONT))
	p.Exits(0)
	rig.Equal(t, "the state", r.Status().State, "open")
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 1, Failures: 1, Skips: 1, Opens: 1})
	rig.Equal(t, "keys of runs", fmt.Sprint(server.Do("KEYS", "*run*")), "[]")
}
