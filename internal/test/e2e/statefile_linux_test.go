package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed/rig"
)

// withOwnMounts runs a script whose mounts end with it.
func withOwnMounts(r *rig.Rig, script string) *rig.Process {
	unshare := r.Needs("unshare")
	if r.Command(unshare, "-m", "mount", "-t", "tmpfs", "none", r.Dir).Begin().ExitCode() != 0 {
		r.Skip("cannot mount a disk")
	}
	return r.Command(unshare, "-m", "sh", "-ec", script).Begin()
}

func TestAGroupSharesTheLocksOfItsStateFile(t *testing.T) {
	r := rig.New(t)
	first, second := r.Stranger(), r.Stranger()
	second.User = &syscall.Credential{Uid: 54402, Gid: first.User.Gid}
	must(t, os.Chown(r.Dir, 0, int(first.User.Gid)))
	must(t, os.Chmod(r.Dir, 0o770))
	first.Job("--no-overlap", "true").Exits(0)
	must(t, os.Chmod(r.Path("state.db"), 0o660))
	_, finish := second.Going("gate", "--no-overlap --require-store", 0)
	first.Job("--no-overlap", "true").Exits(rig.Skipped)
	rig.Equal(t, "runs that the first user sees", strings.Count(first.CB("ps").Exits(0).Printed.String(), "running"), 1)
	finish().Says(0)
}

func TestAFolderThatIsSharedLaterNeedsItsSmallFilesSharedToo(t *testing.T) {
	r := rig.New(t)
	first, second := r.Stranger(), r.Stranger()
	second.User = &syscall.Credential{Uid: 54402, Gid: first.User.Gid}
	must(t, os.Chown(r.Dir, int(first.User.Uid), int(first.User.Gid)))
	must(t, os.Chmod(r.Dir, 0o750))
	first.Job("--no-overlap", "true").Exits(0)
	must(t, os.Chmod(r.Dir, 0o770))
	must(t, os.Chmod(r.Path("state.db"), 0o660))
	second.Job("--no-overlap", "true").Exits(125).Says(2, "state.db.lock", "the state file's group and mode")
	first.Job("", "true").Exits(0)
	second.Job("--no-overlap --require-store", "true").Exits(0).Says(0)
}

// onASmallDisk begins a script whose store is on a disk of its own, and is copied out at the end.
// The script can then fillTheDisk.
const (
	onASmallDisk = `mkdir disk; mount -t tmpfs -o size=4m none disk; export CB_STORE=disk/state.db; trap 'cp disk/state.db* .' EXIT; `
	fillTheDisk  = "cat /dev/zero >>disk/filler 2>/dev/null || true; "
)

// No alert is delivered, so each stays in its record, with its cause.
func TestAFullDiskStopsNoResultLockOrAlert(t *testing.T) {
	r := rig.New(t)
	p := withOwnMounts(r, onASmallDisk+"for n in $(seq 20); do cb run -n j$n true; done; "+fillTheDisk+`
		for code in 1 0 1 0 1 0 1 0 1 1; do for n in $(seq 20); do
			cb run -n j$n -q --observe --threshold 1 --no-overlap --require-store --alert-cmd false -- \
				sh -c 'seq 9000; seq 9000 >&2; echo the cause >&2; exit $0' $code 2>&1 | grep '^cb: .*\(store\|kept\|recorded\)' || true
		done; done`).Exits(0)
	p.Prints("")
	circuits := r.Circuits()
	rig.Equal(t, "circuits", len(circuits), 20)
	for _, c := range circuits {
		rig.Equal(t, "totals of "+c.Name, c.Totals, rig.Totals{Successes: 5, Failures: 6, Opens: 5})
		rig.Equal(t, "the cause is kept", strings.Contains(c.LastError, "the cause"), true)
	}
}

func TestTheLastRoomGoesToTheEndOfTheCause(t *testing.T) {
	r := rig.New(t)
	withOwnMounts(r, onASmallDisk+"cb run -n j true; truncate -s 32K disk/state.db; "+fillTheDisk+
		`truncate -s -32K disk/filler; cb run -n j -q --threshold 1 --alert-cmd 'echo $CB_EVENT >>alerts' -- sh -c 'seq 9999; exit 7' >/dev/null`).Exits(7)
	rig.Equal(t, "alerts", r.Read("alerts"), "opened\n")
	cause := r.Status().LastError
	rig.Equal(t, "a short cause: "+cause, strings.Contains(cause, "9998\n9999") && len(cause) < 300, true)
}

func TestAHoldOutlivesDamageOnAFullDisk(t *testing.T) {
	r := rig.New(t)
	withOwnMounts(r, onASmallDisk+`cb run -n victim true; cb run -n j true; cb hold j
		LC_ALL=C sed s/victim/victin/g disk/state.db >damaged; dd if=damaged of=disk/state.db conv=notrunc 2>/dev/null; `+
		fillTheDisk+"cb run -n j echo ran").Exits(rig.Skipped).Prints("")
	rig.Equal(t, "state", r.Status().State, "held")
}

// loudFailure opens the circuit j with more output than cb keeps, and so sends an alert.
const loudFailure = `cb run -n j -q --keep-output failures --threshold 1 --alert-cmd 'echo $CB_EVENT >>alerts' -- sh -c 'seq 13000; exit 7'`

func TestOutputThatDoesNotFitCostsNeitherTheResultNorTheAlert(t *testing.T) {
	insist := func(r *rig.Rig, p *rig.Process, cause string) {
		r.Helper()
		p.Exits(7)
		rig.Equal(r, "warnings in "+p.Said.String(), strings.Count(p.Said.String(), "warning: store"), 1)
		rig.AlertHas(r, p.Said.String(), "output was not kept: "+cause)
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Successes: 1, Failures: 1, Opens: 1})
		rig.Equal(r, "alerts", r.Read("alerts"), "opened\n")
		rig.Equal(r, "files set aside", len(r.SetAside()), 0)
	}
	t.Run("a full disk", func(t *testing.T) {
		r := rig.New(t)
		insist(r, withOwnMounts(r, onASmallDisk+"cb run -n j true; "+fillTheDisk+loudFailure+" >/dev/null"), "no space left")
	})
	// The file has 32 KiB. Left to itself, bbolt would ask for 64 KiB to save the result alone.
	t.Run("a limit on size", func(t *testing.T) {
		r := rig.New(t)
		r.Job("", "true").Exits(0)
		insist(r, r.Bash("ulimit -f 60; "+strings.Replace(loudFailure, "-q ", "", 1)+" >/dev/null"), "file too large")
	})
}

// box/state.db is the state file as a container has it: mounted by itself.
const mountTheStateFile = "mkdir box; touch box/state.db; mount --bind state.db box/state.db; "

func TestAMountedStateFileStaysSharedWhenItShrinks(t *testing.T) {
	for _, forgetter := range []string{"state.db", "box/state.db"} {
		t.Run(forgetter, func(t *testing.T) {
			r := rig.New(t)
			r.Sh("for n in $(seq 10); do cb run -n gone$n --keep-output all seq 13000; done >/dev/null; cb run -n j true").Exits(0)
			before := len(r.Read("state.db"))
			withOwnMounts(r, mountTheStateFile+"cb forget --store "+forgetter+" 'gone*'; cb hold j; cb run -n j --store box/state.db true").Exits(rig.Skipped)
			rig.Equal(t, "it has shrunk", len(r.Read("state.db")) < before/4, true)
		})
	}
}

func TestAMountedStateFileStaysSharedWhenItIsSetAside(t *testing.T) {
	for _, finder := range []string{"state.db", "box/state.db"} {
		t.Run(finder, func(t *testing.T) {
			r := rig.New(t)
			r.Job("", "true").Exits(0)
			r.Write("state.db", r.Read("state.db")[:9000])
			r.Write("damaged", r.Read("state.db"))
			withOwnMounts(r, mountTheStateFile+fmt.Sprintf(`cb run -n j --store %[1]s true; cmp damaged %[1]s.damaged-*
				cb hold j; cb run -n j --store box/state.db true`, finder)).Exits(rig.Skipped)
		})
	}
}

func TestADamagedFileIsSetAsideWithNoRoomForACopy(t *testing.T) {
	r := rig.New(t)
	r.Job("", "true").Exits(0)
	damaged := r.Read("state.db")[:2*4096] + strings.Repeat("x", 200<<10)
	r.Write("state.db", damaged)
	r.Bash("ulimit -f 100; cb run -n j true").Exits(0).Says(1, "damaged")
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 1})
	r.Sh("wc -c <$(ls state.db.* | grep damaged)").Exits(0).Prints(fmt.Sprintln(len(damaged)))
}
