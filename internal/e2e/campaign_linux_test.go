package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
)

var (
	rounds = flag.Int("campaign", 100, "how many kills, and how many damaged files")
	seed   = flag.Uint64("seed", 1, "of the campaign")
)

// The callers take every path that writes: results, openings, trials, skips, leases.
func randomCall(dice *rand.Rand) (name string, args []string) {
	name = fmt.Sprint("job", dice.IntN(3))
	flags := []string{"", "--no-overlap", "--no-overlap -q --timeout 1h", "--force"}[dice.IntN(4)]
	return name, strings.Fields(fmt.Sprintf("run --require-store --store-timeout 5m -n %s --threshold 2 --cooldown 1ms --max-cooldown 2ms %s -- %s",
		name, flags, []string{"true", "false"}[dice.IntN(2)]))
}

func TestCampaignOfKills(t *testing.T) {
	r := newRig(t)
	const callers, killsPerFile = 4, 100
	var killed, finished int
	for batch := uint64(0); killed < *rounds; batch++ {
		// A new file now and then, so that kills also land in its creation.
		must(t, os.RemoveAll(r.path("state.db")))
		ledger := &ledger{exited: map[string]totals{}, killed: map[string]int{}}
		var crowd sync.WaitGroup
		for caller := range uint64(callers) {
			dice := rand.New(rand.NewPCG(*seed, batch*callers+caller))
			crowd.Go(func() { r.callAndKill(dice, ledger, killsPerFile/callers) })
		}
		crowd.Wait()
		r.audit(ledger)
		killed, finished = killed+killsPerFile, finished+ledger.finished
	}
	t.Logf("%d kills among %d calls that finished", killed, finished)
}

// ledger is what the callers saw, by circuit.
type ledger struct {
	sync.Mutex
	exited   map[string]totals
	killed   map[string]int
	finished int
}

// callAndKill makes calls until so many have died of its kills. The window for
// a kill follows how long calls take, so that many land on any machine.
func (r *rig) callAndKill(dice *rand.Rand, l *ledger, kills int) {
	for window := 20 * time.Millisecond; kills > 0 && !r.Failed(); {
		name, args := randomCall(dice)
		p := r.cb(args...)
		timer := time.AfterFunc(time.Duration(dice.Float64()*float64(window)), func() { _ = p.Process.Kill() })
		code := p.wait()
		timer.Stop()

		l.Lock()
		seen := l.exited[name]
		switch code {
		case 0:
			seen.Successes++
		case 1:
			seen.Failures++
		case skipped:
			seen.Skips++
		case 137:
			l.killed[name]++
		default:
			r.Errorf("%q exited %d: %s", args, code, &p.stderr)
		}
		if l.exited[name] = seen; code == 137 {
			kills, window = kills-1, window*11/10
		} else {
			l.finished, window = l.finished+1, window*10/11
		}
		l.Unlock()
		if strings.Contains(p.stderr.String(), "warning") {
			r.Errorf("%q said %s", args, &p.stderr)
		}
	}
}

func (r *rig) audit(l *ledger) {
	stored := map[string]totals{}
	for _, c := range r.circuits() {
		stored[c.Name] = c.Totals
	}
	for name, seen := range l.exited {
		has := stored[name]
		extra := []int{has.Successes - seen.Successes, has.Failures - seen.Failures, has.Skips - seen.Skips}
		if slices.Min(extra) < 0 || extra[0]+extra[1]+extra[2] > l.killed[name] {
			r.Errorf("%s has %+v after %+v and %d kills", name, has, seen, l.killed[name])
		}
		time.Sleep(2 * time.Millisecond) // the longest cooldown
		r.cb("run", "--require-store", "--no-overlap", "-n", name, "true").exits(0)
	}
	equal(r, "files set aside", len(r.setAside()), 0)

	db, err := bolt.Open(r.path("state.db"), 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	must(r, err)
	defer db.Close()
	must(r, db.View(func(tx *bolt.Tx) error { return <-tx.Check() }))
}

func TestCampaignOfDamage(t *testing.T) {
	r := newRig(t)
	// Enough for branch pages. Every circuit is closed, and has been for two commits,
	// so no damage is a reason to skip.
	r.sh(`for i in $(seq 150); do cb run -n job$((i % 40)) --threshold 99 -q -- sh -c 'seq $0; exit $(($0 % 2))' $i; done; true`).exits(0)
	sound := r.read("state.db")

	verdicts := map[string]int{}
	var slowest time.Duration
	dataLimit := "131072" // KiB; a sound call maps about 80 MiB, and touches a tenth of it
	if racing() {
		dataLimit = "unlimited"
	}
	for round := range uint64(*rounds) {
		dice := rand.New(rand.NewPCG(*seed, round))
		damaged := string(damage(dice, []byte(sound)))
		r.write("state.db", damaged)
		name := fmt.Sprint("job", dice.IntN(45))
		capped := func(args string) *process {
			began := time.Now()
			p := r.sh("ulimit -d " + dataLimit + "; exec cb " + args)
			timer := time.AfterFunc(time.Minute, func() { _ = p.Process.Kill() })
			p.wait()
			timer.Stop()
			slowest = max(slowest, time.Since(began))
			return p
		}

		for _, read := range []string{"status --json", "history " + name} {
			if code := capped(read).wait(); code != 0 && code != 1 && code != 125 || r.read("state.db") != damaged {
				t.Fatalf("round %d: cb %s exited %d, or changed the file", round, read, code)
			}
		}
		p := capped("run -n " + name + " echo ran").exits(0).prints("ran\n")
		verdicts[r.verdict(p, damaged)]++
	}
	for _, verdict := range slices.Sorted(maps.Keys(verdicts)) {
		t.Logf("%d files: %s", verdicts[verdict], verdict)
	}
	t.Logf("the slowest call took %v", slowest)
}

// verdict checks what a run did with a damaged file, and names it.
func (r *rig) verdict(p *process, damaged string) string {
	switch copies := r.setAside(); {
	case len(copies) > 0:
		kept, err := os.ReadFile(copies[0])
		must(r, err)
		must(r, os.Remove(copies[0]))
		equal(r, "one whole copy", len(copies) == 1 && string(kept) == damaged, true)
		p.says(1, "damaged-")
		equal(r, "circuits in the new file", len(r.circuits()), 1)
		return "set aside"
	case p.stderr.Len() > 0:
		p.says(1, "left alone")
		equal(r, "the file is unchanged", r.read("state.db") == damaged, true)
		return "not recognisable as cb's, and left alone"
	}
	return "the run needed none of the damaged bytes"
}

func damage(dice *rand.Rand, data []byte) []byte {
	const pageSize = 4096
	for len(data) > pageSize && !slices.ContainsFunc(data[len(data)-2*pageSize:], func(b byte) bool { return b != 0 }) {
		data = data[:len(data)-pageSize] // aim at what is in use
	}
	page := func() []byte { return data[dice.IntN(len(data)/pageSize)*pageSize:][:pageSize] }
	scramble := func(part []byte) {
		for i := range part {
			part[i] = byte(dice.Uint32())
		}
	}
	switch dice.IntN(7) {
	case 0:
		return data[:dice.IntN(len(data))]
	case 1:
		for range 1 + dice.IntN(50) {
			data[dice.IntN(len(data))] ^= 1 << dice.IntN(8)
		}
	case 2:
		from := dice.IntN(len(data))
		scramble(data[from:min(from+1+dice.IntN(8*pageSize), len(data))])
	case 3:
		clear(page())
	case 4:
		copy(page(), page())
	case 5: // where bbolt keeps its sizes and page numbers
		for range 1 + dice.IntN(8) {
			scramble(page()[dice.IntN(80):][:1+dice.IntN(4)])
		}
	default:
		scramble(data[dice.IntN(len(data)):])
	}
	return data
}
