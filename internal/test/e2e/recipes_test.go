package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"cb/internal/test/testbed/rig"
)

// cron runs the lines of a crontab from the manual, with scripts in the place of its jobs.
type cron struct {
	*rig.Rig
	shell string
	lines []string // the commands, without their times
}

// The programs that the manual's lines run, as paths from the home folder.
const jobsOfTheManual = `shop/sync.sh shop/backup.sh bin/backup bin/curl bin/pg_dump bin/restic bin/php bin/upload
	bin/sync-orders bin/sync-stock bin/sync-mirror bin/make-report`

func newCron(t *testing.T, crontab string) *cron {
	r := rig.New(t)
	path := "PATH=" + r.Path("bin") + ":" + strings.TrimSuffix(rig.Binary, "/cb") + ":" + os.Getenv("PATH")
	crontab = strings.NewReplacer("/usr/bin/cb", rig.Binary, "/bin/bash", r.Needs("bash")).Replace(offline(t)(crontab))
	c := &cron{Rig: r.With(path), shell: "sh"}
	c.Write("crontab", path+"\nHOME="+r.Dir+"\n"+crontab)
	c.install("bin/crontab", "cat "+r.Path("crontab"))
	c.jobsDo("")
	for line := range strings.Lines(crontab) {
		if variable := regexp.MustCompile(`^(\w+)=(.*)`).FindStringSubmatch(line); variable != nil {
			c.Rig = c.With(variable[0])
			if variable[1] == "SHELL" {
				c.shell = variable[2]
			}
		} else if fields := strings.SplitN(strings.TrimSpace(line), " ", 6); len(fields) == 6 {
			c.lines = append(c.lines, fields[5])
		}
	}
	return c
}

func (c *cron) install(path, script string) {
	c.Write(path, "#!/bin/sh\n"+script+"\n")
	must(c, os.Chmod(c.Path(path), 0o755))
}

func (c *cron) jobsDo(script string) {
	for job := range strings.FieldsSeq(jobsOfTheManual) {
		c.install(job, script)
	}
}

// start gives a line with --splay a terminal for stdin, which spares it the sleep.
func (c *cron) start(line string) *rig.Process {
	p := c.Command(c.shell, "-c", line)
	if strings.Contains(line, "--splay") {
		keyboard, tty, err := pty.Open()
		must(c, err)
		c.Cleanup(func() { keyboard.Close() })
		defer tty.Close()
		p.Stdin = tty
	}
	return p.Begin()
}

// recipe gives the block of a kind that has a phrase in it.
func recipe(t *testing.T, kind, phrase string) string {
	for _, block := range blocks(t, kind) {
		if strings.Contains(block, phrase) {
			return block
		}
	}
	t.Fatalf("no %s block has %q", kind, phrase)
	return ""
}

func TestTheDumpRecipeNoticesAFailedDumpAndKeepsTheLastGoodOne(t *testing.T) {
	c := newCron(t, strings.Replace(recipe(t, "crontab", "pg_dump"), " -- ", " --retry-delay 1ms -- ", 1))
	c.jobsDo("[ -e tried ] && echo whole && exit; : >tried; echo half; exit 1")
	c.start(c.lines[0]).Exits(0).Says(0)
	c.jobsDo("echo no database >&2; exit 1")
	c.start(c.lines[0]).Exits(1).Says(3, "no database")
	c.Sh("gzip -dc *.gz").Exits(0).Prints("whole\n")
}

func TestTheOutputRecipesNoticeAJobThatExitsZero(t *testing.T) {
	c := newCron(t, recipe(t, "crontab", "--fail-on-stderr"))
	c.jobsDo("echo 'no ERROR here'; echo 'PHP Fatal error: no database'")
	c.start(c.lines[0]).Exits(1).Says(1, "PHP Fatal error: no database")
	c.jobsDo("echo 'no ERROR here'; echo 'a notice' >&2")
	c.start(c.lines[0]).Exits(0).Prints("").Says(0)
}

func TestTheCronicRecipeMailsWhenCronicDoes(t *testing.T) {
	c := newCron(t, recipe(t, "crontab", "--fail-on-stderr"))
	mails := func(p *rig.Process) bool {
		p.ExitCode()
		return p.Printed.String()+p.Said.String() != ""
	}
	for _, job := range []struct {
		script string
		code   int // of cb
	}{
		{"", 0}, {"echo fine", 0}, {"echo warning >&2", 1}, {"echo half; exit 3", 3}, {"echo fine; printf x >&2", 1}, {"echo broken >&2; exit 4", 4},
	} {
		c.jobsDo(job.script)
		want := job.code != 0
		rig.Equal(t, "cb mails for "+job.script, mails(c.start(c.lines[1]).Exits(job.code)), want)
		for _, wrapper := range []string{"cronic", "chronic -e"} {
			if _, err := exec.LookPath(strings.Fields(wrapper)[0]); err == nil {
				rig.Equal(t, wrapper+" mails for "+job.script, mails(c.Sh(wrapper+" sync-stock")), want)
			}
		}
	}
}

// To pass the week, the test shortens it.
func TestTheDriveRecipeIsSilentForAWeek(t *testing.T) {
	c := newCron(t, recipe(t, "crontab", "mountpoint"))
	pager := c.WebPager()
	c.ConfigureAlerts("[defaults]\nalert = %q\ngrace = 0", pager.Webhook)
	c.install("bin/mountpoint", "test -e drive")
	c.jobsDo("echo >>ran")
	for range 7 {
		c.start(c.lines[0]).Exits(75).Prints("").Says(0)
	}
	c.CB("watchdog").Exits(0).Says(0)
	c.CB("status", "--check").Exits(0)
	rig.Equal(t, "due in a week", strings.Contains(c.CB("status").Exits(0).Printed.String(), "due in 7d"), true)
	pager.Got("")

	weekLater := strings.ReplaceAll(c.lines[0], " 1w", " 1ns")
	c.start(weekLater).Exits(75).Says(1, "exit code 75")
	c.CB("watchdog").Exits(0).Says(1, "overdue")
	rig.Equal(t, "backups without the drive", c.Read("ran"), "")
	c.Write("drive", "")
	c.start(c.lines[0]).Exits(0).Says(1, "recovered")
	rig.Equal(t, "backups", c.Read("ran"), "\n")
	pager.Got("reminder overdue recovered")
}

func TestTheFlappingRecipeGivesTwoAlerts(t *testing.T) {
	for successes, want := range map[string]string{"6": "opened recovered", "1": "opened recovered opened recovered opened recovered"} {
		t.Run(successes, func(t *testing.T) {
			c := newCron(t, strings.Replace(recipe(t, "crontab", "--successes"), "--successes 6", "--successes "+successes, 1))
			pager := c.WebPager()
			c.ConfigureAlerts("[defaults]\nalert = %q", pager.Webhook)
			c.jobsDo("exit $CODE")
			for _, code := range "1110" + "11100000" + "111000000" {
				c.With("CODE=" + string(code)).Sh(c.lines[0]).Exits(int(code - '0'))
			}
			pager.Got(want)
		})
	}
}

// The API refuses its first ten requests, and one item for ever. The cooldowns are shortened.
func TestTheBatchRecipeLosesNoItem(t *testing.T) {
	c := newCron(t, "")
	items := strings.Fields("a b c d e f g h i j k l m n o p")
	c.Write("items.txt", strings.Join(items, "\n")+"\nbad item\n")
	c.install("bin/upload", `echo >>requests; test $(wc -l <requests) -gt 10 && test "$1" != "bad item" && echo "$1" >>uploaded`)
	c.Sh(strings.NewReplacer(" 5s ", " 10ms ", " 2m ", " 20ms ").Replace(recipe(t, "sh batch", "xargs"))).ExitCode()

	uploaded := strings.Fields(c.Read("uploaded"))
	slices.Sort(uploaded)
	rig.Equal(t, "uploaded", strings.Join(uploaded, " "), strings.Join(items, " "))
	rig.Equal(t, "failed", c.Read("failed.txt"), "bad item\n")
}

// The workers wait out an outage without a request. Here their wait is short, so each try is a skip.
func TestTheBatchRecipeSparesAnAPIThatIsDown(t *testing.T) {
	const threshold, workers = 3, 4
	c := newCron(t, "")
	c.Write("items.txt", "a\nb\nc\nd\n")
	c.install("bin/upload", "echo >>requests; exit 1")
	c.Sh(strings.NewReplacer(" 1h ", " 1ms ", " 5s ", " 1h ", " 2m ", " 1h ").Replace(recipe(t, "sh batch", "xargs"))).ExitCode()

	if requests := len(c.Read("requests")); requests < threshold || requests >= threshold+workers {
		t.Errorf("%d requests", requests)
	}
	rig.Equal(t, "items in failed.txt", len(strings.Fields(c.Read("failed.txt"))), workers)
}

func TestTheWeeklyReportLinesGiveATableAndAPage(t *testing.T) {
	c := newCron(t, recipe(t, "crontab", "--html"))
	c.CB("run", "--name", "db/backup", "false").Exits(1)
	rig.AlertHas(t, c.start(c.lines[0]).Exits(0).Printed.String(), "FAILS", "db/backup")
	c.start(c.lines[1]).Exits(0).Prints("").Says(0)
	rig.AlertHas(t, c.Read("report.html"), "<html", "db/backup")
}
