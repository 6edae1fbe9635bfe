package e2e

import (
	"bufio"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// pipedJob starts a script under the circuit j, with both streams on a pipe that the test reads.
func (r *rig) pipedJob(flags, script string, more ...string) (p *process, reader *os.File) {
	reader, writer, err := os.Pipe()
	must(r, err)
	defer writer.Close()
	r.Cleanup(func() { reader.Close() })
	p = r.command(append(append(strings.Fields("cb run -n j "+flags), more...), "sh", "-c", script)...)
	p.Stdout, p.Stderr = writer, writer
	return p.begin(), reader
}

func TestALoggerThatEndsAfterAFailureLosesNothing(t *testing.T) {
	r := newRig(t)
	r.write("job", `exec > >(while read line; do sleep .1; echo "at $line"; done) 2>&1; seq 3; echo error >&2; exit 3`)
	r.job("-q --no-overlap", r.needs("bash")+" job").exits(3).prints("at 1\nat 2\nat 3\nat error\n").says(0)
}

func TestASilentBackgroundChildDoesNotKeepCBAfterAFailure(t *testing.T) {
	r := newRig(t)
	r.job("-q", "("+idlesWhile("state.db")+") & echo $! >child; echo out; exit 3").exits(3).prints("out\n").says(0)
	equal(t, "the child is alive", alive(r.pid("child")), true)
}

func TestCBSaysSoIfItStopsReadingWhileOutputComes(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 10 s")
	}
	newRig(t).job("-q", "while [ -e state.db ]; do echo more; sleep .1; done & exit 3").exits(3).says(1, "cut short")
}

func TestOutputToOneFileKeepsItsOrder(t *testing.T) {
	r := newRig(t)
	// Each line is written once cb has put the one before it into the file that holds output.
	r.write("job", `say() { echo $1; until grep -qs $1 $(find /proc/$PPID/fd -lname "$PWD/tmp/*" 2>/dev/null) /dev/null; do sleep .01; done; }
		say one; say two >&2; say three; exit 3`)
	r.sh("mkdir tmp; TMPDIR=$PWD/tmp cb run -q -- sh job 2>&1").exits(3).prints("one\ntwo\nthree\n")
}

func TestAFailureThatIsShownIsNeverSilent(t *testing.T) {
	r := newRig(t)
	r.job("-q --threshold 9", "exit 3").exits(3).says(1, "exit code 3")
	r.job("-q --threshold 9", "printf half >&2; kill -KILL $$").exits(137).says(2, "half\ncb: ", "KILL")
	r.job("-q --threshold 9", "echo why >&2; exit 3").exits(3).says(1, "why")
}

func TestAHookGoesOnWhenTheReaderHasGone(t *testing.T) {
	r := newRig(t)
	p, reader := r.pipedJob("--threshold 1", "echo $$ >gate; "+untilGone("gate")+"; exit 3", "--on-open", "seq 50000 && echo >&2 && echo 1 >hooked")
	r.pid("gate")
	reader.Close()
	must(t, os.Remove(r.path("gate")))
	p.exits(3)
	equal(t, "the hook came to its end", r.read("hooked"), "1\n")
}

func TestAStalledReaderKeepsNeitherResultNorLockNorCB(t *testing.T) {
	r := newRig(t)
	for i, c := range []struct{ flags, script string }{
		{"-q", "seq 200000; exit 3"},
		{"-q --timeout 200ms", "exec yes"},
		{"--keep-output all --timeout 200ms", "exec yes"},
	} {
		runner := r
		if i == 1 {
			runner = r.with("TMPDIR=/no/such/folder") // so that held output passes through
		}
		p, _ := runner.pipedJob("--no-overlap --threshold 9 "+c.flags, c.script)
		until(t, "the run is recorded", func() bool { all := r.circuits(); return len(all) == 1 && all[0].Totals.Failures == i+1 })
		r.job("--no-overlap --wait 1m", "true").exits(0)
		until(t, "TERM has ended cb", func() bool { return p.Process.Signal(syscall.SIGTERM) == nil && !alive(p.Process.Pid) })
		p.wait()
	}
}

func TestOneTermEndsARunWhoseReaderIsStalled(t *testing.T) {
	r := newRig(t)
	p, _ := r.pipedJob("--keep-output all", "head -c 100000 /dev/zero; echo $$ >up; exec yes")
	r.pid("up")
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(143)
	equal(t, "totals", r.status().Totals, totals{Failures: 1})
}

func TestKeptOutputPassesThroughWhole(t *testing.T) {
	r := newRig(t)
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	r.write("out", string(noise[:2<<20]))
	r.write("err", string(noise[2<<20:]))
	p := r.job("--keep-output all", "cat out & cat err >&2; wait").exits(0).prints(r.read("out"))
	equal(t, "stderr", p.stderr.String(), r.read("err"))
}

func TestKeptOutputPassesThroughAtOnceAndAfterCB(t *testing.T) {
	r := newRig(t)
	r.write("first", "")
	r.write("second", "")
	p, reader := r.pipedJob("--keep-output all", "printf prompt:; "+untilGone("first")+"; ("+untilGone("second")+"; echo late) &")
	lines := bufio.NewReader(reader)
	prompt, err := lines.ReadString(':')
	must(t, err)
	equal(t, "what comes while the job runs", prompt, "prompt:")
	must(t, os.Remove(r.path("first")))
	p.exits(0)
	must(t, os.Remove(r.path("second")))
	rest, err := io.ReadAll(lines)
	must(t, err)
	equal(t, "what a background child writes", string(rest), "late\n")
}

func TestKeptOutputTakesConstantMemory(t *testing.T) {
	if racing() {
		t.Skip("the race detector takes memory")
	}
	r := newRig(t)
	r.sh(`cb run --keep-output all -- sh -c 'head -c 268435456 /dev/zero; grep VmHWM /proc/$PPID/status >peak' | wc -c`).exits(0).prints("268435456\n")
	if kib, err := strconv.Atoi(strings.Fields(r.read("peak"))[1]); err != nil || kib > 32<<10 {
		t.Errorf("cb's peak was %q", r.read("peak"))
	}
}

func TestTheCommandGetsSigpipeWhenTheReaderOfKeptOutputLeaves(t *testing.T) {
	r := newRig(t)
	r.sh("{ cb run --keep-output all yes; echo $? >code; } | head -n 1").exits(0).prints("y\n").says(0)
	equal(t, "the exit code", r.pid("code"), 141)

	// A job that is silent meanwhile gets it at its very next write.
	p, reader := r.pipedJob("--keep-output all", "echo $$ >gate; "+untilGone("gate")+"; echo more; touch went-on")
	pipe, err := os.Readlink("/proc/" + strconv.Itoa(r.pid("gate")) + "/fd/1")
	must(t, err)
	reader.Close()
	until(t, "cb has closed the job's pipe", func() bool {
		return !strings.Contains(r.sh("ls -l /proc/"+strconv.Itoa(p.Process.Pid)+"/fd; true").exits(0).stdout.String(), pipe)
	})
	must(t, os.Remove(r.path("gate")))
	p.exits(141)
	equal(t, "the job went on", r.exists("went-on"), false)
}

func TestKeptOutputThatCannotBeWrittenIsNotLostInSilence(t *testing.T) {
	r := newRig(t)
	for range 10 { // the write can fail before the command's end, or after it
		r.sh("cb run --keep-output all echo text >/dev/full").exits(0).says(1, "some output is lost")
	}
}

func TestOutputSurvivesAStreamThatIsMadeNonBlocking(t *testing.T) {
	r := newRig(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	r.write("gate", "")
	p := r.command("cb", "run", "--keep-output=all", "sh", "-c", "echo; "+untilGone("gate")+"; head -c 4000000 /dev/zero")
	p.Stdout = writer
	p.begin()
	_, err = reader.Read(make([]byte, 1))
	must(t, err)
	must(t, syscall.SetNonblock(int(writer.Fd()), true))
	writer.Close()
	must(t, os.Remove(r.path("gate")))
	n, err := io.Copy(io.Discard, reader)
	must(t, err)
	equal(t, "bytes", n, 4000000)
	p.exits(0).says(0)
}
