package e2e

import (
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestHeldOutputComesBackByteForByte(t *testing.T) {
	r := newRig(t)
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	out, errs := string(noise[:2<<20]), string(noise[2<<20:])+strings.Repeat("é", 600)+"!"
	r.write("out", out)
	r.write("err", errs)
	p := r.job("-q", "cat out & cat err >&2; wait; exit 3").exits(3).prints(out)
	equal(t, "stderr", p.stderr.String(), errs)
	equal(t, "last_error", r.status().LastError, strings.Repeat("é", 511)+"!")
}

func TestHeldOutputTakesConstantMemory(t *testing.T) {
	if racing() {
		t.Skip("the race detector takes memory")
	}
	r := newRig(t)
	r.sh(`cb run -q -- sh -c 'head -c 1073741824 /dev/zero; grep VmHWM /proc/$PPID/status >peak; exit 3' | wc -c`).exits(0).prints("1073741824\n")
	if kib, err := strconv.Atoi(strings.Fields(r.read("peak"))[1]); err != nil || kib > 20<<10 {
		t.Errorf("cb's peak was %q", r.read("peak"))
	}
}

func TestOutputPassesThroughIfItCannotBeHeld(t *testing.T) {
	r := newRig(t)
	r.with("TMPDIR=/no/such/folder").job("-q", "echo out; echo err >&2").exits(0).prints("out\n").says(2, "passes through", "err\n")

	// Here the room runs out half way.
	want := r.sh("seq 200000").exits(0).stdout.String()
	r.sh("ulimit -f 500; cb run -q -- seq 200000").exits(0).prints(want).says(1, "file too large")
}

func TestHeldOutputLeavesNothingOnDisk(t *testing.T) {
	r := newRig(t)
	must(t, os.Mkdir(r.path("tmp"), 0o700))
	p := r.with("TMPDIR="+r.path("tmp")).job("-q", "seq 100000; echo $$ >up; "+untilGone("up"))
	r.pid("up")
	must(t, p.Process.Kill())
	p.exits(137)
	left, err := os.ReadDir(r.path("tmp"))
	must(t, err)
	equal(t, "files left", len(left), 0)
}

func TestABackgroundWriterThatNeverStopsDoesNotKeepCB(t *testing.T) {
	r := newRig(t)
	r.job("-q", "(while [ -e state.db ]; do echo more; done) & echo $! >writer").exits(0)
	equal(t, "the writer is alive", alive(r.pid("writer")), true)
}

func TestTheReaderLeftBehindKeepsNoInheritedLock(t *testing.T) {
	r := newRig(t)
	r.needs("flock")
	r.write("gate", "")
	r.bash("exec 200>lock; flock 200; cb run -q -- bash -c 'exec 200>&-; " + untilGone("gate") + " &'").exits(0)
	r.sh("flock -n lock true").exits(0)
}
