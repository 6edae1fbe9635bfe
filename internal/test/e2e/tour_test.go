package e2e

import (
	"regexp"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

// The blocks of the first page follow one another in one shell.
func TestTheTourDoesWhatItSays(t *testing.T) {
	r := rig.New(t)
	p := r.Command("sh", "-euc", strings.Join(blocks(t, "sh tour"), "")).Begin().Exits(0)
	rig.Equal(t, "exit codes", strings.Join(regexp.MustCompile(`(?m)^exit \d+$`).FindAllString(p.Printed.String(), -1), ", "), "exit 7, exit 7, exit 7, exit 75")
	rig.Equal(t, "cb logs shows the error", strings.Contains(p.Printed.String(), "\nno route to the feed\n"), true)
	rig.Equal(t, "alerts", regexp.MustCompile(`(?s): failing.*no route to the feed.*recovered`).MatchString(r.Read("alerts.txt")), true)
	rig.Equal(t, "state", r.With("CB_STORE=" + r.Path("state.db")).Circuits("feed")[0].State, "closed")
}

// The README's crontab, with the config file of the first page, sends the README's alert.
func TestTheReadmeShowsARealAlert(t *testing.T) {
	c := newCron(t, blocksOfPage(t, "README.md", "crontab")[0])
	pager := c.WebPager()
	c.ConfigureAlerts("%s", strings.Replace(blocksOfPage(t, "docs/start.md", "toml")[0], "https://ntfy.example.com", pager.URL, 1))
	c.jobsDo("echo 'curl: (6) Could not resolve host: example.com' >&2; exit 6")
	watchdog, job := c.lines[0], c.lines[1]

	c.start(watchdog).Exits(0).Says(0)
	c.start(job).Exits(6).Says(1)
	c.start(job).Exits(6).Says(1)
	c.start(job).Exits(6).Says(2, "failing")
	sameAlert(t, pager.Accepted()[0], blocksOfPage(t, "README.md", "text")[0])
	rig.Equal(t, "the job is watched", strings.Contains(c.CB("status", "--json").Exits(0).Printed.String(), `*/5 * * * *"`), true)
}
