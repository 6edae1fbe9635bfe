package hosttest

import (
	"fmt"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

// newBusyHost has a job "backup" for each of two users, and one more for root and for shop.
func newBusyHost(t *testing.T) *host {
	h := newHost(t)
	install(h.Host, "rotate")
	install(h.deploy, "backup")
	install(h.shop, "backup", "till")
	return h
}

const everyJob = "deploy:backup root:rotate shop:backup shop:till"

func TestRootReadsEveryUsersCircuits(t *testing.T) {
	h := newBusyHost(t)
	fail(h.shop, "till")
	for _, command := range []string{"status", "history", "report"} {
		h.lists(command, everyJob)
		h.lists(command+" --user shop", "shop:backup shop:till")
		h.lists(command+" backup", "deploy:backup shop:backup")
		h.lists(command+" *t*", "root:rotate shop:till")
		has(t, h.CB(command).Exits(0).Printed.String(), "USER", "deploy", "shop")
		h.CB(command, "--user", "deploy", "till").Exits(1)
	}
	has(t, h.Stdout("cb report --html"), "<bdi>deploy</bdi>", "<bdi>shop</bdi>")
	has(t, h.Stdout("cb status backup"), "deploy", "shop")
	has(t, h.Stdout("cb status --prometheus"), `cb_consecutive_failures{circuit="till",owner="shop"} 3`)
	has(t, h.Stdout("cb status --prometheus --label owner=ops"), `cb_consecutive_failures{circuit="till",owner="ops"} 3`)
	h.CB("status", "--check").Exits(1).Says(1, "shop", "till")
	h.CB("status", "--check", "--user", "deploy").Exits(0)
	h.CB("logs", "till").Exits(0).Prints("shop broke\n")
	has(t, h.Stdout("cb __complete status ti 2>&1; cb __complete status --user '' 2>&1"), "till", "deploy")
}

func TestOnlyRootOfAWholeHostSeesOthers(t *testing.T) {
	h := newBusyHost(t)
	h.deploy.CB("status", "--user", "shop").Exits(125).Says(1, "for root only")
	h.CB("status", "--user", "nosuch").Exits(125).Says(1, "no user")
	h.CB("hold", "--user", "", "*").Exits(125)
	h.With("CB_STORE=/root/other.db").CB("status", "--user", "shop").Exits(125).Says(2, "whole-host")
	for _, user := range []*sandbox.Host{h.deploy, h.With("CB_STORE=/root/.local/state/cb/state.db")} {
		if listed := user.Stdout("cb status"); strings.Contains(listed, "till") || strings.Contains(listed, "USER") {
			t.Errorf("%s sees\n%s", user.Home(), listed)
		}
	}
}

func TestRootChangesEveryUsersCircuits(t *testing.T) {
	h := newBusyHost(t)
	h.CB("hold", "*", "--reason", "new disks").Exits(0).Says(4, "deploy: backup: held")
	h.held(everyJob)
	has(t, h.shop.Stdout("cb status till"), "new disks")
	h.CB("resume", "--user", "shop", "*").Exits(0)
	h.held("deploy:backup root:rotate")
	h.CB("reset", "--user", "deploy", "backup").Exits(0)
	h.CB("resume", "rotate").Exits(0)
	h.held("")
	h.CB("mute", "till", "--for", "1h").Exits(0)
	has(t, h.shop.Stdout("cb status till"), "muted")
	h.CB("forget", "till").Exits(0)
	h.CB("forget", "--user", "deploy", "backup").Exits(0)
	h.lists("status", "root:rotate shop:backup")
	rig.Equal(t, "root's files in the homes", h.Stdout("find /home -mindepth 1 -user root"), "")
}

func TestANameThatSeveralUsersHave(t *testing.T) {
	h := newBusyHost(t)
	for _, command := range []string{"hold", "resume", "reset", "forget", "logs", "try", "mute --for 1h"} {
		h.CB(append(strings.Fields(command), "backup")...).Exits(125).Says(2, "deploy", "shop", "--user")
	}
	h.CB("hold", "till", "backup").Exits(125)
	h.held("")

	install(h.Host, "backup", "till")
	h.CB("hold", "backup").Exits(0)
	h.held("root:backup")

	h.Stdout("cd .local/state/cb && mv state.db aside && mkdir state.db")
	h.CB("forget", "till").Exits(125).Says(2, "root may have", "--user")
	h.shop.CB("status", "till").Exits(0)
}

func TestHoldingTheHostWaitsForEveryRun(t *testing.T) {
	h := newHost(t)
	const long = "cb run -n long -- sh -c 'touch gate; while [ -e gate ]; do sleep .05; done'"
	const elsewhere = "cb run -n short --store /home/deploy/other.db -- true"
	h.deploy.Crontab("PATH=/usr/local/bin:/usr/bin\n@yearly " + long + "\n@yearly " + elsewhere + "\n")
	h.deploy.Stdout(elsewhere)
	run := h.deploy.Sh(long)
	until(t, "the run is going", func() bool { return h.deploy.Exists("gate") })
	h.lists("ps", "deploy:long")
	h.lists("ps --user shop", "")
	has(t, h.Stdout("cb ps"), "USER", "deploy")
	has(t, h.CB("hold", "long", "--wait", "1ms").Exits(1).Said.String(), "deploy: long: still running")

	holder := h.CB("hold", "*", "--wait", "10min")
	until(t, "the other store is held meanwhile", func() bool { return h.deploy.Sh(elsewhere).ExitCode() == rig.Skipped })
	h.deploy.Stdout("rm gate")
	holder.Exits(0)
	h.lists("ps", "")
	run.Exits(0)
}

func TestLinesInSeveralStores(t *testing.T) {
	h, port := newHost(t), testbed.FreePort(t)
	testbed.StartRedis(t, "--port", port)
	var table strings.Builder
	stores := map[string]string{"filed": "/home/deploy/other.db", "served": "redis://127.0.0.1:" + port}
	for name, store := range stores {
		fmt.Fprintf(&table, "CB_STORE=%s\n@yearly %s\n", store, job(name))
		fail(h.deploy.With("CB_STORE="+store), name)
	}
	h.deploy.Crontab(underCb + table.String())
	fail(h.shop.With("CB_STORE="+stores["served"]), "stranger") // no line of this host's

	h.pass("opened deploy:filed", "opened deploy:served")
	h.quietPass()
	h.lists("status", "deploy:filed deploy:served")
	h.CB("hold", "*").Exits(0).Says(2)
	h.held("deploy:filed deploy:served")
	h.CB("resume", "*").Exits(0)
	for name, store := range stores {
		has(t, h.deploy.With("CB_STORE="+store).Stdout("cb status "+name), "@yearly")
		mend(h.deploy.With("CB_STORE="+store), name)
	}
	h.pass("recovered deploy:filed", "recovered deploy:served")
}

func TestAUserWhoCannotWriteAHomeGetsAStore(t *testing.T) {
	h := newHost(t)
	www := h.As("www-data")
	h.Write("/etc/cron.d/web", underCb+"@yearly www-data CB_NAME=web ls /missing\n", 0o644)
	has(t, www.StartLine("CB_NAME=web ls /missing").Exits(2).Mail(), "warning")
	for _, user := range []*sandbox.Host{h.Host, www} {
		has(t, user.CB("crontab", "/etc/cron.d/web").Exits(1).Printed.String(), "unguarded")
	}

	h.quietPass()
	rig.Equal(t, "the folder", h.Stdout("stat -c '%U %a' /var/lib/cb /var/lib/cb/33"), "root 755\nwww-data 700\n")
	h.CB("crontab", "/etc/cron.d/web").Exits(0)
	thrice(www, "CB_NAME=web ls /missing", 2)
	rig.Equal(t, "the state file is there", h.Exists("/var/lib/cb/33/state.db"), true)
	h.pass("opened www-data:web")
}

func TestAUserIsWatchedThoughNoFolderCanBeMade(t *testing.T) {
	h := newHost(t)
	const store = "CB_STORE=/home/deploy/other.db"
	h.deploy.Crontab(underCb + store + "\n@yearly " + job("backup") + "\n")
	fail(h.deploy.With(store), "backup")
	h.MakeReadOnly("/var/lib")
	h.pass("opened deploy:backup")
}

func TestRootHandlesAUsersAlerts(t *testing.T) {
	h := newHost(t)
	own := h.WebPager()
	own.Answers(503)
	h.deploy.Write(".config/cb/config.toml", fmt.Sprintf("[defaults]\nalert = %q\n", own.Webhook), 0o600)
	install(h.deploy, "backup")
	fail(h.deploy, "backup")
	h.lists("alerts", "deploy:backup")
	h.lists("alerts --user shop", "")
	h.CB("alerts", "--send").Exits(1)
	own.Answers(200)
	h.CB("alerts", "--send").Exits(0)
	h.CB("alerts", "--user", "deploy", "--test", "backup").Exits(0)
	own.Got("opened test")
	own.Answers(503)
	mend(h.deploy, "backup")
	h.CB("alerts", "--drop", "backup").Exits(0)
	h.lists("alerts", "")
	h.wasTold()
}
