package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
)

// On a server a run counts as lost only after 12 s, so one crash serves all the cases.
func TestLostRuns(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		if testing.Short() && strings.HasSuffix(r.Name(), "redis") {
			r.Skip("takes 15 s")
		}
		r.HalfOpen()
		var doomed []*rig.Process
		for i, name := range []string{"j", "opens", "crowd", "crowd", "crowd", "ignores", "allows", "waits", "forgotten", "racing"} {
			doomed = append(doomed, lasting(r, name, "gate"+string(rune('a'+i)), ""))
		}
		untilPastFirstSecond(r)
		for _, p := range doomed {
			crash(p)
		}
		died := time.Now()
		untilPS(r, strings.TrimSpace(strings.Repeat("lost ", len(doomed))))
		shown := r.CB("status").Exits(0).Printed.String()
		rig.Equal(r, "status tells of lost runs and of no trial", strings.Contains(shown, "lost") && !strings.Contains(shown, "trying"), true)

		r.Job("--cooldown 1h", "true").Exits(rig.Skipped).Says(3, "was lost", "trial")
		rig.Equal(r, "a lost trial", pastInWords(r, "j"), "failure failure/lost skipped/open")

		r.Sh(`cb run -n opens --threshold 1 --force --on-open 'echo hook $CB_EXIT_CODE >>order' --alert-cmd 'echo $CB_EVENT >>order' -- sh -c 'echo job >>order'`).Exits(0)
		rig.Equal(r, "the order", r.Read("order"), "hook 137\njob\nopened\nrecovered\n")
		entry := pastRuns(r, "opens")[0]
		rig.Equal(r, "the entry", entry, pastRun{entry.Time, "opens", "failure", "lost", 137, 1})
		rig.Equal(r, "it is dated before the death", entry.Time.Before(died), true)

		r.CB("run", "-n", "crowd", "-q", "true").Exits(0).Says(1, "was lost")
		rig.Equal(r, "three runs in one crash", r.Circuits("crowd")[0].Totals, rig.Totals{Successes: 1, Failures: 1, Ignored: 2})

		r.CB("run", "-n", "ignores", "--ignore-exit=137", "true").Exits(0).Says(0)
		rig.Equal(r, "with --ignore-exit", pastInWords(r, "ignores"), "ignored/lost success")

		r.CB("allow", "allows", "--threshold=1").Exits(rig.Skipped).Prints("")
		rig.Equal(r, "found by allow", pastInWords(r, "allows"), "failure/lost skipped/open")

		// The cooldown counts from the last sign of life, so it is over already.
		r.CB("run", "-n", "waits", "--threshold=1", "--cooldown", time.Since(died).Truncate(time.Millisecond).String(), "true").Exits(0)
		rig.Equal(r, "after the cooldown", r.Circuits("waits")[0].Totals, rig.Totals{Successes: 1, Failures: 1, Opens: 1})

		r.Sh("for i in 1 2 3 4 5 6; do cb run -n racing true & done; wait").Exits(0).Says(1, "was lost")
		rig.Equal(r, "found by many at once", r.Circuits("racing")[0].Totals, rig.Totals{Successes: 6, Failures: 1})

		r.CB("forget", "forgotten").Exits(0)
		rig.Equal(r, "registrations left", len(r.StoredRuns()), 0)
	})
}

func TestARunLostInItsFirstSecondIsIgnoredInSilence(t *testing.T) {
	r := rig.New(t)
	for early := false; !early; { // on a busy machine even this job can take a second
		r.CB("forget", "j").ExitCode()
		r.Job("", "kill -KILL 0").Exits(137)
		early = r.StoredRuns()[0].Ticket.Began.IsZero()
		untilPS(r, "lost")
	}
	r.Job("--threshold 1", "true").Exits(0).Says(0)
	rig.Equal(t, "history", pastInWords(r, "j"), "ignored/lost success")
}

func TestARecordedRunIsNeverAlsoLost(t *testing.T) {
	r := rig.New(t)
	r.Job("", "cp state.db.runs unsynced").Exits(0)
	r.Write("state.db.runs", r.Read("unsynced")) // as a power cut can leave it
	rig.Equal(t, "runs", r.PsStates(), "")
	r.Job("", "true").Exits(0).Says(0)
	rig.Equal(t, "history", pastInWords(r, "j"), "success success")
}

func TestARunThatCouldNotSaveItsResultInAFileIsNotLost(t *testing.T) {
	r := rig.New(t)
	_, finish := r.Going("gate", "--store-timeout 20ms", 3)
	unlock := lockTheStore(r)
	finish().Says(1, "not recorded")
	unlock()
	rig.Equal(t, "runs", r.PsStates(), "")
}

func TestAnIdleForgetSparesACircuitWithARunGoing(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.Job("", "true").Exits(0)
		_, finish := r.Going("gate", "", 0)
		r.CB("forget", "--idle", "1ns").Exits(0).Says(0)
		finish()
		rig.Equal(r, "totals", r.Status().Totals, rig.Totals{Successes: 2})
	})
}

func TestAStoppedRunIsNotLost(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		onServer := strings.HasSuffix(r.Name(), "redis")
		if _, err := os.Stat("/proc/self/ns/pid"); onServer && (testing.Short() || err != nil) {
			r.Skip("takes 15 s, and needs Linux")
		}
		p := lasting(r, "j", "gate", "")
		untilPastFirstSecond(r)
		must(r, syscall.Kill(-p.Process.Pid, syscall.SIGSTOP)) // as by Ctrl-Z
		until(r, "a server has missed its signs of life", func() bool {
			time.Sleep(100 * time.Millisecond)
			return !onServer || !r.StoredRuns()[0].InProgress()
		})
		rig.Equal(r, "runs", r.PsStates(), "running")
		r.Job("", "true").Exits(0).Says(0)
		must(r, os.Remove(r.Path("gate")))
		must(r, syscall.Kill(-p.Process.Pid, syscall.SIGCONT))
		p.Exits(0)
		rig.Equal(r, "history", pastInWords(r, "j"), "success success")
	})
}
