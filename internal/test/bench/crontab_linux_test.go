package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

// BenchmarkShell times cb as cron's shell beside the `cb run` that does the same.
func BenchmarkShell(b *testing.B) {
	r := rig.New(b)
	const rounds = 900
	line := fmt.Sprintf("'cd / && %s --full >>/dev/null 2>&1'", r.Needs("true"))
	ms := medians(r, rounds, map[string]string{"shell": "cb -c " + line, "run": "cb run --observe --keep-output failures -- /bin/sh -c " + line})
	rig.Equal(b, "runs that were guarded", r.Circuits("cron/*")[0].Totals.Successes, rounds)
	publish(b, map[string]float64{"shell-ms": ms["shell"], "shell/run": ms["shell"] / ms["run"]})
}

// The lines of these crontabs are numbered through their %d.
const (
	shellLine = "0 4 * * * cd / && true job%d >>/dev/null 2>&1\n"
	runLine   = "0 4 * * * cb run -n job%d --quiet --timeout 1h -- true\n"
	wrongLine = "0 4 30 2 * true job%d | cat >dump-$(date +%%F)\n"
)

func crontabHead() string {
	return fmt.Sprintf("SHELL=%s\nPATH=%s:/usr/bin:/bin\n", rig.Binary, filepath.Dir(rig.Binary))
}

// BenchmarkCrontab times `cb crontab` on large files. The time is in step with
// the size if the growth, which is the time per byte of the largest over that of the smallest, is 1 or less.
func BenchmarkCrontab(b *testing.B) {
	for _, kind := range []struct{ name, start, repeated, script string }{
		{"shell", "", shellLine, "cb crontab "},
		{"run", "", runLine, "cb crontab "},
		{"problems", "", wrongLine, "! cb crontab "},
		{"one-line", "0 4 * * * true", " && true job%d", "! cb crontab "},
	} {
		b.Run(kind.name, func(b *testing.B) {
			r, lines := rig.New(b), map[string]string{}
			for _, kib := range []int{32, 128, 512} { // a whole MiB of these lines would have too many jobs
				var text strings.Builder
				text.WriteString(crontabHead() + kind.start)
				for i := 0; text.Len() < kib<<10-100; i++ {
					fmt.Fprintf(&text, kind.repeated, i)
				}
				name := fmt.Sprint(kib, "KiB")
				r.Write(name, text.String()+"\n")
				lines[name+"-ms"] = "sh -c '" + kind.script + name + " 2>>errors'"
			}
			figures := medians(r, 6, lines)
			rig.Equal(b, "errors", r.Read("errors"), "")
			figures["growth"] = figures["512KiB-ms"] / figures["32KiB-ms"] / 16
			publish(b, figures)
		})
	}
}
