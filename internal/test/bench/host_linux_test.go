package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

// BenchmarkWholeHost times root's quiet pass over 50 users and over 500, in turns. The memory is that
// of the largest process, and the processor's time includes the agents'.
func BenchmarkWholeHost(b *testing.B) {
	hosts := map[string]*sandbox.Host{"50": hostWith(b, 50), "500": hostWith(b, 500)}
	took, busy := map[string][]time.Duration{}, map[string][]time.Duration{}
	for range 5 {
		for users, h := range hosts {
			began := time.Now()
			p := h.CB("watchdog").Exits(0).Says(0)
			took[users], busy[users] = append(took[users], time.Since(began)), append(busy[users], processorTime(p))
		}
	}
	figures := map[string]float64{"cpu-ratio": percentile(busy["500"], 50) / percentile(busy["50"], 50)}
	for users, h := range hosts {
		var kib float64
		_, err := fmt.Sscan(h.Stdout("/usr/bin/time -f %M cb watchdog 2>&1"), &kib)
		must(b, err)
		figures[users+"-ms"], figures[users+"-MiB"] = percentile(took[users], 50), kib/1024
	}
	figures["500/50"] = figures["500-ms"] / figures["50-ms"]
	publish(b, figures)
}

// hostWith has users with ten lines each, and has had its first pass.
func hostWith(b *testing.B, users int) *sandbox.Host {
	h, table := sandbox.New(b), "SHELL="+sandbox.Binary+"\n"
	for i := range 10 {
		table += fmt.Sprintf(shellLine, i)
	}
	h.Write("/etc/cb/config.toml", "whole-host = true\n", 0o600)
	for i := range users {
		h.AddUser(fmt.Sprint("user", i)).Crontab(table)
	}
	h.CB("watchdog").Exits(0).Says(0)
	rig.Equal(b, "schedules", strings.Count(h.Stdout("cb status --json"), "0 4 * * *"), 10*users)
	return h
}

func processorTime(p *rig.Process) time.Duration {
	return p.ProcessState.UserTime() + p.ProcessState.SystemTime()
}

// BenchmarkFirstPass times the pass that makes the circuits of 5,000 lines, beside the quiet one after it.
func BenchmarkFirstPass(b *testing.B) {
	for _, kind := range []string{"file", "redis"} {
		b.Run(kind, func(b *testing.B) {
			const lines = 5000
			var table strings.Builder
			for i := range lines {
				fmt.Fprintf(&table, shellLine, i)
			}
			took, busy := map[string][]time.Duration{}, map[string][]time.Duration{}
			for range 5 {
				r := rig.New(b)
				if r.Write("crontab", crontabHead()+table.String()); kind == "redis" {
					r.Redis()
				}
				for _, pass := range []string{"first", "quiet"} {
					began := time.Now()
					p := r.CB("watchdog", "crontab").Exits(0).Says(0)
					took[pass], busy[pass] = append(took[pass], time.Since(began)), append(busy[pass], processorTime(p))
				}
				rig.Equal(b, "circuits", len(r.Circuits()), lines)
			}
			first, quiet := percentile(took["first"], 50), percentile(took["quiet"], 50)
			publish(b, map[string]float64{
				"first-ms": first, "quiet-ms": quiet, "first/quiet": first / quiet,
				"cpu-ratio": percentile(busy["first"], 50) / percentile(busy["quiet"], 50),
			})
		})
	}
}
