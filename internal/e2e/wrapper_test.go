package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestTheStreamsPassThrough(t *testing.T) {
	p := newRig(t).command("cb", "run", "sh", "-c", "cat; echo err >&2; exit 42")
	p.Stdin = strings.NewReader("in\x00put")
	p.begin().exits(42).prints("in\x00put").says(1, "err")
}

func TestTheCommandInheritsExactlyWhatCBDid(t *testing.T) {
	onEachStore(t, func(r *rig) {
		const probe = `env | grep -v ^_= | sort; pwd; umask; ulimit -n; ls /dev/fd/; grep -E '^Sig(Blk|Ign)' /proc/self/status; true`
		r.write("probe", probe)
		// Each gap among the inherited descriptors is a place for one of cb's own.
		for _, extra := range []string{"", "3<probe 4<probe", "4<probe 9<probe 11<probe", "12<probe 13<probe 14<probe 15<probe 16<probe"} {
			const setUp = "umask 027; ulimit -Sn 300; "
			bare := r.bash(setUp + "sh probe " + extra + "; true").exits(0).stdout.String()
			r.bash(setUp + "cb run -n j --no-overlap --timeout 1h -- sh probe " + extra + "; true").exits(0).prints(bare)
			r.bash(setUp + "cb run -n j --no-overlap -q --trip-exit 0 -- sh probe " + extra + "; cb reset j").exits(0).prints(bare)
		}
	})
}

func TestSignalsAreForwardedAndWaitedFor(t *testing.T) {
	r := newRig(t)
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		gate := fmt.Sprint("up", int(sig))
		p := r.job("--threshold 9", fmt.Sprintf("trap 'sleep .05; echo done; exit 7' %d; echo $$ >%s; %s", sig, gate, untilGone(gate)))
		r.pid(gate)
		must(t, p.Process.Signal(sig))
		p.exits(7).prints("done\n")
	}
	equal(t, "totals", r.status().Totals, totals{Failures: 5, Ignored: 1})
}

func TestASignalAtTheVeryStartIsForwarded(t *testing.T) {
	r := newRig(t)
	for range 20 {
		r.job("", "trap 'exit 0' TERM; kill -TERM $PPID; "+untilGone(".")).exits(0)
	}
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	newRig(t).sh(`trap '' HUP INT; cb run -- sh -c 'kill -HUP $PPID $$; kill -INT $PPID $$; sleep .05; echo alive'`).exits(0).prints("alive\n")
}

func TestACommandThatKillsItselfWithIntHasFailed(t *testing.T) {
	r := newRig(t)
	p := r.job("", "kill -INT $$").exits(130)
	equal(t, "cb exited by itself", p.ProcessState.Exited(), true)
	equal(t, "totals", r.status().Totals, totals{Failures: 1})
}

func TestTermEndsCBWhileItWaitsForTheStore(t *testing.T) {
	r := newRig(t)
	r.lockTheStore()
	p := r.job("--store-timeout 1h", "echo ran")
	r.untilWaitingForTheStore(p)
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(143).prints("")
}

func TestASignalAfterTheCommandLosesNoResult(t *testing.T) {
	r := newRig(t)
	for sig, code := range map[syscall.Signal]int{syscall.SIGTERM: 0, syscall.SIGINT: 130} {
		p, _ := r.going("gate", "--store-timeout 1h", 0)
		unlock := r.lockTheStore()
		must(t, os.Remove(r.path("gate")))
		r.untilWaitingForTheStore(p)
		must(t, p.Process.Signal(sig))
		time.Sleep(100 * time.Millisecond) // in which a cb that is going to die of it would
		unlock()
		p.exits(code)
	}
	equal(t, "totals", r.status().Totals, totals{Successes: 2})
}

func TestAStalledReaderDoesNotHoldUpTheHook(t *testing.T) {
	r := newRig(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	p := r.command("cb", "run", "-q", "--threshold=1", "--on-open=echo 1 >alerted", "sh", "-c", "seq 200000; exit 3")
	p.Stdout = writer
	p.begin()
	writer.Close()
	r.pid("alerted")
	_, err = reader.Read(make([]byte, 1))
	must(t, err)
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(143)
}

func TestAClosedPipeLosesNeitherResultNorExitCode(t *testing.T) {
	r := newRig(t)
	for _, want := range []int{3, skipped} {
		reader, writer, err := os.Pipe()
		must(t, err)
		reader.Close()
		p := r.command("cb", "run", "-n", "j", "--threshold=1", "--remind=1ns", "-q", "sh", "-c", "seq 50000; exit 3")
		p.Stdout, p.Stderr = writer, writer
		p.begin().exits(want)
		writer.Close()
	}
	equal(t, "totals", r.status().Totals, totals{Failures: 1, Skips: 1, Opens: 1})
}

func TestTheStoreIsFreeWhileTheCommandRuns(t *testing.T) {
	newRig(t).job("--no-overlap", "cb run --require-store -n inner -- echo ran").exits(0).prints("ran\n")
}

func TestABackgroundChildIsLeftAlone(t *testing.T) {
	r := newRig(t)
	for i, flags := range []string{"--no-overlap --timeout 1h -q", "--no-overlap --timeout 1h"} {
		gate, quiet := fmt.Sprint("gate", i), ""
		if !strings.Contains(flags, "-q") {
			quiet = ">/dev/null 2>&1" // or the test itself would wait for the pipe
		}
		r.write(gate, "")
		r.job(flags, fmt.Sprintf("(%s; seq 50000 && seq 9 >&2 && echo 1 >%s.done) %s &", untilGone(gate), gate, quiet)).exits(0)
		r.job("--no-overlap", "true").exits(0)
		must(t, os.Remove(r.path(gate)))
		r.pid(gate + ".done")
	}
}

func (r *rig) lockTheStore() (unlock func()) {
	file, err := os.OpenFile(r.path("state.db"), os.O_RDWR|os.O_CREATE, 0o600)
	must(r, err)
	must(r, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	r.Cleanup(func() { file.Close() })
	return func() { must(r, syscall.Flock(int(file.Fd()), syscall.LOCK_UN)) }
}

func (r *rig) untilWaitingForTheStore(p *process) {
	if _, err := os.Stat("/proc/locks"); err != nil {
		r.Skip("cannot see who waits for a lock")
	}
	until(r, "cb waits for the lock", func() bool {
		locks, _ := os.ReadFile("/proc/locks")
		return strings.Contains(string(locks), fmt.Sprintf("-> FLOCK  ADVISORY  WRITE %d ", p.Process.Pid))
	})
}
