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

	"cb/internal/test/testbed/rig"
)

// pipedJob starts a script under the circuit j, with both streams on a pipe that the test reads.
func pipedJob(r *rig.Rig, flags, script string, more ...string) (p *rig.Process, reader *os.File) {
	reader, writer, err := os.Pipe()
	must(r, err)
	defer writer.Close()
	r.Cleanup(func() { reader.Close() })
	p = r.Command(append(append(strings.Fields("cb run -n j "+flags), more...), "sh", "-c", script)...)
	p.Stdout, p.Stderr = writer, writer
	return p.Begin(), reader
}

func TestALoggerThatEndsAfterAFailureLosesNothing(t *testing.T) {
	r := rig.New(t)
	r.Write("job", `exec > >(while read line; do sleep .1; echo "at $line"; done) 2>&1; seq 3; echo error >&2; exit 3`)
	r.Job("-q --no-overlap", r.Needs("bash")+" job").Exits(3).Prints("at 1\nat 2\nat 3\nat error\n").Says(0)
}

func TestASilentBackgroundChildDoesNotKeepCBAfterAFailure(t *testing.T) {
	r := rig.New(t)
	r.Job("-q", "("+idlesWhile("state.db")+") & echo $! >child; echo out; exit 3").Exits(3).Prints("out\n").Says(0)
	rig.Equal(t, "the child is alive", alive(r.PID("child")), true)
}

func TestCBSaysSoIfItStopsReadingWhileOutputComes(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 10 s")
	}
	rig.New(t).Job("-q", "while [ -e state.db ]; do echo more; sleep .1; done & exit 3").Exits(3).Says(1, "cut short")
}

func TestOutputToOneFileKeepsItsOrder(t *testing.T) {
	r := rig.New(t)
	// Each line is written once cb has put the one before it into the file that holds output.
	r.Write("job", `say() { echo $1; until grep -qs $1 $(find /proc/$PPID/fd -lname "$PWD/tmp/*" 2>/dev/null) /dev/null; do sleep .01; done; }
		yes '' | head -c 1048576; say one; say two >&2; say three; exit 3`)
	r.Sh("mkdir tmp; TMPDIR=$PWD/tmp cb run -q -- sh job 2>&1").Exits(3).Prints(strings.Repeat("\n", 1<<20) + "one\ntwo\nthree\n")
}

func TestAFailureThatIsShownIsNeverSilent(t *testing.T) {
	r := rig.New(t)
	r.Job("-q --threshold 9", "exit 3").Exits(3).Says(1, "exit code 3")
	r.Job("-q --threshold 9", "printf half >&2; kill -KILL $$").Exits(137).Says(2, "half\ncb: ", "KILL")
	r.Job("-q --threshold 9", "echo why >&2; exit 3").Exits(3).Says(1, "why")
}

func TestAHookGoesOnWhenTheReaderHasGone(t *testing.T) {
	r := rig.New(t)
	p, reader := pipedJob(r, "--threshold 1", "echo $$ >gate; "+rig.UntilGone("gate")+"; exit 3", "--on-open", "seq 50000 && echo >&2 && echo 1 >hooked")
	r.PID("gate")
	reader.Close()
	must(t, os.Remove(r.Path("gate")))
	p.Exits(3)
	rig.Equal(t, "the hook came to its end", r.Read("hooked"), "1\n")
}

func TestAStalledReaderKeepsNeitherResultNorLockNorCB(t *testing.T) {
	r := rig.New(t)
	for i, c := range []struct{ flags, script string }{
		{"-q", "seq 200000; exit 3"},
		{"-q --timeout 200ms", "exec yes"},
		{"--keep-output all --timeout 200ms", "exec yes"},
	} {
		runner := r
		if i == 1 {
			runner = r.With("TMPDIR=/no/such/folder") // so that held output passes through
		}
		p, _ := pipedJob(runner, "--no-overlap --threshold 9 "+c.flags, c.script)
		until(t, "the run is recorded", func() bool { all := r.Circuits(); return len(all) == 1 && all[0].Totals.Failures == i+1 })
		r.Job("--no-overlap --wait 1m", "true").Exits(0)
		until(t, "TERM has ended cb", func() bool { return p.Process.Signal(syscall.SIGTERM) == nil && !alive(p.Process.Pid) })
		p.ExitCode()
	}
}

func TestOneTermEndsARunWhoseReaderIsStalled(t *testing.T) {
	r := rig.New(t)
	p, _ := pipedJob(r, "--keep-output all", "head -c 100000 /dev/zero; echo $$ >up; exec yes")
	r.PID("up")
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.Exits(143)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Failures: 1})
}

func TestKeptOutputPassesThroughWhole(t *testing.T) {
	r := rig.New(t)
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	r.Write("out", string(noise[:2<<20]))
	r.Write("err", string(noise[2<<20:]))
	p := r.Job("--keep-output all", "cat out & cat err >&2; wait").Exits(0).Prints(r.Read("out"))
	rig.Equal(t, "stderr", p.Said.String(), r.Read("err"))
}

func TestKeptOutputPassesThroughAtOnceAndAfterCB(t *testing.T) {
	r := rig.New(t)
	r.Write("first", "")
	r.Write("second", "")
	p, reader := pipedJob(r, "--keep-output all", "printf prompt:; "+rig.UntilGone("first")+"; ("+rig.UntilGone("second")+"; echo late) &")
	lines := bufio.NewReader(reader)
	prompt, err := lines.ReadString(':')
	must(t, err)
	rig.Equal(t, "what comes while the job runs", prompt, "prompt:")
	must(t, os.Remove(r.Path("first")))
	p.Exits(0)
	must(t, os.Remove(r.Path("second")))
	rest, err := io.ReadAll(lines)
	must(t, err)
	rig.Equal(t, "what a background child writes", string(rest), "late\n")
}

func TestKeptOutputTakesConstantMemory(t *testing.T) {
	if rig.Racing() {
		t.Skip("the race detector takes memory")
	}
	r := rig.New(t)
	r.Sh(`cb run --keep-output all -- sh -c 'head -c 268435456 /dev/zero; grep VmHWM /proc/$PPID/status >peak' | wc -c`).Exits(0).Prints("268435456\n")
	if kib, err := strconv.Atoi(strings.Fields(r.Read("peak"))[1]); err != nil || kib > 32<<10 {
		t.Errorf("cb's peak was %q", r.Read("peak"))
	}
}

func TestTheCommandGetsSigpipeWhenTheReaderOfKeptOutputLeaves(t *testing.T) {
	r := rig.New(t)
	r.Sh("{ cb run --keep-output all yes; echo $? >code; } | head -n 1").Exits(0).Prints("y\n").Says(0)
	rig.Equal(t, "the exit code", r.PID("code"), 141)

	// A job that is silent meanwhile gets it at its very next write.
	p, reader := pipedJob(r, "--keep-output all", "echo $$ >gate; "+rig.UntilGone("gate")+"; echo more; touch went-on")
	pipe, err := os.Readlink("/proc/" + strconv.Itoa(r.PID("gate")) + "/fd/1")
	must(t, err)
	reader.Close()
	until(t, "cb has closed the job's pipe", func() bool {
		return !strings.Contains(r.Sh("ls -l /proc/"+strconv.Itoa(p.Process.Pid)+"/fd; true").Exits(0).Printed.String(), pipe)
	})
	must(t, os.Remove(r.Path("gate")))
	p.Exits(141)
	rig.Equal(t, "the job went on", r.Exists("went-on"), false)
}

func TestOutputSurvivesAStreamThatIsMadeNonBlocking(t *testing.T) {
	r := rig.New(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	r.Write("gate", "")
	p := r.Command("cb", "run", "--keep-output=all", "sh", "-c", "echo; "+rig.UntilGone("gate")+"; head -c 4000000 /dev/zero")
	p.Stdout = writer
	p.Begin()
	_, err = reader.Read(make([]byte, 1))
	must(t, err)
	must(t, syscall.SetNonblock(int(writer.Fd()), true))
	writer.Close()
	must(t, os.Remove(r.Path("gate")))
	n, err := io.Copy(io.Discard, reader)
	must(t, err)
	rig.Equal(t, "bytes", n, 4000000)
	p.Exits(0).Says(0)
}
