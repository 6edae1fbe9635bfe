package campaign

import (
	"cmp"
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/internal/test/testbed/rig"
	"cb/store"
	"cb/store/file"
)

// This file has what the campaigns of faults share.

var (
	rounds = flag.Int("campaign", 100, "how many faults each campaign makes")
	seed   = flag.Uint64("seed", 1, "of the campaigns")
)

// tally counts what a campaign has seen.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) (sum int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += n
	return t.counts[what]
}

func (t *tally) log(to testing.TB) {
	to.Helper()
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		to.Logf("%7d  %s", t.counts[what], what)
	}
}

// runOrKill runs a process for so long at most, and gives its exit code. Unlike begin it
// leaves nothing to the test's cleanup, which would keep every process in memory.
func runOrKill(p *rig.Process, after time.Duration) int {
	must(p.Rig, p.Start())
	return endOrKill(p, after)
}

func endOrKill(p *rig.Process, after time.Duration) int {
	defer time.AfterFunc(after, func() { _ = p.Process.Kill() }).Stop()
	return p.ExitCode()
}

// sniper kills processes at random moments. Its window follows how long they take, so that
// on any machine about two in three are killed, at any point of their lives. Late moments are
// favoured, since at first a process has touched nothing.
type sniper struct{ window time.Duration }

func (s *sniper) run(dice *rand.Rand, p *rig.Process) (code int, killed bool) {
	must(p.Rig, p.Start())
	return s.shoot(dice, p)
}

// shoot is run for a process that has just started.
func (s *sniper) shoot(dice *rand.Rand, p *rig.Process) (code int, killed bool) {
	s.window = cmp.Or(s.window, 20*time.Millisecond)
	code = endOrKill(p, time.Duration(math.Sqrt(dice.Float64())*float64(s.window)))
	if killed = !p.ProcessState.Exited(); killed {
		s.window += s.window / 20
	} else {
		s.window -= s.window / 11
	}
	return code, killed
}

// checkPages has bbolt check the whole state file.
func checkPages(r *rig.Rig) {
	viewPages(r, func(tx *bolt.Tx) error { return <-tx.Check() })
}

func viewPages(r *rig.Rig, view func(*bolt.Tx) error) {
	db, err := bolt.Open(r.Path("state.db"), 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	must(r, err)
	defer db.Close()
	must(r, db.View(view))
}

// stateFile reads the store within the test's own process, which costs far less than a call of cb.
func stateFile(r *rig.Rig) store.Reader {
	return file.Open(r.Path("state.db"), store.Options{ReadOnly: true})
}

func circuitsInFile(r *rig.Rig) map[string]breaker.Circuit {
	names, err := stateFile(r).Names(r.Context())
	must(r, err)
	listing, err := stateFile(r).Read(r.Context(), names)
	must(r, err)
	circuits := map[string]breaker.Circuit{}
	for _, c := range listing.Circuits {
		circuits[c.Name] = c
	}
	return circuits
}
