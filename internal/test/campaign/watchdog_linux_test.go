package campaign

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed/rig"
)

var (
	// These are overdue again as soon as they have run.
	lateCircuits = []string{"late0", "late1"}

	// What the line of any other circuit can say. The blank one stands for no line.
	editions = []edition{{}, {"0 4 * * *", time.Hour}, {"30 5 1 * *", 2 * time.Hour}}
)

const (
	editedCircuits = 6
	runLate        = "cb run --require-store --store-timeout 5m --ignore-exit 137 --schedule 1ms --grace 1ms -n "
)

type edition struct {
	fields string
	grace  time.Duration
}

// Each round edits a crontab. Two watchdogs are killed again and again until each has made a
// whole pass, and then so are the calls of the jobs that they have found overdue.
func TestCampaignOfKillsInWatchdog(t *testing.T) {
	r, counts := rig.New(t), &tally{}
	r.Env = append(r.Env, "CB_CONFIG="+r.Path("config.toml"))
	r.Write("config.toml", fmt.Sprintf("[defaults]\nalert-cmd = %q\n", noteAlert))
	for _, name := range lateCircuits {
		r.Sh(runLate + name + " true").Exits(0)
	}
	var watchdogs [2]sniper
	var caller sniper
	old, told := make([]edition, editedCircuits), map[string]bool{}
	for round := uint64(0); counts.add("kills", 0) < *rounds && !t.Failed(); round++ {
		dice := rand.New(rand.NewPCG(*seed, round))
		edited := editCrontab(r, dice)
		time.Sleep(3 * time.Millisecond) // the schedule and its grace

		var passes sync.WaitGroup
		for i := range watchdogs {
			dice := rand.New(rand.NewPCG(dice.Uint64(), 0))
			passes.Go(func() {
				for killedIn(r, dice, &watchdogs[i], "cb watchdog --store-timeout 5m crontab") {
					counts.add("kills", 1)
					counts.add("kills of a watchdog", 1)
					if staleSchedules(r, old, edited) > 0 {
						counts.add("kills that left schedules for the next pass", 1)
					}
				}
			})
		}
		passes.Wait()
		rig.Equal(t, "schedules that a whole pass left", staleSchedules(r, old, edited), 0)
		old = edited

		for _, name := range lateCircuits {
			for killedIn(r, dice, &caller, runLate+name+" true") {
				counts.add("kills", 1)
				counts.add("kills of an overdue job's call", 1)
			}
		}
		auditMisses(r, told, counts)
		if t.Failed() {
			t.Logf("round %d", round)
		}
	}
	checkPages(r)
	auditDays(r, nil)
	counts.log(t)
}

func editCrontab(r *rig.Rig, dice *rand.Rand) (edited []edition) {
	var crontab strings.Builder
	fmt.Fprintf(&crontab, "PATH=%s:/usr/bin:/bin\n", filepath.Dir(rig.Binary))
	for _, name := range lateCircuits {
		fmt.Fprintf(&crontab, "* * * * * %s%s true\n", runLate, name)
	}
	for i := range editedCircuits {
		e := editions[dice.IntN(len(editions))]
		if edited = append(edited, e); e.fields != "" {
			fmt.Fprintf(&crontab, "%s cb run -n job%d --grace %s true\n", e.fields, i, e.grace)
		}
	}
	r.Write("crontab", crontab.String())
	return edited
}

// killedIn runs a command line that must go well unless it is killed.
func killedIn(r *rig.Rig, dice *rand.Rand, s *sniper, line string) bool {
	p := r.Command(strings.Fields(line)...)
	code, killed := s.run(dice, p)
	if !killed && code != 0 || strings.Contains(p.Said.String(), "warning") {
		r.Errorf("%s exited %d: %s", line, code, &p.Said)
	}
	return killed
}

// staleSchedules checks that each schedule is wholly the new one or wholly the old, and counts the latter.
func staleSchedules(r *rig.Rig, old, edited []edition) (stale int) {
	circuits := circuitsInFile(r)
	for i := range edited {
		s := circuits[fmt.Sprint("job", i)].Schedule
		whole := s == breaker.Schedule{} || s.IsSet() && s.Zone != "" && s.Crontab != "" && s.Version != 0 && !s.Since.IsZero()
		switch got := (edition{s.Cron, s.Grace}); {
		case !whole || got != edited[i] && got != old[i]:
			r.Errorf("job%d has the schedule %+v, want %+v or %+v", i, s, old[i], edited[i])
		case got != edited[i]:
			stale++
		}
	}
	return stale
}

// auditMisses checks the alerts of one round. Told has the IDs of all so far, since an alert can
// come again, even from a command that has outlived its cb.
func auditMisses(r *rig.Rig, told map[string]bool, counts *tally) {
	events := map[string][]string{}
	for line := range strings.Lines(r.Read("alerts")) {
		words := strings.Fields(line)
		if event, name, id := words[0], words[1], words[2]; told[id] {
			counts.add("alerts that arrived again", 1)
		} else {
			told[id], events[name] = true, append(events[name], event)
		}
	}
	must(r, os.Remove(r.Path("alerts")))
	for _, name := range lateCircuits {
		if !slices.Equal(events[name], []string{breaker.EventOverdue, breaker.EventRecovered}) {
			r.Errorf("the alerts of %s are %q", name, events[name])
		}
		counts.add("misses, each told once and then its recovery", 1)
	}
}
