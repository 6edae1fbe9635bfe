package e2e

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

const (
	cbShell      = "SHELL=" + sandbox.Binary + "\n"
	deploysTable = "# nightly\n0 4 * * * CB_NAME=sync ls /srv/gone\nSHELL=/bin/bash\n0 5 * * * CB_NAME=tidy true\n"
	shopsTable   = "0 6 * * * CB_NAME=orders true\n"
	webTable     = "* * * * * www-data CB_NAME=feed true\n"
	systemTable  = "SHELL=/bin/sh\n17 * * * * root CB_NAME=hourly true\n"
)

// withJobs gives a host the tables of three users, and one of root's.
func withJobs(h *sandbox.Host) *sandbox.Host {
	h.As("deploy").Crontab(deploysTable)
	h.As("shop").Crontab(shopsTable)
	h.Write("/etc/cron.d/web", webTable, 0o644)
	h.Write("/etc/crontab", systemTable, 0o644)
	return h
}

// tablesOf gives every crontab, byte for byte, with its owner and mode.
func tablesOf(h *sandbox.Host) string {
	return h.As("root").Stdout(`for f in $(find /etc/crontab /etc/cron.d /var/spool/cron ! -type d | sort); do stat -c '%n %U:%G %a' $f; cat $f; done`)
}

// filesOf describes all that setup could change.
func filesOf(h *sandbox.Host) string {
	return h.As("root").Stdout(`find /etc /home /root /var/lib /var/spool -printf '%p %i %m %C@\n' | sort`)
}

func printedBy(p *rig.Process) string { return p.Exits(0).Printed.String() }

func TestSetupCoversAHostAndUndoGivesItBack(t *testing.T) {
	h := withJobs(sandbox.New(t))
	h.Write("/etc/anacrontab", "1\t5\tdaily\trun-parts \\\n/etc/cron.daily\n", 0o644)
	before, pager := tablesOf(h), h.WebPager()
	setup := h.Sh("umask 077; cb setup --yes --alert " + pager.Webhook + " --ping " + h.WebPager().Webhook)
	rig.AlertHas(t, printedBy(setup), "change deploy's crontab", "+ CB_SHELL=/bin/bash", "write: 1 5 daily "+sandbox.Binary+" -c 'run-parts /etc/cron.daily'", "Sent a test")
	setup.Says(0)
	pager.Got("test")
	rig.Equal(t, "the command in the test", strings.TrimSpace(strings.Split(pager.Alerts()[0].Text, "More: ")[1]), "cb status --check")
	rig.Equal(t, "deploy's table", h.As("deploy").Stdout("crontab -l"), cbShell+strings.Replace(deploysTable, "SHELL", "CB_SHELL", 1))
	rig.Equal(t, "the file in cron.d", h.Read("/etc/cron.d/web"), cbShell+webTable)
	rig.AlertHas(t, h.Read("/etc/cron.d/cb-watchdog"), "*/5 * * * * root "+sandbox.Binary+" watchdog --config /etc/cb/config.toml --ping file:/etc/cb/watchdog-ping\n")
	rig.AlertHas(t, h.Stdout("cb status"), "sync", "orders", "feed", "hourly")
	rig.AlertHas(t, h.Stdout("cat /var/lib/cb/0/crontabs/*"), deploysTable, shopsTable, webTable, systemTable)
	rig.Equal(t, "what a line of www-data's says", h.As("www-data").StartLine("CB_NAME=feed true").Exits(0).Mail(), "")
	rig.Equal(t, "the secret where others can read", h.As("deploy").Stdout("grep -rs "+rig.AlertSecret+" /etc /var /home /tmp; true"), "")
	rig.Equal(t, "the secret is printed", strings.Contains(setup.Printed.String(), rig.AlertSecret), false)

	after := tablesOf(h)
	rig.AlertHas(t, h.Stdout("cb setup --yes"), "nothing to change")
	rig.Equal(t, "the tables after a second run", tablesOf(h), after)

	h.Write("/etc/anacrontab", "1 5 daily cb -c 'run-parts /etc/cron.daily'\n", 0o644)
	rig.AlertHas(t, h.Stdout("cb setup --undo --yes"), "/etc/anacrontab, line 1 still calls cb -c")
	rig.Equal(t, "the tables after undo", tablesOf(h), before)
	rig.AlertHas(t, h.Stdout("cb status"), "feed")
	pager.Got("test")
}

func TestSetupTakesOnlyAConfigFileThatTheJobsRead(t *testing.T) {
	shop := withJobs(sandbox.New(t)).As("shop")
	shop.Write("my.toml", "", 0o600)
	before := filesOf(shop)
	shop.Sh("cb setup --yes --config my.toml").Exits(125).Says(2, "would not read", "CB_CONFIG=/home/shop/my.toml")
	rig.Equal(t, "the files", filesOf(shop), before)
	shop.Crontab("CB_CONFIG=/home/shop/my.toml\n" + shopsTable)
	rig.AlertHas(t, shop.Stdout("cb setup --yes --config my.toml; crontab -l"), "watchdog --config /home/shop/my.toml")
}

func TestSetupByAUser(t *testing.T) {
	h := withJobs(sandbox.New(t))
	shop, pager, monitor := h.As("shop"), h.WebPager(), h.WebPager()
	const table = shopsTable + "0 7 * * * printf 'a\\r'\n0 8 * * * echo b\r\n# \\r\n"
	shop.Crontab(table)
	shop.Write(".config/cb/config.toml", fmt.Sprintf("[defaults]\nalert = %q\n", pager.Webhook), 0o644)
	stored := func() string { return strings.SplitN(shop.StoredCrontab(), "\n", 4)[3] } // crontab -l would hide the CR

	for range 2 {
		shop.CB("setup", "--yes", "--alert", pager.Webhook, "--ping", monitor.Webhook).Exits(0)
		rig.Equal(t, "the table", stored(), cbShell+table+"*/5 * * * * "+sandbox.Binary+" watchdog --ping file:/home/shop/.config/cb/watchdog-ping\n")
	}
	pager.Got("test test")
	shop.StartLine(sandbox.Binary + " watchdog --ping file:/home/shop/.config/cb/watchdog-ping").Exits(0)
	rig.Equal(t, "the pings", len(monitor.Seen()), 1)
	rig.Equal(t, "another's table", h.As("deploy").Stdout("crontab -l"), deploysTable)
	rig.Equal(t, "the secret where others can read", h.As("deploy").Stdout("grep -rs "+rig.AlertSecret+" /etc /var /home /tmp; true"), "")
	shop.CB("setup", "--undo", "--yes").Exits(0)
	rig.Equal(t, "the table after undo", stored(), table)

	guest := h.AddUser("guest")
	rig.AlertHas(t, guest.Stdout("cb setup --yes"), "no destination")
	rig.Equal(t, "a first table", guest.Stdout("crontab -l"), cbShell+"*/5 * * * * "+sandbox.Binary+" watchdog\n")
}

// asked starts cb setup on a terminal, and returns when it has asked.
func asked(h *sandbox.Host) (answer func(string) *rig.Process) {
	keys, keyboard := io.Pipe()
	h.Cleanup(func() { keyboard.Close() })
	h.Sh("rm -f screen").Exits(0)
	p := h.WithInput(keys).Sh("script -qec 'cb setup' /dev/null >screen")
	until(h, "setup asks", func() bool { return strings.HasSuffix(h.Read("screen"), "[y/N] ") })
	return func(text string) *rig.Process {
		_, err := io.WriteString(keyboard, text)
		must(h, err)
		must(h, keyboard.Close())
		return p
	}
}

func TestSetupAsksFirst(t *testing.T) {
	for _, name := range []string{"root", "shop"} {
		t.Run(name, func(t *testing.T) {
			h := withJobs(sandbox.New(t)).As(name)
			files, tables, shop := filesOf(h), tablesOf(h), h.As("shop")
			rig.AlertHas(t, h.Stdout("cb setup --dry-run --yes --alert "+h.WebPager().Webhook), "change shop's crontab\n  + "+cbShell)
			h.CB("setup").Exits(125).Says(2, "no terminal", "--yes")
			h.CB("setup", "--undo").Exits(125)
			rig.Equal(t, "the files", filesOf(h), files)
			asked(h)("\n").Exits(1)
			rig.Equal(t, "the tables after a no", tablesOf(h), tables)

			const edited = shopsTable + "0 7 * * * date\n"
			answer := asked(h)
			shop.Crontab(edited)
			answer("y\n").Exits(125)
			rig.AlertHas(t, h.Read("screen"), "shop's crontab: it has been edited meanwhile")
			rig.Equal(t, "the table that was edited", shop.Stdout("crontab -l"), edited)

			asked(h)("y\n").Exits(0)
			rig.AlertHas(t, shop.Stdout("crontab -l"), cbShell+edited)
		})
	}
}

func TestSetupRefusesBadInputAndChangesNothing(t *testing.T) {
	h := withJobs(sandbox.New(t))
	h.Write("/etc/cron.d/refused", "61 * * * * root true\n", 0o644)
	h.Write("/etc/cron.d/orphan", "0 4 * * * ghost true\n", 0o644)
	h.Write("/etc/cron.d/old.bak", webTable, 0o644)
	h.Write("/root/broken.toml", "[defaults\n", 0o600)
	h.Sh("cp " + sandbox.Binary + " /root/cb; install -D " + sandbox.Binary + " /opt/open/cb; chmod 777 /opt/open; install -o shop " + sandbox.Binary + " /opt/cb; ln -s open/cb /opt/link").Exits(0)
	files := filesOf(h)
	refuses := func(h *sandbox.Host, command, why string) {
		t.Helper()
		rig.AlertHas(t, h.Sh(command+" --yes").Exits(125).Said.String(), why)
		rig.Equal(t, "the files after "+command, filesOf(h), files)
	}
	for command, why := range map[string]string{
		"cb setup /etc/cron.d/refused":        "line 1",
		"cb setup /etc/cron.d/orphan":         "no user",
		"cb setup /etc/cron.d/old.bak":        "name",
		"cb setup /etc/cron.d/missing":        "no such file",
		"cb setup --alert pager":              "--alert",
		"cb setup --alert file:/missing":      "/missing",
		"cb setup --ping pager":               "--ping",
		"cb setup --cron vixie":               "--cron",
		"cb setup --store /root/other.db":     "--store",
		"cb setup --config /root/broken.toml": "broken.toml",
		"/root/cb setup":                      "cannot run /root/cb",
		"/opt/open/cb setup":                  "may change /opt/open",
		"/opt/link setup":                     "may change /opt/open",
		"/opt/cb setup":                       "may change /opt/cb",
	} {
		refuses(h, command, why)
	}
	refuses(h.As("deploy"), "/opt/cb setup", "may change /opt/cb")
	refuses(h.As("deploy"), "cb setup /etc/cron.d/web", "only root")
	undo := h.MakeReadOnly("/etc")
	refuses(h, "cb setup", "read-only")
	undo()

	// Tables that were not named are left alone, and are no trouble to the first pass.
	pager := h.WebPager()
	h.As("shop").Crontab("CB_SHELL=/bin/bash\n" + shopsTable)
	h.Write("/etc/cron.d/moved", "SHELL=/opt/gone/cb\n0 4 * * * root true\n", 0o644)
	rig.AlertHas(t, printedBy(h.CB("setup", "--yes", "--alert", pager.Webhook)),
		"refused stays as it is", "orphan stays as it is", "old.bak stays as it is", "shop's crontab, line 2 is not covered", "/opt/gone/cb, is missing")
	rig.Equal(t, "the refused table", h.Read("/etc/cron.d/refused"), "61 * * * * root true\n")
	pager.Got("test")
}

func TestSetupLeavesAPackagesFileUnlessItIsNamed(t *testing.T) {
	h := withJobs(sandbox.New(t))
	h.Write("/usr/share/web/jobs", webTable, 0o644)
	h.Write("/var/lib/dpkg/status", "Package: web\nStatus: install ok installed\nMaintainer: none\nArchitecture: all\nVersion: 1\nDescription: a test\n", 0o644)
	h.Write("/var/lib/dpkg/info/web.list", "/etc/cron.d/web\n/etc/crontab\n/usr/share/web/jobs\n", 0o644)
	rig.AlertHas(t, h.Stdout("ln -s /usr/share/web/jobs /etc/cron.d/link; cb setup --yes"), "/etc/cron.d/web stays as it is: a package owns it", "a package owns /etc/crontab")
	rig.Equal(t, "the package's files", h.Read("/etc/cron.d/web")+h.Read("/etc/cron.d/link"), webTable+webTable)
	h.Sh("cd /etc/cron.d && cb setup --yes web link && test -L link").Exits(0)
	rig.Equal(t, "the files once they are named", h.Read("/etc/cron.d/web")+h.Read("/etc/cron.d/link"), cbShell+webTable+cbShell+webTable)
	h.CB("setup", "--undo", "--yes").Exits(0)
	rig.Equal(t, "the files after undo", h.Read("/etc/cron.d/web")+h.Read("/etc/cron.d/link"), webTable+webTable)
}

func TestSetupStartsATimerUnderSystemd(t *testing.T) {
	h := withJobs(sandbox.NewWithSystemd(t))
	before, monitor := tablesOf(h), h.WebPager()
	h.CB("setup", "--yes", "--ping", monitor.Webhook).Exits(0)
	h.Sh("systemctl is-enabled cb-watchdog.timer && systemctl is-active cb-watchdog.timer && systemctl start cb-watchdog.service").Exits(0)
	monitor.AwaitRequests(1)
	rig.Equal(t, "cron has a watchdog too", h.Exists("/etc/cron.d/cb-watchdog"), false)
	rig.Equal(t, "the secret in a unit", h.Stdout("grep -r "+rig.AlertSecret+" /etc/systemd; true"), "")
	rig.AlertHas(t, h.Stdout("cb setup --yes"), "nothing to change")
	rig.AlertHas(t, h.Stdout("systemctl stop cb-watchdog.timer; cb setup --yes; systemctl is-active cb-watchdog.timer"), "start cb-watchdog.timer")

	h.CB("setup", "--undo", "--yes").Exits(0)
	rig.Equal(t, "what is left", h.Stdout("find /etc/systemd -name 'cb-*'; systemctl list-timers --no-legend"), "")
	rig.Equal(t, "the tables after undo", tablesOf(h), before)
}

func TestSetupUnderBusyBox(t *testing.T) {
	h := sandbox.New(t)
	const spool, own = "/var/spool/cron/crontabs/", "SHELL=/bin/bash\n0 5 * * * true\n"
	h.Write(spool+"shop", shopsTable, 0o600)
	h.Write(spool+"deploy", own, 0o600)
	rig.AlertHas(t, h.Stdout("cb setup --yes --cron busybox"), "deploy's crontab stays as it is")
	rig.Equal(t, "root's table", h.Read(spool+"root"), cbShell+"*/5 * * * * "+sandbox.Binary+" watchdog --config /etc/cb/config.toml --cron busybox\n")
	rig.Equal(t, "the others", h.Read(spool+"shop")+h.Read(spool+"deploy"), cbShell+shopsTable+own)
	rig.AlertHas(t, h.Stdout("cb setup --yes"), "nothing to change") // it remembers the --cron
	h.CB("setup", "--undo", "--yes").Exits(0)
	rig.Equal(t, "the tables after undo", h.Read(spool+"root")+h.Read(spool+"shop"), shopsTable)

	h.Sh("sed -i '/^root:/s,/bin/sh,/bin/bash,' /etc/passwd").Exits(0)
	rig.AlertHas(t, h.Stdout("cb setup --dry-run --cron busybox"), "would not pass on its own shell, /bin/bash")
}

func TestTheFirstPassCannotFailSetup(t *testing.T) {
	h := withJobs(sandbox.New(t))
	pager := h.WebPager()
	h.Sh("mkdir -p .local/state/cb/state.db").Exits(0)
	setup := h.CB("setup", "--yes", "--alert", pager.Webhook).Exits(0)
	rig.AlertHas(t, setup.Said.String(), "state.db")
	pager.Got("trouble test")
}
