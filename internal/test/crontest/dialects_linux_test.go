package crontest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/cron/crontab"
	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

// cronsZone is the daemon's TZ. It is not the sandbox's, and it has no summer time.
const cronsZone = "Asia/Tokyo"

// recorder is a shell that runs nothing. It keeps what it was given, under the script's first word.
const recorder = `#!/bin/sh
job=/root/ran/${2%% *}
printf %s "$2" >"$job"
cat >"$job.stdin"
printf %s "$PATH,$GREETING" >"$job.variables"
`

// Each daemon must start exactly the lines that cb says it will, and give them what cb says.
// cb is not told which daemon it is, or in which zone.
func TestDialects(t *testing.T) {
	if !*enabled {
		t.Skip("needs -cron")
	}
	for name, program := range map[string]string{"debian": "cron", "busybox": *busybox, "cronie": *cronie} {
		t.Run(name, func(t *testing.T) {
			if program == "" {
				t.Skip("needs -cronie")
			}
			d, err := crontab.DialectNamed(name)
			must(t, err)
			h := sandbox.New(t)
			h.CopyIn(rig.New(struct{ testing.TB }{t}).Needs(program), "/usr/sbin/crond", 0o755)
			compareDialect(h, &d)
		})
	}
}

// Only root may read the daemon's TZ, so another user's watchdog goes by the zone that is stored.
func TestAUsersWatchdogKeepsTheStoredZone(t *testing.T) {
	if !*enabled {
		t.Skip("needs -cron")
	}
	h := sandbox.New(t)
	user := h.As("deploy").With("TZ=Europe/Paris")
	zoneOf := func(name, want string) {
		user.Write("tab", "SHELL="+sandbox.Binary+"\n0 12 1 1 * CB_NAME=old true\n0 12 1 1 * CB_NAME="+name+" true\n", 0o644)
		rig.AlertHas(t, user.Stdout("cb watchdog tab && cb status --json "+name), "CRON_TZ="+want+" ")
	}
	zoneOf("old", "Europe/Paris") // no cron is running
	h.With("TZ=" + cronsZone).StartCron()
	zoneOf("old", "Europe/Paris")
	zoneOf("new", "UTC")
}

// sampleLines gives lines on which crons differ. JOB stands for a word that is new in each.
func sampleLines(tick time.Time) []string {
	minute, hour, day, weekday := tick.Minute(), tick.Hour(), tick.Day(), int(tick.Weekday())
	at, otherDay := fmt.Sprint(minute, " ", hour), day%28+1
	return []string{
		at + ` * * * JOB \%a \\b \c`,
		at + ` * * * JOB %one%two\%three \\ \\%four`,
		at + ` * * * JOB a\\%b`,
		at + ` * * * JOB 'a#b' # c`,
		at + ` * * * JOB ` + strings.Repeat("x", 1200),
		at + ` * * * -n JOB`,
		at + ` * * * -q JOB`,
		"-" + at + ` * * * JOB`,
		at + ` */2 * * JOB`,
		at + ` 2-31/2 * * JOB`,
		at + ` * * 7 JOB`,
		at + ` * * Mon-Sun JOB`,
		at + ` * 12-11 * JOB`,
		fmt.Sprintf("%s %d * %d JOB", at, otherDay, weekday),
		fmt.Sprintf("%s */32 * %d JOB", at, weekday),
		fmt.Sprintf("%s %d * 0-6 JOB", at, otherDay),
		fmt.Sprintf("%s 1-31 * %d JOB", at, (weekday+1)%7),
		fmt.Sprintf("%d %d-%d * * * JOB", minute, (hour+2)%24, (hour+1)%24),
		fmt.Sprintf("%d~%[1]d %d * * * JOB", minute, hour),
		fmt.Sprintf("%d/10 %d * * * JOB", minute, hour),
		"EMPTY=",
		"GREETING = 'hello'",
		at + ` * * * JOB`,
		"CRON_TZ=UTC",
		at + ` * * * JOB`,
		fmt.Sprintf("%d %d * * * JOB", minute, tick.UTC().Hour()),
	}
}

func compareDialect(h *sandbox.Host, d *crontab.Dialect) {
	zone, err := time.LoadLocation(cronsZone)
	must(h, err)
	tick := nextTicks().first.In(zone)
	h.Stdout("mkdir ran")
	h.Write("record", recorder, 0o755)
	h.Write("/etc/environment", "PATH=/opt:/usr/bin\n", 0o644)

	taken := []string{"SHELL=/root/record\n"}
	for i, text := range sampleLines(tick) {
		text = strings.Replace(text, "JOB", fmt.Sprint("job", i), 1) + "\n"
		lines, err := crontab.Parse(text, crontab.Format{Dialect: d, Root: true})
		must(h, err)
		refused := lines[0].Refusal() != nil
		if !d.SkipsBadLines {
			rig.Equal(h, "whether crontab refuses "+text, h.WithInput(strings.NewReader(text)).Start("crontab", "-n", "-").ExitCode() != 0, refused)
		}
		// Debian's cron would drop the table, and BusyBox's runs such a line at times of its own.
		if !refused || d.Name == "cronie" {
			taken = append(taken, text)
		}
	}
	table, files := strings.Join(taken, ""), []string{d.Spool + "/root"}
	h.Write(files[0], table, 0o600)
	for name, change := range map[string]string{"good": ":", "a.b": ":", "old~": ":", "shared": "chmod 664", "runnable": "chmod 755", "theirs": "chown deploy", "linked": "ln -t /root"} {
		file := "/etc/cron.d/" + name
		h.Write(file, fmt.Sprintf("SHELL=/root/record\n%d %d * * * root %s\n", tick.Minute(), tick.Hour(), name), 0o644)
		h.Stdout(change + " " + file)
		files = append(files, file)
	}
	h.With("TZ="+cronsZone, "PATH="+crontab.WidePath).Start("crond", "-f")
	time.Sleep(2 * time.Second) // for it to be running

	var rows []struct {
		File, Command string
		Line          int
		Next          time.Time
		Problems      []struct{ Kind string }
	}
	explain := h.CB(append([]string{"crontab", "--json"}, files...)...).Exits(1) // no job is a program
	must(h, json.Unmarshal(explain.Printed.Bytes(), &rows))
	time.Sleep(time.Until(tick.Add(15 * time.Second)))

	lines, err := crontab.Parse(table, crontab.Format{Dialect: d, Root: true})
	must(h, err)
	var foretold []string
	for _, row := range rows {
		if !row.Next.Equal(tick) || slices.ContainsFunc(row.Problems, func(p struct{ Kind string }) bool { return p.Kind == "ignored" }) {
			continue
		}
		if row.File != files[0] {
			foretold = append(foretold, row.Command)
			continue
		}
		line := lines[row.Line-1]
		script, stdin := line.Start()
		if script == "" || strings.HasPrefix(script, "-") { // an option that this cron takes for the command
			continue
		}
		job := strings.Fields(script)[0]
		foretold = append(foretold, job)
		got := []string{h.Read("ran/" + job), h.Read("ran/" + job + ".stdin"), h.Read("ran/" + job + ".variables")}
		if want := []string{script, stdin, d.Path + "," + line.Getenv("GREETING")}; !slices.Equal(got, want) {
			h.Errorf("%.80s got %.80q, and cb said %.80q", line.Text, got, want)
		}
	}
	ran := strings.Fields(h.Stdout(`ls ran | grep -v -e '^-' -e '\.stdin$' -e '\.variables$'`))
	slices.Sort(foretold)
	slices.Sort(ran)
	if h.Logf("%d jobs ran: %s", len(ran), ran); !slices.Equal(ran, foretold) || len(ran) < 5 {
		h.Errorf("cb foretold %s", foretold)
	}
}
