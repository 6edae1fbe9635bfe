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

func TestTheStreamsPassThrough(t *testing.T) {
	p := rig.New(t).Command("cb", "run", "sh", "-c", "cat; echo err >&2; exit 42")
	p.Stdin = strings.NewReader("in\x00put")
	p.Begin().Exits(42).Prints("in\x00put").Says(1, "err")
}

func TestTheCommandInheritsExactlyWhatCBDid(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		const probe = `env | grep -v ^_= | sort; pwd; umask; ulimit -n; ls /dev/fd/; grep -E '^Sig(Blk|Ign)' /proc/self/status; true`
		r.Write("probe", probe)
		// Each gap among the inherited descriptors is a place for one of cb's own.
		for _, extra := range []string{"", "3<probe 4<probe", "4<probe 9<probe 11<probe", "12<probe 13<probe 14<probe 15<probe 16<probe"} {
			const setUp = "umask 027; ulimit -Sn 300; "
			bare := r.Bash(setUp + "sh probe " + extra + "; true").Exits(0).Printed.String()
			r.Bash(setUp + "cb run -n j --no-overlap --timeout 1h -- sh probe " + extra + "; true").Exits(0).Prints(bare)
			r.Bash(setUp + "cb run -n j --no-overlap -q --trip-exit 0 -- sh probe " + extra + "; cb reset j").Exits(0).Prints(bare)
		}
	})
}

func TestSignalsAreForwardedAndWaitedFor(t *testing.T) {
	r := rig.New(t)
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		gate := fmt.Sprint("up", int(sig))
		p := r.Job("--threshold 9", fmt.Sprintf("trap 'sleep .05; echo done; exit 7' %d; echo $$ >%s; %s", sig, gate, rig.UntilGone(gate)))
		r.PID(gate)
		must(t, p.Process.Signal(sig))
		p.Exits(7).Prints("done\n")
	}
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Failures: 5, Ignored: 1})
}

func TestASignalAtTheVeryStartIsForwarded(t *testing.T) {
	r := rig.New(t)
	for range 20 {
		r.Job("", "trap 'exit 0' TERM; kill -TERM $PPID; "+rig.UntilGone(".")).Exits(0)
	}
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	rig.New(t).Sh(`trap '' HUP INT; cb run -- sh -c 'kill -HUP $PPID $$; kill -INT $PPID $$; sleep .05; echo alive'`).Exits(0).Prints("alive\n")
}

func TestACommandThatKillsItselfWithIntHasFailed(t *testing.T) {
	r := rig.New(t)
	p := r.Job("", "kill -INT $$").Exits(130)
	rig.Equal(t, "cb exited by itself", p.ProcessState.Exited(), true)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Failures: 1})
}

func TestTermEndsCBWhileItWaitsForTheStore(t *testing.T) {
	r := rig.New(t)
	lockTheStore(r)
	p := r.Job("--store-timeout 1h", "echo ran")
	untilWaitingForTheStore(r, p)
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.Exits(143).Prints("")
}

func TestASignalAfterTheCommandLosesNoResult(t *testing.T) {
	r := rig.New(t)
	for sig, code := range map[syscall.Signal]int{syscall.SIGTERM: 0, syscall.SIGINT: 130} {
		p, _ := r.Going("gate", "--store-timeout 1h", 0)
		unlock := lockTheStore(r)
		must(t, os.Remove(r.Path("gate")))
		untilWaitingForTheStore(r, p)
		must(t, p.Process.Signal(sig))
		time.Sleep(100 * time.Millisecond) // in which a cb that is going to die of it would
		unlock()
		p.Exits(code)
	}
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 2})
}

func TestAStalledReaderDoesNotHoldUpTheHook(t *testing.T) {
	r := rig.New(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	p := r.Command("cb", "run", "-q", "--threshold=1", "--on-open=echo 1 >alerted", "sh", "-c", "seq 200000; exit 3")
	p.Stdout = writer
	p.Begin()
	writer.Close()
	r.PID("alerted")
	_, err = reader.Read(make([]byte, 1))
	must(t, err)
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.Exits(143)
}

func TestAClosedPipeLosesNeitherResultNorExitCode(t *testing.T) {
	r := rig.New(t)
	for _, want := range []int{3, rig.Skipped} {
		reader, writer, err := os.Pipe()
		must(t, err)
		reader.Close()
		p := r.Command("cb", "run", "-n", "j", "--threshold=1", "--remind=1ns", "-q", "sh", "-c", "seq 50000; exit 3")
		p.Stdout, p.Stderr = writer, writer
		p.Begin().Exits(want)
		writer.Close()
	}
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Failures: 1, Skips: 1, Opens: 1})
}

func TestTheStoreIsFreeWhileTheCommandRuns(t *testing.T) {
	rig.New(t).Job("--no-overlap", "cb run --require-store -n inner -- echo ran").Exits(0).Prints("ran\n")
}

func TestABackgroundChildIsLeftAlone(t *testing.T) {
	r := rig.New(t)
	for i, flags := range []string{"--no-overlap --timeout 1h -q", "--no-overlap --timeout 1h"} {
		gate, quiet := fmt.Sprint("gate", i), ""
		if !strings.Contains(flags, "-q") {
			quiet = ">/dev/null 2>&1" // or the test itself would wait for the pipe
		}
		r.Write(gate, "")
		r.Job(flags, fmt.Sprintf("(%s; seq 50000 && seq 9 >&2 && echo 1 >%s.done) %s &", rig.UntilGone(gate), gate, quiet)).Exits(0)
		r.Job("--no-overlap", "true").Exits(0)
		must(t, os.Remove(r.Path(gate)))
		r.PID(gate + ".done")
	}
}

func lockTheStore(r *rig.Rig) (unlock func()) {
	file, err := os.OpenFile(r.Path("state.db"), os.O_RDWR|os.O_CREATE, 0o600)
	must(r, err)
	must(r, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	r.Cleanup(func() { file.Close() })
	return func() { must(r, syscall.Flock(int(file.Fd()), syscall.LOCK_UN)) }
}

func untilWaitingForTheStore(r *rig.Rig, p *rig.Process) {
	if _, err := os.Stat("/proc/locks"); err != nil {
		r.Skip("cannot see who waits for a lock")
	}
	until(r, "cb waits for the lock", func() bool {
		locks, _ := os.ReadFile("/proc/locks")
		return strings.Contains(string(locks), fmt.Sprintf("-> FLOCK  ADVISORY  WRITE %d ", p.Process.Pid))
	})
}
