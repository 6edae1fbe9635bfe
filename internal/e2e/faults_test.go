package e2e

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// survives checks all that is promised while the store cannot be used.
func (r *rig) survives(flags, cause string) {
	r.Helper()
	r.job(flags, "echo ran; exit 7").exits(7).prints("ran\n").says(1, "cb: j: warning: running unguarded: store ", cause)
	r.job(flags+" --show changes", "echo ran; exit 7").exits(7).prints("ran\n")
	r.job(flags+" -q", "echo ran").exits(0).prints("").says(1)
	r.job(flags+" --require-store", "echo ran").exits(125).prints("")

	ticket := r.cb(strings.Fields("allow j "+flags)...).exits(0).says(1, cause).stdout.String()
	r.cb(strings.Fields("allow j --require-store " + flags)...).exits(125).prints("")
	r.cb(strings.Fields("record "+ticket+" 1 "+flags)...).exits(0).says(1, "not recorded")
	r.cb(strings.Fields("record " + ticket + " 1 --require-store " + flags)...).exits(125)
}

func TestAForeignFileIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.write("notes", strings.Repeat("my notes\n", 5000))
	db, err := bolt.Open(r.path("other.db"), 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error { _, err := tx.CreateBucket([]byte("theirs")); return err }))
	must(t, db.Close())

	for _, name := range []string{"notes", "other.db"} {
		before := r.read(name)
		r.survives("--store "+name, "not cb's")
		r.cb("status", "--store", name).exits(125)
		equal(t, name, r.read(name), before)
	}
}

func TestAPathThatIsNoFile(t *testing.T) {
	r := newRig(t)
	r.sh("mkdir folder; mkfifo fifo; touch plain").exits(0)
	r.survives("--store folder", "not a regular file")
	r.survives("--store fifo", "not a regular file")
	r.survives("--store /dev/null", "not a regular file")
	r.survives("--store plain/below", "not a directory")
	r.job("--store folder --no-overlap", "echo ran").exits(125).prints("").says(1, "--no-overlap")
}

func TestAStuckLock(t *testing.T) {
	r := newRig(t)
	r.lockTheStore()
	r.survives("--store-timeout 20ms", "gave up after 20ms (--store-timeout)")
	r.cb("status", "--store-timeout=20ms").exits(125)
	r.cb("__complete", "status", "").exits(0).prints(":4\n")

	// The no-overlap lock is apart from the state, and still does its job.
	r.going("gate", "--no-overlap --store-timeout 20ms", 0)
	r.job("--no-overlap --store-timeout 20ms", "echo ran").exits(skipped).prints("")
}

func TestAStoreThatCanOnlyBeReadStillRefuses(t *testing.T) {
	r := newRig(t)
	r.job("", "true").exits(0)
	stranger := r.stranger()
	stranger.survives("", "permission denied")
	must(t, os.Chmod(r.path("state.db"), 0o644))
	stranger.survives("", "permission denied")

	r.cb("hold", "j").exits(0)
	before := r.read("state.db")
	for _, call := range []string{"run -n j -q true", "run -n j --no-overlap true", "allow j"} {
		stranger.cb(strings.Fields(call)...).exits(skipped).says(1, "warning", "circuit is held", "not recorded", "permission denied")
	}
	stranger.job("--require-store", "true").exits(125)
	equal(t, "the state that a reader sees", stranger.status().State, "held")
	stranger.cb("history", "j").exits(0)
	r.cb("status").exits(0)
	r.cb("history", "j").exits(0)
	equal(t, "the file", r.read("state.db"), before)
}

func TestNoRoomIsNotTakenForDamage(t *testing.T) {
	r := newRig(t)
	for _, blocks := range []string{"0", "8", "20", "32"} {
		r.sh("ulimit -f "+blocks+"; cb run -n j -- sh -c 'exit 7'").exits(7).says(1, "file too large")
	}
	r.job("", "true").exits(0).says(0)
	equal(t, "files set aside", len(r.setAside()), 0)
}

func TestAFullAndAReadOnlyDisk(t *testing.T) {
	r := newRig(t)
	r.needs("unshare")
	const mount = "mkdir -p disk; exec unshare -m sh -ec 'mount -t tmpfs -o size=64k none disk; export CB_STORE=disk/state.db; "
	if r.sh(mount+"'").wait() != 0 {
		t.Skip("cannot mount a disk")
	}
	const fill = "cat /dev/zero >disk/filler 2>/dev/null || true; "
	r.sh(mount+fill+"cb run -n j echo ran; rm disk/filler; cb run -n j echo ran; ls disk'").exits(0).
		prints("ran\nran\nstate.db\nstate.db.runs\n").says(1, "no space left")
	r.sh(mount+"cb run -n j true; cb hold j 2>/dev/null; mount -o remount,ro disk; cb run -n j echo ran'").exits(skipped).
		prints("").says(1, "held", "read-only file system")
	r.sh(mount+"cb run -n j true; mount -o remount,ro disk; cb run -n j echo ran; cb status --check >/dev/null'").exits(0).
		prints("ran\n").says(1, "read-only file system")
}

func TestAHoldStandsWhenTheFileCannotGrow(t *testing.T) {
	r := newRig(t)
	r.job("", "true").exits(0)
	r.cb("hold", "j").exits(0)
	r.sh("ulimit -f 4; cb run -n j echo ran").exits(skipped).prints("").says(1, "held", "file too large")
}

func TestAStoreThatFailsDuringTheRun(t *testing.T) {
	r := newRig(t)
	r.job("", "rm state.db; exit 7").exits(7).says(1, "vanished")
	equal(t, "totals", r.status().Totals, totals{Failures: 1})
	r.job("--require-store --show changes", "rm state.db; mkdir state.db; echo ran; exit 7").exits(7).prints("ran\n").says(1, "not recorded")
}

func TestADamagedFileIsSetAsideOnceAndWhole(t *testing.T) {
	r := newRig(t)
	r.job("", "true").exits(0)
	damaged := r.read("state.db")[:9000]
	r.write("state.db", damaged)
	r.cb("status").exits(125).says(2, "damaged")

	warnings := 0
	for _, p := range r.crowd(20, "", "true") {
		warnings += strings.Count(p.exits(0).stderr.String(), "\n")
	}
	equal(t, "warnings", warnings, 1)
	equal(t, "totals", r.status().Totals, totals{Successes: 20})
	equal(t, "files set aside", len(r.setAside()), 1)
	equal(t, "the copy", r.read(filepath.Base(r.setAside()[0])), damaged)
}

func (r *rig) setAside() []string {
	names, err := filepath.Glob(r.path("state.db.damaged-*"))
	must(r, err)
	return names
}

func TestHomeComesFromTheUserDatabaseWhenHOMECannotBeTrusted(t *testing.T) {
	r := newRig(t).with("CB_STORE=", "CB_CONFIG=/dev/null")
	me, err := user.Current()
	must(t, err)
	showsMyStore := func(r *rig) {
		shown := r.cb("config").exits(0).stdout.String()
		equal(t, "the store is in "+me.HomeDir, strings.Contains(shown, filepath.Join(me.HomeDir, ".local/state/cb/state.db")), true)
	}
	showsMyStore(r.with("HOME="))

	homeless := r.stranger().with("HOME=")
	homeless.user.Uid = 54321
	homeless.survives("", "no home folder")

	must(t, os.Chown(r.dir, 65534, 65534))
	showsMyStore(r) // as under sudo
}

func TestAStateFileThatWasReadOnlyLeavesNoLastingFault(t *testing.T) {
	r := newRig(t).stranger()
	must(t, os.Chown(r.dir, 65534, 65534))
	r.sh("cb run true; chmod 400 state.db; cb run --no-overlap true; chmod 600 state.db").exits(0).says(1)
	r.cb("run", "--no-overlap", "true").exits(0).says(0)
}
