package e2e

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"cb/internal/test/testbed/rig"
)

// survives checks all that is promised while the store cannot be used.
func survives(r *rig.Rig, flags, cause string) {
	r.Helper()
	r.Job(flags, "echo ran; exit 7").Exits(7).Prints("ran\n").Says(1, "cb: j: warning: running unguarded: store ", cause)
	r.Job(flags+" --show changes", "echo ran; exit 7").Exits(7).Prints("ran\n")
	r.Job(flags+" -q", "echo ran").Exits(0).Prints("").Says(1)
	r.Job(flags+" --require-store", "echo ran").Exits(125).Prints("")

	ticket := r.CB(strings.Fields("allow j "+flags)...).Exits(0).Says(1, cause).Printed.String()
	r.CB(strings.Fields("allow j --require-store " + flags)...).Exits(125).Prints("")
	r.CB(strings.Fields("record "+ticket+" 1 "+flags)...).Exits(0).Says(1, "not recorded")
	r.CB(strings.Fields("record " + ticket + " 1 --require-store " + flags)...).Exits(125)
}

func TestAForeignFileIsLeftAlone(t *testing.T) {
	r := rig.New(t)
	r.Write("notes", strings.Repeat("my notes\n", 5000))
	db, err := bolt.Open(r.Path("other.db"), 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error { _, err := tx.CreateBucket([]byte("theirs")); return err }))
	must(t, db.Close())

	for _, name := range []string{"notes", "other.db"} {
		before := r.Read(name)
		survives(r, "--store "+name, "not cb's")
		r.CB("status", "--store", name).Exits(125)
		rig.Equal(t, name, r.Read(name), before)
	}
}

func TestAPathThatIsNoFile(t *testing.T) {
	r := rig.New(t)
	r.Sh("mkdir folder; mkfifo fifo; touch plain").Exits(0)
	survives(r, "--store folder", "not a regular file")
	survives(r, "--store fifo", "not a regular file")
	survives(r, "--store /dev/null", "not a regular file")
	survives(r, "--store plain/below", "not a directory")
	r.Job("--store folder --no-overlap", "echo ran").Exits(125).Prints("").Says(1, "--no-overlap")
}

func TestAStuckLock(t *testing.T) {
	r := rig.New(t)
	lockTheStore(r)
	survives(r, "--store-timeout 20ms", "gave up after 20ms (--store-timeout)")
	r.CB("status", "--store-timeout=20ms").Exits(125)
	r.CB("__complete", "status", "").Exits(0).Prints(":4\n")

	// The no-overlap lock is apart from the state, and still does its job.
	r.Going("gate", "--no-overlap --store-timeout 20ms", 0)
	r.Job("--no-overlap --store-timeout 20ms", "echo ran").Exits(rig.Skipped).Prints("")
}

func TestAStoreThatCanOnlyBeReadStillRefuses(t *testing.T) {
	r := rig.New(t)
	r.Job("", "true").Exits(0)
	stranger := r.Stranger()
	survives(stranger, "", "permission denied")
	must(t, os.Chmod(r.Path("state.db"), 0o644))
	survives(stranger, "", "permission denied")

	r.CB("hold", "j").Exits(0)
	before := r.Read("state.db")
	for _, call := range []string{"run -n j -q true", "run -n j --no-overlap true", "allow j"} {
		stranger.CB(strings.Fields(call)...).Exits(rig.Skipped).Says(1, "warning", "circuit is held", "not recorded", "permission denied")
	}
	stranger.Job("--require-store", "true").Exits(125)
	rig.Equal(t, "the state that a reader sees", stranger.Status().State, "held")
	stranger.CB("history", "j").Exits(0)
	r.CB("status").Exits(0)
	r.CB("history", "j").Exits(0)
	rig.Equal(t, "the file", r.Read("state.db"), before)
}

func TestNoRoomIsNotTakenForDamage(t *testing.T) {
	r := rig.New(t)
	for _, blocks := range []string{"0", "8", "20", "32"} {
		r.Sh("ulimit -f "+blocks+"; cb run -n j -- sh -c 'exit 7'").Exits(7).Says(1, "file too large")
	}
	r.Job("", "true").Exits(0).Says(0)
	rig.Equal(t, "files set aside", len(r.SetAside()), 0)
}

func TestAFullAndAReadOnlyDisk(t *testing.T) {
	r := rig.New(t)
	r.Needs("unshare")
	const mount = "mkdir -p disk; exec unshare -m sh -ec 'mount -t tmpfs -o size=64k none disk; export CB_STORE=disk/state.db; "
	if r.Sh(mount+"'").ExitCode() != 0 {
		t.Skip("cannot mount a disk")
	}
	const fill = "cat /dev/zero >disk/filler 2>/dev/null || true; "
	r.Sh(mount+fill+"cb run -n j echo ran; rm disk/filler; cb run -n j echo ran; ls disk'").Exits(0).
		Prints("ran\nran\nstate.db\nstate.db.lock\nstate.db.runs\n").Says(1, "no space left")
	r.Sh(mount+"cb run -n j true; cb hold j 2>/dev/null; mount -o remount,ro disk; cb run -n j echo ran'").Exits(rig.Skipped).
		Prints("").Says(1, "held", "read-only file system")
	r.Sh(mount+"cb run -n j true; mount -o remount,ro disk; cb run -n j echo ran; cb status --check >/dev/null'").Exits(0).
		Prints("ran\n").Says(1, "read-only file system")
}

func TestAHoldStandsWhenTheFileCannotGrow(t *testing.T) {
	r := rig.New(t)
	r.Job("", "true").Exits(0)
	r.CB("hold", "j").Exits(0)
	r.Sh("ulimit -f 4; cb run -n j echo ran").Exits(rig.Skipped).Prints("").Says(1, "held", "file too large")
}

func TestAStoreThatFailsDuringTheRun(t *testing.T) {
	r := rig.New(t)
	r.Job("", "rm state.db; exit 7").Exits(7).Says(1, "vanished")
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Failures: 1})
	r.Job("--require-store --show changes", "rm state.db; mkdir state.db; echo ran; exit 7").Exits(7).Prints("ran\n").Says(1, "not recorded")
}

func TestADamagedFileIsSetAsideOnceAndWhole(t *testing.T) {
	r := rig.New(t)
	r.Job("", "true").Exits(0)
	damaged := r.Read("state.db")[:8200]
	r.Write("state.db", damaged)
	r.CB("status").Exits(125).Says(2, "damaged")

	warnings := 0
	for _, p := range crowd(r, 20, "", "true") {
		warnings += strings.Count(p.Exits(0).Said.String(), "\n")
	}
	rig.Equal(t, "warnings", warnings, 1)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 20})
	rig.Equal(t, "files set aside", len(r.SetAside()), 1)
	rig.Equal(t, "the copy", r.Read(filepath.Base(r.SetAside()[0])), damaged)
}

func TestHomeComesFromTheUserDatabaseWhenHOMECannotBeTrusted(t *testing.T) {
	r := rig.New(t).With("CB_STORE=", "CB_CONFIG=/dev/null")
	me, err := user.Current()
	must(t, err)
	showsMyStore := func(r *rig.Rig) {
		shown := r.CB("config").Exits(0).Printed.String()
		rig.Equal(t, "the store is in "+me.HomeDir, strings.Contains(shown, filepath.Join(me.HomeDir, ".local/state/cb/state.db")), true)
	}
	showsMyStore(r.With("HOME="))

	homeless := r.Stranger().With("HOME=")
	homeless.User.Uid = 54321
	survives(homeless, "", "no home folder")

	must(t, os.Chown(r.Dir, 65534, 65534))
	showsMyStore(r) // as under sudo
}

func TestAStateFileThatWasReadOnlyLeavesNoLastingFault(t *testing.T) {
	r := rig.New(t).Stranger()
	must(t, os.Chown(r.Dir, 65534, 65534))
	r.Sh("cb run true; chmod 400 state.db; cb run --no-overlap true; chmod 600 state.db").Exits(0).Says(1)
	r.CB("run", "--no-overlap", "true").Exits(0).Says(0)
}
