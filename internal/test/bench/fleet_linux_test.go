package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
	"cb/store"
)

const fleetSize = 1000

// stampede runs many copies of a shell command at the same moment. $I is each one's number.
//
// They share one session. Linux divides the processor among sessions, so with one each they
// would starve the server and the link, which in a real fleet are not on the callers' machine.
func stampede(r *rig.Rig, command string) (codes map[int]int, took, busy time.Duration) {
	gate, opener, err := os.Pipe()
	must(r, err)
	defer gate.Close()
	r.Write("ready", "")
	p := r.Command("sh", "-c", fmt.Sprintf(`exec 3<&0
		for I in $(seq %d); do (read line <&3; exec %s 3<&-) & all="$all $!"; done
		echo $$ >ready
		for one in $all; do wait $one; echo $?; done`, fleetSize, command))
	p.Stdin = gate
	p.Begin()
	r.PID("ready")
	began := time.Now()
	opener.Close()
	p.Exits(0)
	took, codes = time.Since(began), map[int]int{}
	if _, rest, warned := strings.Cut(p.Said.String(), "warning"); warned {
		r.Fatalf("a caller gave a warning%.300s", rest)
	}
	for line := range strings.FieldsSeq(p.Printed.String()) {
		code, err := strconv.Atoi(line)
		must(r, err)
		codes[code]++
	}
	return codes, took, p.ProcessState.UserTime() + p.ProcessState.SystemTime()
}

func totalOfAll(r *rig.Rig) (sum rig.Totals) {
	for _, c := range r.Circuits() {
		sum.Successes += c.Totals.Successes
		sum.Failures += c.Totals.Failures
		sum.Ignored += c.Totals.Ignored
		sum.Skips += c.Totals.Skips
	}
	return sum
}

// BenchmarkFarCrowd times callers that are 20 ms from the server, on one circuit and on a
// circuit each. It fails if a result or a skip is lost.
func BenchmarkFarCrowd(b *testing.B) {
	for _, c := range []struct {
		name, first, then, job string
		runsOfOne              int // how many callers of one circuit may run
	}{
		{"held", "true", "cb hold '*'", "true", 0},
		{"half-open", "--threshold 1 --cooldown 1ns false", "", "false", 1},
		{"succeeding", "true", "", "true", fleetSize},
		{"half-failing", "true", "", "test $((I % 2)) = 0", fleetSize},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := rig.New(b)
			far, _, server := r.OverLink(20 * time.Millisecond)
			crowd := func(name string, prepare func(command string)) (runs int, seconds, cpu float64) {
				server.Do("flushall")
				prepare("cb run -n " + name + " " + c.first)
				r.Sh(c.then).Exits(0)
				want := totalOfAll(r)
				codes, took, busy := stampede(far, "cb run -n "+name+" "+c.job)
				want.Successes, want.Failures, want.Skips = want.Successes+codes[0], want.Failures+codes[1], want.Skips+codes[rig.Skipped]
				rig.Equal(b, "totals", totalOfAll(r), want)
				rig.Equal(b, "callers", codes[0]+codes[1]+codes[rig.Skipped], fleetSize)
				return codes[0] + codes[1], took.Seconds(), busy.Seconds()
			}
			_, apart, apartCPU := crowd("j$I", func(command string) { stampede(r, command) })
			runs, together, togetherCPU := crowd("j", func(command string) { r.Sh(command).ExitCode() })
			if runs > c.runsOfOne {
				b.Errorf("%d callers ran", runs)
			}
			publish(b, map[string]float64{"apart-s": apart, "together-s": together, "together/apart": together / apart, "cpu-ratio": togetherCPU / apartCPU})
		})
	}
}

// BenchmarkServerLoad measures what calls cost the server.
func BenchmarkServerLoad(b *testing.B) {
	r := rig.New(b)
	job, port := r.Needs("true"), testbed.FreePort(b)
	server := testbed.StartRedis(b, "--port", port, "--appendonly", "yes")
	run := "cb run --require-store --store redis://127.0.0.1:" + port + " -n "
	info := func(field string) float64 {
		n, err := strconv.ParseFloat(server.Info(field), 64)
		must(b, err)
		return n
	}
	figures := map[string]float64{}
	cost := func(name string, calls int, work func()) {
		busy := func() float64 { return info("used_cpu_sys") + info("used_cpu_user") }
		cpu, sent := busy(), info("total_net_output_bytes")
		work()
		figures[name+"-µs"] = (busy() - cpu) / float64(calls) * 1e6
		figures[name+"-kB"] = (info("total_net_output_bytes") - sent) / float64(calls) / 1e3
	}

	const circuits = 16
	const runs = circuits * store.HistoryLimit
	var timers []func() time.Duration
	for i := range circuits {
		timers = append(timers, timer(r, fmt.Sprint(run, "j", i, " ", job)))
	}
	cost("apart", runs, func() { burst(runs, timers...) })
	for _, kind := range []string{"circuit", "history"} {
		figures["circuit-kB"] += float64(server.Do("memory", "usage", "cb:"+kind+"*j0", "samples", 0).(int64)) / 1e3
	}
	cost("together", runs, func() { burst(runs, timers[0]) })
	cost("stampede", fleetSize, func() { stampede(r, run+"j0 "+job) })

	// While every save is lost, the log grows as it does when all calls come before the first save.
	link := testbed.StartLink(b, server, 0)
	link.Rule(func(m testbed.Message) testbed.Fate {
		if m.Script > 0 && m.Script%3 == 0 {
			return testbed.Cut
		}
		return testbed.Pass
	})
	unsaved := timer(r, "cb run --require-store -n j1 --store "+link.URL()+" "+job)
	cost("unsaved", fleetSize, func() {
		for range fleetSize {
			unsaved()
		}
	})
	figures["log-B/call"] = float64(server.Do("strlen", "cb:log*j1").(int64)) / fleetSize

	const long = 200
	server.Do("flushall", "sync")
	idle := info("used_memory")
	for i := range long {
		r.Sh(fmt.Sprint("exec ", run, "long", i, " sleep 1000"))
	}
	time.Sleep(2 * store.HeartbeatInterval)
	cost("touch", 3*long, func() { time.Sleep(3 * store.HeartbeatInterval) })
	figures["running-kB"] = (info("used_memory") - idle) / long / 1e3
	delete(figures, "touch-kB")
	publish(b, figures)
}
