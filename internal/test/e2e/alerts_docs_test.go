package e2e

import (
	"net/http"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// The page's config file is used as it stands, but with local receivers.
func TestAlertsPageMonitorsEveryJob(t *testing.T) {
	r := rig.New(t)
	pager, monitor := r.WebPager(), r.WebPager()
	monitor.Answer(testbed.Enforcing(t, testbed.Healthchecks))
	config := strings.NewReplacer("https://ntfy.example.com", pager.URL, "https://healthchecks.example.com", monitor.URL).Replace(blocksOfPage(t, "docs/alerts.md", "toml")[0])
	if strings.Count(config, "://") != strings.Count(config, "://127.0.0.1:") {
		t.Fatalf("the example would reach another machine:\n%s", config)
	}
	r.ConfigureAlerts("%s", config)

	r.CB("run", "--name", "web/feed", "--", "echo", "fine").Exits(0).Prints("").Says(0)
	pager.Answers(http.StatusServiceUnavailable)
	r.CB("run", "--name", "backup", "--threshold", "1", "--", "sh", "-c", "echo 'tar: /srv/data: Cannot open: No such file or directory' >&2; exit 2").Exits(2).Says(3, "warning")
	rig.Equal(t, "the pings", pingPaths(monitor.Accepted()), "/ping/PING_KEY/web-feed/start /ping/PING_KEY/web-feed /ping/PING_KEY/backup/start /ping/PING_KEY/backup/2")
	r.CB("alerts", "--send").Exits(1)
	pager.Answers(http.StatusOK)
	r.CB("alerts", "--send").Exits(0)
	rig.AlertHas(t, pager.Accepted()[0].Text, "tar: /srv/data: Cannot open", "More: cb status backup")
}
