package e2e

import (
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

func TestHeldOutputComesBackByteForByte(t *testing.T) {
	r := rig.New(t)
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	out, errs := string(noise[:2<<20]), string(noise[2<<20:])+strings.Repeat("é", 600)+"!"
	r.Write("out", out)
	r.Write("err", errs)
	p := r.Job("-q", "cat out & cat err >&2; wait; exit 3").Exits(3).Prints(out)
	rig.Equal(t, "stderr", p.Said.String(), errs)
	rig.Equal(t, "last_error", r.Status().LastError, strings.Repeat("é", 511)+"!")
}

func TestHeldOutputTakesConstantMemory(t *testing.T) {
	if rig.Racing() {
		t.Skip("the race detector takes memory")
	}
	r := rig.New(t)
	r.Sh(`cb run -q -- sh -c 'head -c 1073741824 /dev/zero; grep VmHWM /proc/$PPID/status >peak; exit 3' | wc -c`).Exits(0).Prints("1073741824\n")
	if kib, err := strconv.Atoi(strings.Fields(r.Read("peak"))[1]); err != nil || kib > 20<<10 {
		t.Errorf("cb's peak was %q", r.Read("peak"))
	}
}

func TestOutputPassesThroughIfItCannotBeHeld(t *testing.T) {
	r := rig.New(t)
	want, nowhere := r.Sh("seq 400000").Exits(0).Printed.String(), r.With("TMPDIR=/no/such/folder")
	nowhere.Job("-q", "head -c 1048576 /dev/zero").Exits(0).Prints("").Says(0) // so much fits in memory
	nowhere.Job("-q", "seq 400000; echo err >&2").Exits(0).Prints(want).Says(2, "passes through", "err\n")

	// Here the room runs out half way.
	r.Sh("ulimit -f 500; cb run -q -- seq 400000").Exits(0).Prints(want).Says(1, "file too large")
}

func TestHeldOutputLeavesNothingOnDisk(t *testing.T) {
	r := rig.New(t)
	must(t, os.Mkdir(r.Path("tmp"), 0o700))
	p := r.With("TMPDIR="+r.Path("tmp")).Job("-q", "seq 100000; echo $$ >up; "+rig.UntilGone("up"))
	r.PID("up")
	must(t, p.Process.Kill())
	p.Exits(137)
	left, err := os.ReadDir(r.Path("tmp"))
	must(t, err)
	rig.Equal(t, "files left", len(left), 0)
}

func TestABackgroundWriterThatNeverStopsDoesNotKeepCB(t *testing.T) {
	r := rig.New(t)
	r.Job("-q", "(while [ -e state.db ]; do echo more; done) & echo $! >writer").Exits(0)
	rig.Equal(t, "the writer is alive", alive(r.PID("writer")), true)
}

func TestTheReaderLeftBehindKeepsNoInheritedLock(t *testing.T) {
	r := rig.New(t)
	r.Needs("flock")
	r.Write("gate", "")
	r.Bash("exec 200>lock; flock 200; cb run -q -- bash -c 'exec 200>&-; " + rig.UntilGone("gate") + " &'").Exits(0)
	r.Sh("flock -n lock true").Exits(0)
}
