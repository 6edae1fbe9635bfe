package e2e

import (
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

func TestUndoKeepsLaterEditsAndTakesOutAPersonsLines(t *testing.T) {
	h := withJobs(sandbox.New(t))
	deploy, shop := h.As("deploy"), h.As("shop")
	h.CB("setup", "--yes").Exits(0)
	deploy.Sh("(crontab -l; echo '0 7 * * * cb run -- date') | crontab -").Exits(0)
	shop.Crontab("CB_SHELL=/bin/bash -o pipefail\n" + cbShell + shopsTable + "@hourly cb watchdog\n")
	h.Write("/etc/cb/config.toml", "[broken", 0o600)

	rig.AlertHas(t, h.Stdout("cb setup --undo --yes"), "deploy's crontab, line 5 still calls cb run", "SHELL takes no options")
	rig.Equal(t, "deploy's table", deploy.Stdout("crontab -l"), deploysTable+"0 7 * * * cb run -- date\n")
	rig.Equal(t, "shop's table", shop.Stdout("crontab -l"), "SHELL=/bin/bash\n"+shopsTable)
	rig.Equal(t, "the config file", h.Read("/etc/cb/config.toml"), "[broken")
}

func TestUndoLeavesAnotherCbAtWork(t *testing.T) {
	h := withJobs(sandbox.New(t))
	h.Sh("cb setup --yes && cp " + sandbox.Binary + " /usr/bin/cb").Exits(0)
	before := tablesOf(h)
	rig.AlertHas(t, h.Stdout("/usr/bin/cb setup --undo --yes"), "the watchdog stays", "keeps another cb")
	rig.Equal(t, "the tables", tablesOf(h), before)
}

func TestUndoFollowsNoLinkIntoAUsersFolder(t *testing.T) {
	h := sandbox.New(t)
	h.As("shop").Write("jobs", cbShell+webTable, 0o644)
	rig.AlertHas(t, h.Stdout("ln -s /home/shop/jobs /etc/cron.d/shop; cb setup --undo --yes"), "/etc/cron.d/shop stays as it is")
	rig.Equal(t, "the user's file", h.Read("/home/shop/jobs"), cbShell+webTable)
}

// The jobs ran while cb was away, so the times that it did not see were not missed.
func TestSetupAfterUndoPagesNobody(t *testing.T) {
	for _, name := range []string{"root", "shop"} {
		t.Run(name, func(t *testing.T) {
			h := sandbox.New(t).As(name)
			shop, pager := h.As("shop"), h.WebPager()
			shop.Crontab(shopsTable)
			shop.Write(".config/cb/config.toml", "[circuit.orders]\nschedule = \"1h\"\n", 0o600)
			h.CB("setup", "--yes", "--alert", pager.Webhook).Exits(0)
			scheduled := func() string { return shop.Stdout("cb status --json orders | grep due_at") }
			first := scheduled()
			h.CB("setup", "--undo", "--yes").Exits(0)
			time.Sleep(time.Second) // a due time has whole seconds
			h.CB("setup", "--yes").Exits(0).Says(0)
			rig.Equal(t, "the due time is the old one", scheduled() == first, false)
			pager.Got("test")
		})
	}
}
