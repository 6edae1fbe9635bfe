package campaign

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed/rig"
	"cb/store"
)

// The kills are aimed at circuits that the file of format 1 has too.
var killedCircuits = []string{"backup.sh-1a2b3c4d", "half-open", "open"}

const (
	killedCallers = 4
	poolSlots     = 2 // of the lock named pool
	noteAlert     = "echo $CB_EVENT $CB_CIRCUIT $CB_ALERT_ID >>alerts"

	// Within a batch, each call on a circuit has an exit code of its own from here up, by
	// which its result is known in the history.
	firstOwnCode = 150
)

// victim is a call that may be killed, and what its caller saw of it.
type victim struct {
	circuit  string
	code     int  // of its job
	keeps    bool // its output
	pooled   bool // it must take a slot of the pool
	from, to time.Time

	killed, skipped bool
}

func (v *victim) id() string { return v.circuit + ":" + strconv.Itoa(v.code) }

// args take every path that writes: results, openings, trials, skips, locks, output and alerts.
func (v *victim) args(dice *rand.Rand, callTime time.Duration) []string {
	kinds := []struct{ flags, lock string }{
		{"", ""}, {"--force", ""}, {"--keep-output all", ""},
		{"--no-overlap", v.circuit}, {"--no-overlap -q --keep-output all --timeout 1h", v.circuit}, {"--force --lock shared", "shared"},
	}
	kind := kinds[dice.IntN(len(kinds))]
	if v.pooled {
		kind.flags, kind.lock = fmt.Sprint("--force --lock pool --slots ", poolSlots), "pool"
	}
	flags := kind.flags
	v.keeps = strings.Contains(flags, "--keep-output")
	if dice.IntN(2) == 0 {
		flags += fmt.Sprint(" --ok-exit ", v.code)
	}
	// The job outlives a cb that is killed. Under a lock it signs twice, and is sure to have the
	// lock in between. As an orphan it lingers there, for long enough that others get to try.
	script := fmt.Sprintf("trap 'orphan=1' TERM; echo %s >>began; ", v.id())
	if kind.lock != "" {
		sign := fmt.Sprintf("echo %s >>lock-%s; ", v.id(), kind.lock)
		script += sign + fmt.Sprintf("sleep %.3f; [ $orphan ] && sleep %.3f; ", callTime.Seconds()/4, 3*callTime.Seconds()) + sign
	}
	return append(strings.Fields("cb run --require-store --store-timeout 5m --threshold 2 --cooldown 1ms --max-cooldown 2ms -n "+v.circuit+" "+flags),
		"--alert-cmd", noteAlert, "sh", "-c", fmt.Sprintf("%secho %s; exit %d", script, v.id(), v.code))
}

func TestCampaignOfKills(t *testing.T) {
	r, counts := rig.New(t), &tally{}
	var snipers [killedCallers]sniper
	for _, name := range killedCircuits {
		age(r, r.Path("aged.db"), name, 10)
	}
	for batch := 0; counts.add("kills", 0) < *rounds && !t.Failed(); batch++ {
		// In short batches the kills land in a file's creation, its migration or the end of a day.
		// A long one is as long as a history can show. In every third, most calls compete for slots.
		calls, start, kind := 9, "", "kills in a new file"
		if batch%4 == 3 {
			calls = 60
		}
		if batch%4 == 0 || batch%8 == 7 {
			start, kind = rig.Doc(t, "testdata/format-1.db"), "kills in a file that began in format 1"
		} else if batch%4 != 2 {
			start, kind = r.Read("aged.db"), "kills in a file that was last used the day before"
		}
		r.Sh("rm -f state.db* began alerts lock-*").Exits(0)
		if start != "" {
			r.Write("state.db", start)
		}
		before, lacking := circuitsInFile(r), unreported(r)

		victims := make([]victim, killedCallers*calls)
		var crowd sync.WaitGroup
		for caller := range killedCallers {
			dice := rand.New(rand.NewPCG(*seed, uint64(batch*killedCallers+caller)))
			crowd.Go(func() {
				for i := caller * calls; i < (caller+1)*calls; i++ {
					v := &victims[i]
					v.circuit, v.code = killedCircuits[i%len(killedCircuits)], firstOwnCode+i/len(killedCircuits)
					v.pooled = batch%3 == 1 && dice.IntN(4) > 0
					if callAndKill(r, dice, &snipers[caller], v); v.killed {
						counts.add("kills", 1)
						counts.add(kind, 1)
					} else {
						counts.add("calls that finished", 1)
					}
				}
			})
		}
		crowd.Wait()
		auditKills(r, victims, before, counts)
		auditSlots(r, victims, counts)
		if auditDays(r, lacking); t.Failed() {
			t.Logf("batch %d", batch)
		}
	}
	counts.log(t)
}

func callAndKill(r *rig.Rig, dice *rand.Rand, s *sniper, v *victim) {
	p := r.Command(v.args(dice, min(s.window, 200*time.Millisecond))...)
	v.from = time.Now()
	code, killed := s.run(dice, p)
	v.to, v.killed, v.skipped = time.Now(), killed, code == rig.Skipped
	if !killed && !v.skipped && code != v.code || strings.Contains(p.Said.String(), "warning") {
		r.Errorf("%q exited %d: %s", p.Args, code, &p.Said)
	}
}

func auditKills(r *rig.Rig, victims []victim, before map[string]breaker.Circuit, counts *tally) {
	until(r, "the orphans have ended", func() bool { return !strings.Contains(r.PsStates(), "orphaned") })
	time.Sleep(2 * time.Millisecond) // the longest cooldown
	for _, name := range killedCircuits {
		// This records the last lost runs, sends the last alerts, and finds the locks and the
		// trial slot free. Only a lost run that it records itself can make it wait.
		r.Command("cb", "run", "--require-store", "--no-overlap", "--lock=shared", "--cooldown=1ms", "--max-cooldown=2ms", "--wait=5s",
			"--alert-cmd", noteAlert, "-n", name, "true").Begin().Exits(0)
	}
	rig.Equal(r, "registrations left", len(r.StoredRuns()), 0)
	rig.Equal(r, "files set aside", len(r.SetAside()), 0)
	checkPages(r)

	after := circuitsInFile(r)
	for name, old := range before {
		if !slices.Contains(killedCircuits, name) && !reflect.DeepEqual(after[name], old) {
			r.Errorf("%s was not called, and has changed to %+v", name, after[name])
		}
	}
	histories, err := stateFile(r).Histories(r.Context(), killedCircuits)
	must(r, err)
	began := slices.MinFunc(victims, func(a, b victim) int { return a.from.Compare(b.from) }).from
	for i, name := range killedCircuits {
		calls := slices.DeleteFunc(slices.Clone(victims), func(v victim) bool { return v.circuit != name })
		entries := slices.DeleteFunc(histories[i].Entries, func(e breaker.Entry) bool { return e.Time.Before(began) })
		auditRuns(r, calls, entries, counts)
		auditTotals(r, calls, entries, before[name].Totals, after[name].Totals)
		auditOutput(r, calls, entries, counts)

		sent := slices.DeleteFunc(strings.Split(r.Read("alerts"), "\n"), func(line string) bool { return !strings.HasPrefix(line, "opened "+name+" ") })
		distinct := len(slices.Compact(slices.Sorted(slices.Values(sent))))
		rig.Equal(r, "openings of "+name+" that were told", distinct, after[name].Totals.Opens-before[name].Totals.Opens)
		counts.add("alerts of openings, each of which arrived", distinct)
		counts.add("alerts of openings that arrived again", len(sent)-distinct)
	}
	for _, lock := range append([]string{"shared"}, killedCircuits...) {
		turns := slices.Compact(strings.Fields(r.Read("lock-" + lock)))
		if len(slices.Compact(slices.Sorted(slices.Values(turns)))) != len(turns) {
			r.Errorf("runs overlapped under the lock %s: %q", lock, turns)
		}
		counts.add("runs under a lock, none of which overlapped", len(turns))
	}
}

// auditSlots checks that the pool never had more runs than slots.
func auditSlots(r *rig.Rig, victims []victim, counts *tally) {
	signs, going := strings.Fields(r.Read("lock-pool")), map[string]bool{}
	for i, id := range signs {
		if going[id] {
			delete(going, id)
		} else if slices.Contains(signs[i+1:], id) {
			going[id] = true
			counts.add(fmt.Sprintf("runs that began as number %d in a lock of %d slots", len(going), poolSlots), 1)
		}
		if len(going) > poolSlots {
			r.Fatalf("%d runs had %d slots: %q", len(going), poolSlots, signs[:i+1])
		}
	}
	for _, v := range victims {
		if v.pooled && v.skipped {
			counts.add("calls that found every slot taken", 1)
		}
	}
}

// auditRuns checks that every run that began is recorded exactly once, as a result or as lost.
func auditRuns(r *rig.Rig, calls []victim, entries []breaker.Entry, counts *tally) {
	results := map[int]int{}
	var losses []time.Time
	for _, e := range entries {
		if e.Reason == breaker.WasLost {
			losses = append(losses, e.Time)
		} else {
			results[e.ExitCode]++
		}
	}
	// A call that is killed between its registration and the start of its job is lost too.
	var mustBeLost, mayBeLost []victim
	signed := strings.Fields(r.Read("began"))
	for _, v := range calls {
		began, recorded := slices.Contains(signed, v.id()), results[v.code]
		switch {
		case v.killed && recorded == 0:
			if mayBeLost = append(mayBeLost, v); began {
				mustBeLost = append(mustBeLost, v)
			}
		case began == v.skipped || began && recorded != 1 || !began && recorded != 0:
			r.Errorf("%+v began: %v, and has %d results", v, began, recorded)
		case v.killed:
			counts.add("kills after the result was stored", 1)
		}
	}
	if pairLosses(mustBeLost, losses) < len(mustBeLost) || pairLosses(mayBeLost, losses) < len(losses) {
		r.Errorf("the lost runs are at %v\nbut of these calls\n%+v\nthese began\n%+v", losses, mayBeLost, mustBeLost)
	}
	counts.add("kills after the job began and before its result, each recorded as lost", len(mustBeLost))
	counts.add("kills between the registration and the job, recorded as lost", len(losses)-len(mustBeLost))
}

// pairLosses gives the most calls that can each have a loss of their own from within their lives.
func pairLosses(calls []victim, losses []time.Time) (pairs int) {
	free := slices.SortedFunc(slices.Values(losses), time.Time.Compare)
	for _, v := range slices.SortedFunc(slices.Values(calls), func(a, b victim) int { return a.to.Compare(b.to) }) {
		if i := slices.IndexFunc(free, func(at time.Time) bool { return !at.Before(v.from) && !at.After(v.to) }); i >= 0 {
			free, pairs = slices.Delete(free, i, i+1), pairs+1
		}
	}
	return pairs
}

// auditTotals checks the totals against the history, and the skips against what the callers saw.
func auditTotals(r *rig.Rig, calls []victim, entries []breaker.Entry, want, got breaker.Totals) {
	outcomes, kills := map[breaker.Outcome]int{}, 0
	for _, e := range entries {
		outcomes[e.Outcome]++
	}
	for _, v := range calls {
		if v.skipped {
			want.Skips++
		} else if v.killed {
			kills++
		}
	}
	want.Successes += outcomes[breaker.Success]
	want.Failures += outcomes[breaker.Failure]
	want.Ignored += outcomes[breaker.Ignored]
	want.Skips, want.Opens = min(max(got.Skips, want.Skips), want.Skips+kills), got.Opens
	rig.Equal(r, "totals of "+calls[0].circuit, got, want)
}

// auditOutput checks that output was kept with each result that has any, and with no other.
func auditOutput(r *rig.Rig, calls []victim, entries []breaker.Entry, counts *tally) {
	outputs, err := stateFile(r).Outputs(r.Context(), calls[0].circuit)
	must(r, err)
	for _, outcome := range []breaker.Outcome{breaker.Success, breaker.Failure} {
		var want, got []string
		for _, e := range entries {
			if i := slices.IndexFunc(calls, func(v victim) bool { return v.code == e.ExitCode }); i >= 0 && calls[i].keeps && e.Outcome == outcome {
				want = append(want, calls[i].id()+"\n")
			}
		}
		for _, output := range outputs {
			if output.Outcome == outcome {
				got = append(got, output.Text)
			}
		}
		rig.Equal(r, "kept output", strings.Join(got, ""), strings.Join(want[max(len(want)-store.OutputLimit, 0):], ""))
		counts.add("kept outputs, each with its result", len(got))
	}
}
