package e2e

import (
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
)

// contents sums up all that a state file has of each circuit: record, history and output.
func (r *rig) contents() map[string]uint32 {
	sums := map[string]uint32{}
	r.viewPages(func(tx *bolt.Tx) error {
		for _, bucket := range []string{"cb.circuits", "cb.history", "cb.output"} {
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
	r, counts := newRig(t), &tally{}
	r.write("state.db", doc(t, "testdata/format-1.db"))
	r.sh(`for name in $(seq -f gone/%g 12) kept/1 kept/2; do cb run -n $name -q --threshold 1 --alert-cmd false -- sh -c 'seq 9000; exit 1'; done >/dev/null
		cb run -n busy true`).exits(0)
	full, before := r.read("state.db"), r.contents()
	delete(before, "busy")

	var s sniper
	for round := uint64(0); counts.add("kills", 0) < *rounds && !t.Failed(); round++ {
		dice := rand.New(rand.NewPCG(*seed, round))
		r.write("state.db", full)
		delay, ran := time.Duration(dice.Float64()*float64(s.window)/2), make(chan int, 1)
		run, busy := r.command("cb", "run", "--require-store", "--store-timeout=5m", "-n", "busy", "true"), dice.IntN(2)
		if busy == 1 {
			time.AfterFunc(delay, func() { ran <- run.runOrKill(time.Minute) })
		} else {
			ran <- 0
		}
		forget := r.command("cb", "forget", "--store-timeout=5m", "gone/*")
		code, killed := s.run(dice, forget)
		if <-ran != 0 || run.stderr.Len() > 0 || !killed && code != 0 || strings.Contains(forget.stderr.String(), "warning") {
			t.Errorf("forget exited %d and said %q, and the run said %q", code, &forget.stderr, &run.stderr)
		}
		equal(t, "successes of the circuit in use", r.circuitsInFile()["busy"].Totals.Successes, 1+busy)
		stage := r.auditForget(before, len(full), dice.IntN(4) == 0)
		if killed {
			counts.add("kills", 1)
			counts.add("kills "+stage, 1)
		} else {
			counts.add("calls that finished", 1)
			equal(t, "how far a forget came", stage, shrunk)
		}
		if t.Failed() {
			t.Logf("round %d", round)
		}
	}
	counts.log(t)
}

const shrunk = "after the file had shrunk"

// auditForget checks that each circuit is whole or, if it was to go, wholly gone. It says how far forget came.
func (r *rig) auditForget(before map[string]uint32, fullSize int, forgetAgain bool) (stage string) {
	hasShrunk := func() bool {
		info, err := os.Stat(r.path("state.db"))
		must(r, err)
		return info.Size() < int64(fullSize/2)
	}
	switch {
	case r.exists("state.db.shrinking"):
		stage = "while the file was copied"
		if !forgetAgain {
			must(r, os.Remove(r.path("state.db.shrinking")))
			break
		}
		r.command("cb", "forget", "--idle", "30000d").runOrKill(time.Minute)
		equal(r, "the next forget has finished the work", hasShrunk() && !r.exists("state.db.shrinking"), true)
	case hasShrunk():
		stage = shrunk
	}

	after, want := r.contents(), maps.Clone(before)
	delete(after, "busy")
	maps.DeleteFunc(want, func(name string, _ uint32) bool {
		_, left := after[name]
		return strings.HasPrefix(name, "gone/") && (!left || stage != "")
	})
	if !maps.Equal(after, want) {
		r.Errorf("the file has %v, want %v", after, want)
	}
	switch {
	case stage != "":
		return stage
	case len(after) < len(before):
		return "between the deletion and the copy"
	}
	return "before the deletion"
}
