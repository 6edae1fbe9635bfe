package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
	"cb/store"
	"cb/store/file"
	"cb/store/redis"
)

// toOps is the destination that the releases told of trouble.
const toOps = `--alert-cmd=echo "$CB_CIRCUIT $CB_EVENT" >>"$HOME/ops"`

func (r *released) run(name string, code int, flags ...string) *rig.Process {
	return r.CB(slices.Concat([]string{"run", "-n", name}, flags, []string{"--", "sh", "-c", fmt.Sprint("exit ", code)})...)
}

// watch makes a pass with a crontab that is not the one that the release read.
func (r *released) watch(flags ...string) {
	r.Helper()
	r.Write("crontab", "# no jobs\n")
	r.CB(append([]string{"watchdog", r.Path("crontab")}, flags...)...).Exits(0)
}

// told sends what waits for a circuit, and insists on all the events that ops has had of it
// in this test. An alert that waits for anyone else fails the sending.
func (r *released) told(name, events string) {
	r.Helper()
	r.CB("alerts", "--send", toOps, name).Exits(0)
	var got []string
	for line := range strings.Lines(r.Read("ops")) {
		if event, ok := strings.CutPrefix(line, name+" "); ok {
			got = append(got, strings.TrimSpace(event))
		}
	}
	rig.Equal(r, "what ops heard of "+name, strings.Join(got, " "), events)
}

func TestTheStoreOfAReleaseOpensWhole(t *testing.T) {
	onReleases(t, append(releases, olderAfterNewer, thirdFormat), func(r *released) {
		delete(r.printed, "alerts") // they expire, so a test of their own passes the time in
		for command, want := range r.printed {
			r.sameRows(command, r.rows(command), want)
		}
	})
}

func TestTheStoreOfAReleaseIsStillWholeAfterAWrite(t *testing.T) {
	onReleases(t, append(releases, olderAfterNewer, thirdFormat), func(r *released) {
		hold := []string{"hold", "--reason", "to have it saved"}
		for _, circuit := range r.printed["status"] {
			hold = append(hold, circuit["name"].(string))
		}
		r.CB(hold...).Exits(0)

		for i, got := range r.rows("status") {
			for _, field := range []string{"name", "command", "directory", "consecutive_failures", "last_attempt", "last_success", "last_error", "totals", "schedule"} {
				r.sameValue(fmt.Sprint(got["name"], ", ", field), got[field], r.printed["status"][i][field])
			}
		}
		for command, want := range r.printed {
			switch subcommand, _, _ := strings.Cut(command, " "); subcommand {
			case "history":
				got := r.rows(command)
				rig.Equal(r, "the last entry of "+command, got[len(got)-1]["outcome"], "held")
				kept := min(len(want), store.HistoryLimit-1)
				r.sameRows(command, got[max(len(got)-1-kept, 0):len(got)-1], want[len(want)-kept:])
			case "logs", "report":
				r.sameRows(command, r.rows(command), want)
			}
		}
	})
}

func TestTheAlertsOfAReleaseStillWait(t *testing.T) {
	onReleases(t, []string{secondRelease, thirdRelease}, func(r *released) {
		var s store.Store = file.Open(r.location, store.Options{ReadOnly: true})
		if r.location != r.Path("state.db") {
			server, err := redis.Open(r.location, store.Options{ReadOnly: true})
			must(r, err)
			s = server
		}
		defer s.Close()
		want := r.printed["alerts"]
		then, err := time.Parse(time.RFC3339, want[0]["time"].(string))
		must(r, err)

		var got []map[string]any
		for _, circuit := range r.printed["status"] {
			view, err := s.Query(r.Context(), store.Query{Name: circuit["name"].(string)})
			must(r, err)
			for _, queue := range view.Circuit.Waiting(then.Add(time.Minute)) {
				for _, a := range queue.Alerts {
					row := map[string]any{
						"id": a.ID, "circuit": circuit["name"], "event": a.Event, "time": a.Time.UTC().Format("2006-01-02T15:04:05.000Z"),
						"destination": queue.Label, "tries": float64(a.Tries), "error": nil,
					}
					if a.Error != "" {
						row["error"] = a.Error
					}
					got = append(got, row)
				}
			}
		}
		r.sameRows("alerts", got, want)
	})
}

func TestTheHoldsAndOutagesOfAReleaseGoOn(t *testing.T) {
	onReleases(t, releases, func(r *released) {
		for range 2 {
			r.run("held", 0).Exits(rig.Skipped).Says(1, "new disks")
			r.run("held 備份", 0).Exits(rig.Skipped).Says(1, "new disks")
			r.run("logged-hold", 0).Exits(rig.Skipped).Says(1, "moving racks")
			r.run("open", 0).Exits(rig.Skipped)
			r.run("was-held", 0).Exits(0).Says(0)
		}
		r.CB("resume", "held").Exits(0)
		r.run("held", 0).Exits(0)

		r.run("by-runs", 0).Exits(rig.Skipped)
		r.run("by-runs", 0).Exits(0).Says(1, "recovered")
		r.run("failing", 1, "--cooldown", "1h").Exits(1)
		rig.Equal(r, "the state after a third failure", r.Circuits("failing")[0].State, "open")

		r.Sh("cd / && cb run -- echo 'a derived name'").Exits(0)
		rig.Equal(r, "successes of the derived name", r.Circuits("echo-*")[0].Totals.Successes, 2)
	})
}

func TestTheLoggedOpsOfAReleaseCountOnce(t *testing.T) {
	onReleases(t, append(releases, olderAfterNewer), func(r *released) {
		r.run("logged", 0).Exits(rig.Skipped)
		r.run("logged", 0).Exits(0).Says(1, "recovered")
		rig.Equal(r, "totals", r.Circuits("logged")[0].Totals, rig.Totals{Successes: 4, Failures: 1, Skips: 3, Opens: 1})
		var history []string
		for _, row := range r.rows("history logged") {
			history = append(history, fmt.Sprint(row["outcome"], "*", row["count"]))
		}
		rig.Equal(r, "history", strings.Join(history, " "), "success*1 success*1 success*1 failure*1 skipped*3 success*1")
		if r.release != firstRelease {
			r.told("logged", "recovered") // and not the opening, whose delivery is in the log too
		}
	})
}

func TestWhoeverAReleaseToldOfAnOutageHearsOfItsEnd(t *testing.T) {
	onReleases(t, []string{secondRelease, thirdRelease}, func(r *released) {
		r.run("half-open", 0).Exits(0)
		r.run("half-open", 0).Exits(0)
		r.told("half-open", "recovered")

		r.run("open", 1, "--force", toOps).Exits(1)
		r.CB("reset", "open").Exits(0)
		r.told("open", "reset")
	})
}

func TestAMissThatAReleaseToldIsNotToldAgain(t *testing.T) {
	onReleases(t, []string{thirdRelease}, func(r *released) {
		r.watch(toOps)
		rig.Equal(r, "what a pass sent", r.Read("ops"), "")
		untold := r.WebPager()
		for _, name := range []string{"missed", "nightly"} {
			r.run(name, 0, toOps, "--alert", untold.Webhook).Exits(0)
			r.run(name, 0, toOps, "--alert", untold.Webhook).Exits(0)
			r.told(name, "recovered")
		}
		untold.Got("")
	})
}

func TestTheStallOfAReleaseGoesOn(t *testing.T) {
	onReleases(t, []string{thirdRelease}, func(r *released) {
		r.CB("status", "--check", "stalled").Exits(1)
		r.run("stalled", 24, "--ignore-exit", "24", "--remind", "1s", toOps).Exits(24)
		r.told("stalled", "reminder") // a stall that had only now begun would not be due one
		r.run("stalled", 0, toOps).Exits(0)
		r.CB("status", "--check", "stalled").Exits(0)
	})
}

func TestWhatAnOlderReleaseEndedStaysEnded(t *testing.T) {
	onReleases(t, []string{olderAfterNewer}, func(r *released) {
		r.CB("status", "--check", "stall-ended").Exits(0)
		r.run("stall-ended", 24, "--ignore-exit", "24", "--remind", "1s", toOps).Exits(24)
		r.told("stall-ended", "")
		r.CB("status", "--check", "stall-ended").Exits(0)

		for _, name := range []string{"miss-ended", "miss-reset", "outage-ended"} {
			r.run(name, 0, toOps).Exits(0).Says(0)
			r.told(name, "")
		}

		// These have missed their schedules since. Neither an old miss nor a lifted hold may hide that.
		r.watch(toOps)
		r.watch(toOps)
		for _, name := range []string{"missed-again", "resumed", "hold-reset"} {
			r.told(name, "overdue")
			r.run(name, 0, toOps).Exits(0)
			r.told(name, "overdue recovered")
		}
	})
}
