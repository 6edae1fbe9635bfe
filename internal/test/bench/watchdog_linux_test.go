package bench

import (
	"fmt"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// BenchmarkQuietWatchdog times a pass over 100 lines that has nothing to say, beside a run.
func BenchmarkQuietWatchdog(b *testing.B) {
	const jobs = 100
	for _, kind := range []string{"file", "redis"} {
		for name, line := range map[string]string{"shell": shellLine, "run": runLine} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				r, crontab := rig.New(b), crontabHead()
				if kind == "redis" {
					r.Redis()
				}
				for i := range jobs {
					job := fmt.Sprintf(line, i)
					crontab += job
					r.CB("-c", strings.TrimSpace(strings.TrimPrefix(job, "0 4 * * *"))).Exits(0)
				}
				r.Write("crontab", crontab)
				r.CB("watchdog", "crontab").Exits(0)
				rig.Equal(b, "circuits", len(r.Circuits()), jobs)
				rig.Equal(b, "schedules", strings.Count(r.CB("status", "--json").Exits(0).Printed.String(), "0 4 * * *"), jobs)

				ms := medians(r, 300, map[string]string{"pass": "cb watchdog crontab", "run": healthyRun + r.Needs("true")})
				r.CB("watchdog", "crontab").Exits(0).Prints("").Says(0)
				publish(b, map[string]float64{"pass-ms": ms["pass"], "pass/run": ms["pass"] / ms["run"]})
			})
		}
	}
}

// BenchmarkLargeWatchdog times two passes over many circuits that all have a schedule, while a job
// keeps calling. If the circuits are overdue, the first pass reports each, and the second has nothing to say.
func BenchmarkLargeWatchdog(b *testing.B) {
	for _, kind := range []string{"file", "redis"} {
		for _, state := range []struct{ name, flags string }{
			{"on-time", "--schedule @daily --grace 1d"}, {"overdue", "--schedule 1ms --grace 1ms"},
		} {
			for _, circuits := range []int{*manyCircuits / 10, *manyCircuits} {
				b.Run(fmt.Sprint(kind, "/", state.name, "/", circuits), func(b *testing.B) {
					r := rig.New(b)
					if model := modelCircuit(r, 1, state.flags); kind == "file" {
						fillFile(r, model, circuits)
					} else {
						server := testbed.StartRedis(b)
						fillServer(r, server, model, circuits)
						r = r.With("CB_STORE=" + server.URL())
					}
					r.Write("crontab", "")
					figures, slowest := map[string]float64{}, 0.0
					for _, pass := range []string{"first", "second"} {
						figures[pass+"-ms"], figures[pass+"-MiB"] = measure(r, "watchdog crontab", noteSlowest(r, healthyRun+"true", 0, &slowest))
					}
					figures["slowest-call-ms"], figures["first/second"] = slowest, figures["first-ms"]/figures["second-ms"]
					publish(b, figures)
				})
			}
		}
	}
}
