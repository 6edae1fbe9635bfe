package crontest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// lines are of the kinds that crontabs have. Each leaves a file in out, or sends mail, or both.
var lines = []string{
	`echo plain`,
	`cd out && echo moved >>cd 2>&1`,
	`WHO=world sh -c 'echo "hello $WHO"' >>out/assignment`,
	`seq 5 | sort -r | head -n 2 >>out/pipe`,
	`test -d out && echo guarded >>out/guard`,
	`echo one; echo two >&2; echo three; echo four >&2`,
	`printf 'no newline'`,
	`for i in 1 2; do (echo "$i" 'two  blanks' café); done >>out/loop # a comment`,
	`echo 100\% 'back\\slash' >>out/escapes`,
	`cat >>out/stdin; : %first%second`,
	`(sleep 2; echo late >>out/background) &`,
	`flock -n lock -c 'echo "$SHELL" "$0"' >>out/shell`,
	`echo "$PWD $LOGNAME $(umask)" >>out/setting; grep SigIgn /proc/self/status >>out/setting`,
	`CB_NAME=feed nice seq 20000`,
	`bin/flaky`,
	`cb run --name inner -- echo wrapped`,
	`cb watchdog`,
}

func linesDoWhatTheyDid(t *testing.T, d daemon) {
	plain, guarded, ticks := newHost(t, root), newHost(t, root), nextTicks()
	var crontab strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&crontab, ticks.fields(), line)
	}
	for _, h := range []*host{plain, guarded} {
		must(t, os.Mkdir(h.Path("out"), 0o755))
		h.writeScript("bin/flaky", `echo try >>out/flaky; [ $(wc -l <out/flaky) -gt 3 ] || { echo no route >&2; exit 3; }`)
	}
	plain.start(d, crontab.String())
	path := guarded.start(d, "SHELL="+rig.Binary+"\n"+crontab.String())
	var foretold []struct {
		Command string
		Circuit *string
	}
	explain := guarded.CB("crontab", "--json", "--cron", string(d), path)
	explain.ExitCode() // some lines have a problem, such as a closing &
	must(t, json.Unmarshal(explain.Printed.Bytes(), &foretold))
	ticks.sleepPast(tickCount)

	rig.Equal(t, "tries of the flaky job", plain.Read("out/flaky"), strings.Repeat("try\n", tickCount))
	rig.Equal(t, "the files", guarded.files(), plain.files())
	want, none := plain.mailOfJobs()
	got, own := guarded.mailOfJobs()
	rig.Equal(t, "letters without cb as the shell", len(want), 5*tickCount+3)
	rig.Equal(t, "cb's lines without it", len(none), 0)
	if !slices.Equal(got, want) {
		t.Errorf("the mail is\n%.200q\nwant\n%.200q", got, want)
	}
	if len(own) != 2 || !strings.Contains(own[0]+own[1], ": failing (3 failures in a row)") || !strings.Contains(own[0]+own[1], "recovered") {
		t.Errorf("cb's own lines are %q", own)
	}

	calls := map[string]int{}
	for _, c := range guarded.Circuits() {
		calls[c.Name] = c.Totals.Successes + c.Totals.Failures
	}
	rig.Equal(t, "lines explained", len(foretold), len(lines))
	rig.Equal(t, "circuits", len(calls), len(lines)-1) // the watchdog has none
	for _, row := range foretold {
		switch {
		case row.Command == "cb watchdog":
		case row.Circuit == nil || calls[*row.Circuit] != tickCount:
			t.Errorf("the circuit of %q is not among %v, by\n%s", row.Command, calls, &explain.Printed)
		}
	}
	guarded.CB("status", "--check").Exits(0)
	rig.AlertHas(t, guarded.CB("status", "--json", "feed").Exits(0).Printed.String(), ticks.fields())
}

// files gives the name and the content of each file in out.
func (h *host) files() (all string) {
	paths, err := filepath.Glob(h.Path("out/*"))
	must(h, err)
	for _, path := range paths {
		name := "out/" + filepath.Base(path)
		all += fmt.Sprintf("%s: %q\n", name, h.portable(h.Read(name)))
	}
	return all
}

// mailOfJobs gives the letters, sorted, as they would be without cb's own lines, and those lines.
func (h *host) mailOfJobs() (letters, own []string) {
	for _, l := range h.letters() {
		var body strings.Builder
		for line := range strings.Lines(l.body) {
			if strings.HasPrefix(line, "cb: ") {
				own = append(own, line)
			} else {
				body.WriteString(line)
			}
		}
		if body.Len() > 0 {
			letters = append(letters, l.to+"\n"+l.subject+"\n"+body.String())
		}
	}
	slices.Sort(letters)
	return letters, own
}

// The backup works at the third attempt of its first run, and never again.
func theBackupLineRetries(t *testing.T, d daemon, u user) {
	h, ticks := newHost(t, u), nextTicks()
	h.writeScript("bin/backup", `id -u >>attempts; echo copying; [ $(wc -l <attempts) = 3 ] || { echo disk is away >&2; exit 2; }`)
	h.start(d, ticks.fields()+" "+backupCommand(t)+"\n")
	attempt := fmt.Sprintln(u.id)

	ticks.sleepPast(1)
	rig.Equal(t, "attempts of the first run", h.Read("attempts"), strings.Repeat(attempt, 3))
	rig.Equal(t, "its totals", h.Circuits("backup")[0].Totals, rig.Totals{Successes: 1})
	rig.Equal(t, "its letters", len(h.letters()), 0)

	ticks.sleepPast(tickCount)
	rig.Equal(t, "attempts", h.Read("attempts"), strings.Repeat(attempt, 3*tickCount))
	rig.Equal(t, "totals", h.Circuits("backup")[0].Totals, rig.Totals{Successes: 1, Failures: 3, Opens: 1})
	rig.AlertHas(t, fmt.Sprint(h.letters()), "disk is away", "backup: failing (3 failures in a row)")
	rig.AlertHas(t, h.CB("status", "backup").Exits(0).Printed.String(), "failing", "disk is away")
	rig.Equal(t, "its state", h.Circuits("backup")[0].State, "open")
	h.CB("status", "--check").Exits(1)
	h.CB("reset", "backup").Exits(0)
	rig.Equal(t, "the state after a reset", h.Circuits("backup")[0].State, "closed")
	h.CB("status", "--check").Exits(0)
}

// backupCommand is that of the README's line, with a delay that lets every attempt fit in a minute.
func backupCommand(t *testing.T) string {
	parts := regexp.MustCompile(`(cb run --name backup .*--retry-delay )\S+(.*)`).FindStringSubmatch(rig.Doc(t, "README.md"))
	if parts == nil {
		t.Fatal("the README has no backup line with --retry-delay")
	}
	return parts[1] + "1s" + parts[2]
}

// Debian's cron drops a file that its group can write, and says so only in its log.
func aLineThatStopsIsReported(t *testing.T) {
	ntfy, h := testbed.StartNtfy(t), newHost(t, root)
	ticks := nextTicks()
	h.ConfigureAlerts("[defaults]\ngrace = '20s'\nalert = ['ntfy+http://%s/open-cron']\n", ntfy.Address)
	h.writeSystem("cron.d/feed", "SHELL="+rig.Binary+"\n* * * * * root CB_NAME=feed echo fetched >>fetches\n", 0o644)
	h.start(debian, "* * * * * cb watchdog /etc/cron.d/feed\n")
	setMode := func(mode os.FileMode) {
		must(t, os.Chmod(h.systemPath("cron.d/feed"), mode))
		must(t, os.Chtimes(h.systemPath("cron.d/feed"), time.Now(), time.Now())) // cron looks only at what has changed
	}
	after := func(tick int, events ...string) {
		t.Helper()
		ticks.sleepPast(tick)
		messages := ntfy.Messages("open-cron")
		if len(messages) != len(events) {
			t.Fatalf("after minute %d ntfy has %+v, want %q; the mail is %q", tick, messages, events, h.letters())
		}
		for i, event := range events {
			rig.AlertHas(t, messages[i].Title, "feed", event)
		}
	}

	after(1)
	fetched := h.Read("fetches")
	setMode(0o664)
	const ignored = "cron ignores this file"
	after(2, ignored) // the watchdog came within the job's grace
	after(3, ignored, "overdue")
	h.CB("status", "--check").Exits(1)
	setMode(0o644)
	after(4, ignored, "overdue", "recovered")
	h.CB("status", "--check").Exits(0)
	rig.Equal(t, "fetches", h.Read("fetches"), fetched+"fetched\n")
	rig.Equal(t, "letters", len(h.letters()), 3)
	rig.AlertHas(t, fmt.Sprint(h.letters()), ignored, "feed: overdue", "feed: recovered")
}
