package bench

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
)

// timer gives a function that runs a command line, with no shell and no output,
// and returns how long that took. Its last argument may be in single quotes.
func timer(r *rig.Rig, line string) func() time.Duration {
	words, last, quoted := strings.Cut(line, " '")
	argv := strings.Fields(words)
	if quoted {
		argv = append(argv, strings.TrimSuffix(last, "'"))
	}
	path := rig.Binary
	if argv[0] != "cb" {
		path = r.Needs(argv[0])
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	must(r, err)
	r.Cleanup(func() { null.Close() })
	attr := &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Files: []uintptr{null.Fd(), null.Fd(), null.Fd()}}
	return func() time.Duration {
		var status syscall.WaitStatus
		began := time.Now()
		pid, err := syscall.ForkExec(path, argv, attr)
		if err == nil {
			_, err = syscall.Wait4(pid, &status, 0, nil)
		}
		if code := status.ExitStatus(); err != nil || code != 0 && code != rig.Skipped {
			r.Errorf("%s: exit code %d, %v", line, code, err)
		}
		return time.Since(began)
	}
}

// medians times the command lines in turns, in a shuffled order, so that a change
// in the machine's mood falls on all alike. The first third is a warm-up.
func medians(r *rig.Rig, rounds int, lines map[string]string) map[string]float64 {
	timers, times := map[string]func() time.Duration{}, map[string][]time.Duration{}
	for name, line := range lines {
		timers[name] = timer(r, line)
	}
	order := slices.Collect(maps.Keys(lines))
	for range rounds {
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, name := range order {
			times[name] = append(times[name], timers[name]())
		}
	}
	ms := map[string]float64{}
	for name, seen := range times {
		ms[name] = percentile(seen[rounds/3:], 50)
	}
	return ms
}

func percentile(times []time.Duration, p int) (ms float64) {
	slices.Sort(times)
	return times[len(times)*p/100].Seconds() * 1000
}

// burst makes calls from 16 callers at once, and gives the time of each.
func burst(calls int, timers ...func() time.Duration) []time.Duration {
	const callers = 16
	times := make([]time.Duration, calls)
	var crowd sync.WaitGroup
	for caller := range callers {
		crowd.Go(func() {
			for i := caller; i < calls; i += callers {
				times[i] = timers[i%len(timers)]()
			}
		})
	}
	crowd.Wait()
	return times
}

// publish replaces the time of the whole benchmark, which means nothing, with figures.
func publish(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}

const healthyRun = "cb run --require-store -n up "

var peer = flag.String("peer", "", "another build of cb, for BenchmarkStack and BenchmarkSteps to time beside this one")

// flock and timeout load the locale and cb does not, so the ratios depend on it.
func BenchmarkStack(b *testing.B) {
	for _, locale := range []string{"LANG=C.UTF-8", "LANG=C"} {
		b.Run(locale, func(b *testing.B) { compareWithTheStack(b, rig.New(b).With(locale)) })
	}
}

func compareWithTheStack(b *testing.B, r *rig.Rig) {
	job := r.Needs("true")
	r.Needs("cronic")
	const opening = " run -n down --threshold=1 --cooldown=1d "
	r.Sh("cb" + opening + "false").Exits(1)
	monitor := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer monitor.Close()
	const guards = "cb run --require-store --no-overlap --timeout 60 --quiet "
	r.Write("pinging", fmt.Sprintf("%[1]s -fsS %[2]s/start; flock -n lock timeout 60 cronic %[3]s; %[1]s -fsS %[2]s/$?", r.Needs("curl"), monitor.URL, job))
	lines := map[string]string{
		"two":   "flock -n lock timeout 60 " + job,
		"three": "flock -n lock timeout 60 cronic " + job,
		"five":  "sh pinging",
		"in sh": "flock -n lock timeout 60 sh -c 'cd / && " + job + "'",
		"line":  "cb -c 'cd / && " + job + "'",
		"run":   healthyRun + job,
		"skip":  "cb run --require-store -n down " + job,
		"all":   guards + "-n all " + job,
		"pings": guards + "-n pings --ping " + monitor.URL + " " + job,
	}
	if *peer != "" {
		r.Sh(*peer + opening + "--store peer.db false").Exits(1)
		lines["peer's run"] = *peer + " run --require-store --store peer.db -n up " + job
		lines["peer's skip"] = *peer + " run --require-store --store peer.db -n down " + job
	}
	ms := medians(r, 300, lines)
	var runs []func() time.Duration
	for i := range 50 {
		runs = append(runs, timer(r, fmt.Sprintf("cb run --require-store -n job%d %s", i, job)))
	}
	// One stall of the machine decides a burst's tail, so it takes the median of many.
	tails, queued := make([]float64, 5), timer(r, "flock lock timeout 60 "+job)
	for i := range tails {
		tails[i] = percentile(burst(320, runs...), 99) / percentile(burst(320, queued), 99)
	}
	slices.Sort(tails)
	figures := map[string]float64{
		"run-ms": ms["run"], "run/flock+timeout": ms["run"] / ms["two"], "skip/flock+timeout": ms["skip"] / ms["two"],
		"all/flock+timeout+cronic": ms["all"] / ms["three"], "pings/stack+curls": ms["pings"] / ms["five"],
		"line/flock+timeout+sh": ms["line"] / ms["in sh"], "p99/flock+timeout": tails[len(tails)/2], "run-MiB": peak(r, "run -n up "+job),
	}
	if *peer != "" {
		figures["run/peer"], figures["skip/peer"] = ms["run"]/ms["peer's run"], ms["skip"]/ms["peer's skip"]
	}
	publish(b, figures)
}

// The speed is that of many short rounds, since on a virtual machine the time to
// write a whole GiB varies severalfold.
func BenchmarkHeldOutput(b *testing.B) {
	r := rig.New(b)
	const writer = "head -c 128M /dev/zero"
	r.Write("piped", writer+" | cat >out; rm out")
	ms := medians(r, 45, map[string]string{"held": "cb run -q " + writer, "piped": "sh piped"})
	publish(b, map[string]float64{
		"MiB/s": 128 * 1000 / ms["held"], "speed/cat": ms["piped"] / ms["held"], "peak-MiB": peak(r, "run -q head -c 1G /dev/zero"),
	})
}

// peak is a call's most memory. It takes a small parent to measure that, since the
// kernel counts what a child had before exec.
func peak(r *rig.Rig, args string) (mib float64) { return peakOf(r, strings.Fields(args)...) }

func peakOf(r *rig.Rig, args ...string) (mib float64) {
	p := r.Command(append([]string{r.Needs("time"), "-f", "%M", rig.Binary}, args...)...).Begin().Exits(0)
	kib, err := strconv.ParseFloat(strings.TrimSpace(p.Said.String()), 64)
	must(r, err)
	return kib / 1024
}

// BenchmarkManyRunsGoing times a run on a circuit that has a thousand others going.
func BenchmarkManyRunsGoing(b *testing.B) {
	for _, kind := range []string{"file", "redis"} {
		b.Run(kind, func(b *testing.B) {
			r := rig.New(b)
			idle := r.Path("idle.db")
			if kind == "redis" {
				idle = r.Redis().URL() + "?db=1"
			}
			const going = 1000
			r.Sh(fmt.Sprintf("for i in $(seq %d); do cb run -n up sleep 1000 & sleep .01; done; wait", going))
			until(b, "all are going", func() bool {
				time.Sleep(time.Second)
				return strings.Count(r.CB("ps").Exits(0).Printed.String(), "running") == going
			})
			job := r.Needs("true")
			ms := medians(r, 300, map[string]string{"busy": healthyRun + job, "idle": healthyRun + "--store " + idle + " " + job})
			publish(b, map[string]float64{"busy/idle": ms["busy"] / ms["idle"]})
		})
	}
}
