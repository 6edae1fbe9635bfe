package campaign

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

// Whenever cb setup or its undo is killed, each table is whole, old or new, and a second run does the rest.
func TestKillsOfSetup(t *testing.T) {
	if rig.Racing() {
		t.Skip("the race detector adds a second to each cb that setup starts with a clean environment")
	}
	for _, name := range []string{"root", "shop"} {
		t.Run(name, func(t *testing.T) {
			h := sandbox.New(t)
			caller, tables := h.As(name), []string{"/etc/crontab", "/etc/cron.d/web", "/etc/cron.d/cb-watchdog"}
			padding := strings.Repeat("# "+strings.Repeat("x", 200)+"\n", 400) // more than a pipe holds
			for _, user := range []string{"deploy", "shop"} {
				h.As(user).Crontab("0 4 * * * true\nSHELL=/bin/bash\n" + padding + "0 5 * * * date\n")
				tables = append(tables, "/var/spool/cron/crontabs/"+user)
			}
			h.Write(tables[0], "SHELL=/bin/sh\n17 * * * * root true\n", 0o644)
			h.Write(tables[1], padding+"0 4 * * * www-data true\n", 0o644)
			read := func() map[string]string {
				texts := map[string]string{}
				for _, path := range tables {
					if texts[path] = h.Read(path); strings.HasPrefix(path, "/var/") {
						texts[path] = strings.SplitN(texts[path], "\n", 4)[3] // the header has a date
					}
				}
				return texts
			}

			commands := [][]string{{"setup", "--yes"}, {"setup", "--yes", "--undo"}}
			timed := func(command []string) sniper {
				start := time.Now()
				caller.CB(command...).Exits(0)
				return sniper{window: time.Since(start)}
			}
			plain := read()
			snipers := []sniper{timed(commands[0])}
			states := []map[string]string{read(), plain} // after each command
			snipers = append(snipers, timed(commands[1]))

			var seen tally
			dice := rand.New(rand.NewPCG(*seed, 0))
			for round := range *rounds / 2 {
				command, before, after := commands[round%2], states[1-round%2], states[round%2]
				code, killed := snipers[round%2].shoot(dice, caller.CB(command...))
				if !killed && code != 0 {
					t.Fatalf("round %d: %q exited %d", round, command, code)
				}
				changed, due := 0, 0
				for path, text := range read() {
					if text != before[path] && text != after[path] {
						t.Fatalf("round %d: %q left %s neither old nor new: %.300q", round, command, path, text)
					}
					if before[path] != after[path] {
						if due++; text == after[path] {
							changed++
						}
					}
				}
				if killed {
					seen.add(fmt.Sprintf("kills of %s with %d of %d tables changed", strings.Join(command, " "), changed, due), 1)
				}
				caller.CB(command...).Exits(0)
				until(t, "a crontab program that outlived cb has ended", func() bool { return h.Start("pgrep", "-x", "crontab").ExitCode() == 1 })
				for path, text := range read() {
					rig.Equal(t, fmt.Sprintf("round %d: a second run has finished %s", round, path), text == after[path], true)
				}
			}
			rig.Equal(t, "files left in cron's folders", h.Stdout("find /etc /var/spool/cron -name '.*.cb-*' -o -name 'tmp.*'"), "")
			if seen.log(t); len(seen.counts) == 0 {
				t.Error("no run was killed")
			}
		})
	}
}
