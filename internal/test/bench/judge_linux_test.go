package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

// BenchmarkFailOn passes a log in which no line matches through --fail-on, --keep-output all and grep.
func BenchmarkFailOn(b *testing.B) {
	const mib = 64
	log := healthyLog(mib << 20)
	for _, pattern := range []struct{ name, regex, grep string }{
		{"word", "ERROR", "-cE ERROR"},
		{"alternation", "ERROR|FATAL|panic|denied|timeout", `-cE "ERROR|FATAL|panic|denied|timeout"`},
		{"any-case", "(?i)error|fatal|panic", `-ciE "error|fatal|panic"`},
	} {
		b.Run(pattern.name, func(b *testing.B) {
			r := rig.New(b)
			r.Write("log", log)
			r.Write("end", "ERROR at the end\n")
			judged := healthyRun + "--fail-on " + pattern.regex + " cat log"
			ms := medians(r, 45, map[string]string{
				"judged": judged, "kept": healthyRun + "--keep-output all cat log",
				"grep": "sh -c 'cat log | grep " + pattern.grep + " >count; [ $? = 1 ]'",
			})
			r.Command(strings.Fields(judged + " end")...).Begin().Exits(1)
			publish(b, map[string]float64{
				"MiB/s": mib * 1000 / ms["judged"], "speed/keep-output": ms["kept"] / ms["judged"], "speed/grep": ms["grep"] / ms["judged"],
			})
		})
	}
}

// healthyLog has lines of about 80 bytes. Some of its words begin as the words of the patterns do.
func healthyLog(size int) string {
	words := strings.Fields("copied file to the server in time with no delay and all pages of table users parsed Entry Found GET /api/items 200 OK")
	dice := rand.New(rand.NewPCG(1, 2))
	var log strings.Builder
	for line := 0; log.Len() < size; line++ {
		fmt.Fprintf(&log, "2027-03-01T04:%02d:%02dZ INFO id=%d", line/60%60, line%60, dice.IntN(1e6))
		for range 4 + dice.IntN(10) {
			log.WriteString(" " + words[dice.IntN(len(words))])
		}
		log.WriteByte('\n')
	}
	return log.String()
}
