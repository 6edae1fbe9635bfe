package campaign

import (
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/test/testbed/rig"
)

// contents sums up all that a state file has of each circuit: record, history, output and past.
func contents(r *rig.Rig) map[string]uint32 {
	sums := map[string]uint32{}
	viewPages(r, func(tx *bolt.Tx) error {
		for _, bucket := range []string{"cb.circuits", "cb.history", "cb.output", "cb.past"} {
			cursor := tx.Bucket([]byte(bucket)).Cursor()
			for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
				name, _, _ := strings.Cut(string(key), "\x00")
				sums[name] += crc32.Checksum(value, crc32.MakeTable(crc32.Castagnoli))
			}
		}
		return <-tx.Check()
	})
	return sums
}

// Each round kills a forget that deletes most of a file and shrinks it, while a run records a result there.
func TestCampaignOfKillsInForget(t *testing.T) {
	r, counts := rig.New(t), &tally{}
	r.Write("state.db", rig.Doc(t, "testdata/format-1.db"))
	age(r, r.Path("state.db"), "gone/1", 10)
	age(r, r.Path("state.db"), "kept/1", 10)
	r.Sh(`for name in $(seq -f gone/%g 12) kept/1 kept/2; do cb run -n $name -q --threshold 1 --alert-cmd false -- sh -c 'seq 9000; exit 1'; done >/dev/null
		cb run -n busy true`).Exits(0)
	full, before := r.Read("state.db"), contents(r)
	delete(before, "busy")

	var s sniper
	for round := uint64(0); counts.add("kills", 0) < *rounds && !t.Failed(); round++ {
		dice := rand.New(rand.NewPCG(*seed, round))
		r.Write("state.db", full)
		delay, ran := time.Duration(dice.Float64()*float64(s.window)/2), make(chan int, 1)
		run, busy := r.Command("cb", "run", "--require-store", "--store-timeout=5m", "-n", "busy", "true"), dice.IntN(2)
		if busy == 1 {
			time.AfterFunc(delay, func() { ran <- runOrKill(run, time.Minute) })
		} else {
			ran <- 0
		}
		forget := r.Command("cb", "forget", "--store-timeout=5m", "gone/*")
		code, killed := s.run(dice, forget)
		if <-ran != 0 || run.Said.Len() > 0 || !killed && code != 0 || strings.Contains(forget.Said.String(), "warning") {
			t.Errorf("forget exited %d and said %q, and the run said %q", code, &forget.Said, &run.Said)
		}
		rig.Equal(t, "successes of the circuit in use", circuitsInFile(r)["busy"].Totals.Successes, 1+busy)
		stage := auditForget(r, before, len(full), dice.IntN(4) == 0)
		if killed {
			counts.add("kills", 1)
			counts.add("kills "+stage, 1)
		} else {
			counts.add("calls that finished", 1)
			rig.Equal(t, "how far a forget came", stage, shrunk)
		}
		if t.Failed() {
			t.Logf("round %d", round)
		}
	}
	counts.log(t)
}

const shrunk = "after the file had shrunk"

// auditForget checks that each circuit is whole or, if it was to go, wholly gone. It says how far forget came.
func auditForget(r *rig.Rig, before map[string]uint32, fullSize int, forgetAgain bool) (stage string) {
	hasShrunk := func() bool {
		info, err := os.Stat(r.Path("state.db"))
		must(r, err)
		return info.Size() < int64(fullSize/2)
	}
	stage = "before the deletion"
	if _, left := circuitsInFile(r)["gone/1"]; hasShrunk() {
		stage = shrunk
	} else if !left {
		stage = "between the deletion and the end of the shrinking"
		if forgetAgain {
			runOrKill(r.Command("cb", "forget", "--idle", "30000d"), time.Minute)
			rig.Equal(r, "the next forget has finished the work", hasShrunk(), true)
		}
	}

	after, want := contents(r), maps.Clone(before)
	delete(after, "busy")
	maps.DeleteFunc(want, func(name string, _ uint32) bool {
		_, left := after[name]
		return strings.HasPrefix(name, "gone/") && (!left || stage == shrunk)
	})
	if !maps.Equal(after, want) {
		r.Errorf("the file has %v, want %v", after, want)
	}
	return stage
}
