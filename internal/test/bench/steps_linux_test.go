package bench

import (
	"os"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
)

// BenchmarkSteps times what it costs to follow a line. Each ratio is given for CPU time too, which
// a busy machine disturbs less. With -peer, a line that needs no reports is timed under that build.
func BenchmarkSteps(b *testing.B) {
	r := rig.New(b)
	r.Write("off.toml", "[defaults]\nexit-only = true\nkeep-output = 'none'\n")
	job := r.Path("job") // cb knows that a step named true cannot fail, and would not follow it
	must(b, os.Symlink(r.Needs("true"), job))
	plain, pipe := "cd / && "+job+" >>~/log 2>&1", job+" | "+job+" >/dev/null 2>&1"
	figures := map[string]float64{"1GiB-MiB": peakOf(r, "-c", "head -c 1G /dev/zero >/dev/null 2>&1")}
	figures["pipe/off"], figures["pipe/off-cpu"] = ratios(r.Command("cb", "-c", pipe), r.With("CB_CONFIG=off.toml").Command("cb", "-c", pipe))
	if *peer != "" {
		other := r.With("CB_STORE=" + r.Path("peer.db"))
		figures["plain/peer"], figures["plain/peer-cpu"] = ratios(r.Command("cb", "-c", plain), other.Command(*peer, "-c", plain))
		quiet := job + " >/dev/null 2>&1"
		figures["null/peer"], figures["null/peer-cpu"] = ratios(r.Command("cb", "-c", quiet), other.Command(*peer, "-c", quiet))
	}
	publish(b, figures)
}

// ratios runs two commands in turns, and compares their medians of elapsed time and of CPU time.
func ratios(a, b *rig.Process) (elapsed, cpu float64) {
	var took, used [2][]time.Duration
	for range 150 {
		for i, model := range []*rig.Process{a, b} {
			began := time.Now()
			state := model.Rig.Command(model.Args...).Begin().Exits(0).ProcessState
			took[i], used[i] = append(took[i], time.Since(began)), append(used[i], state.UserTime()+state.SystemTime())
		}
	}
	return percentile(took[0], 50) / percentile(took[1], 50), percentile(used[0], 50) / percentile(used[1], 50)
}
