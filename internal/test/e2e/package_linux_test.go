package e2e

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

var builtDeb = flag.String("deb", "", "the whole path of a package from goreleaser, to try in place of a small one of the test's own")

const preRemove = "internal/tools/preremove.sh"

// withPackage takes a host's cb away, and gives what installs or upgrades the package.
func withPackage(h *sandbox.Host) (install func()) {
	if *builtDeb != "" {
		h.CopyIn(*builtDeb, "cb.deb", 0o644)
	} else {
		h.Write("deb/DEBIAN/control", "Package: cb\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: a test\n", 0o644)
		h.Write("deb/DEBIAN/prerm", rig.Doc(h, preRemove), 0o755)
		h.Sh("install -D " + sandbox.Binary + " deb/usr/bin/cb && dpkg-deb -Znone --build deb cb.deb").Exits(0)
	}
	h.Start("rm", sandbox.Binary).Exits(0)
	return func() { h.Sh("dpkg --install cb.deb").Exits(0) }
}

func TestThePackageFromInstallToRemoval(t *testing.T) {
	h, ntfy := sandbox.New(t), testbed.StartNtfy(t)
	install := withPackage(h)
	h.As("deploy").Crontab("SHELL=/bin/bash\n@reboot echo ${BASH##*/} >>/tmp/deploy; tar cf - /srv/gone 2>/dev/null | gzip >site.tgz\n")
	h.As("shop").Crontab("@reboot echo sh >>/tmp/shop; ./orders >>orders.log 2>&1\n")
	h.As("shop").Write("orders", "#!/bin/sh\necho the database is away >&2\nexit 3\n", 0o755)
	h.Write("/etc/cron.d/web", "@reboot www-data echo sh >>/tmp/web; refresh-feed >/dev/null 2>&1\n", 0o644)
	before, boots := tablesOf(h), 0
	boot := func() {
		h.Sh("rm -f /run/crond.reboot").Exits(0)
		cron := h.StartCron()
		boots++
		want := strings.Repeat("bash\n", boots) + strings.Repeat("sh\n", 2*boots)
		until(t, "each job has run, in its own shell", func() bool { return h.Read("/tmp/deploy")+h.Read("/tmp/shop")+h.Read("/tmp/web") == want })
		until(t, "each job has ended", func() bool { return h.Start("pgrep", "-u", "deploy,shop,www-data").ExitCode() == 1 })
		must(t, cron.Process.Kill())
		cron.ExitCode()
	}

	install()
	h.CB("setup", "--yes", "--alert", "ntfy+http://"+ntfy.Address+"/open").Exits(0)
	for range 3 {
		boot()
	}
	h.CB("watchdog").Exits(0)
	pages := ntfy.Messages("open")
	rig.Equal(t, "the pages, with the test", len(pages), 4)
	for user, cause := range map[string]string{"deploy": "/srv/gone: Cannot stat", "shop": "the database is away", "www-data": "refresh-feed: not found"} {
		if !slices.ContainsFunc(pages, func(m testbed.NtfyMessage) bool {
			return strings.Contains(m.Title+m.Message, user) && strings.Contains(m.Message, cause)
		}) {
			t.Errorf("no page names %s and %q: %+v", user, cause, pages)
		}
	}

	covered := tablesOf(h)
	install()
	rig.Equal(t, "the tables after an upgrade", tablesOf(h), covered)
	boot()

	undo := h.MakeReadOnly("/etc")
	h.Sh("dpkg --remove cb").Exits(1)
	rig.Equal(t, "cb stays while tables need it", h.Exists("/usr/bin/cb"), true)
	undo()
	h.RemovePackage("cb")
	rig.Equal(t, "cb is still there", h.Exists("/usr/bin/cb"), false)
	rig.Equal(t, "the tables after removal", tablesOf(h), before)
	boot()
}

func TestThePackagesScriptActsOnlyOnRemoval(t *testing.T) {
	rig.AlertHas(t, rig.Doc(t, ".goreleaser.yaml"), "preremove: "+preRemove)
	h := sandbox.New(t)
	h.Write("preremove", rig.Doc(t, preRemove), 0o755)
	h.Sh("./preremove remove").Exits(0) // cb is not there
	h.Write("/usr/bin/cb", "#!/bin/sh\necho \"$@\"\n", 0o755)
	for _, args := range []string{"upgrade 2", "failed-upgrade 1", "deconfigure in-favour other 1", "1", "2"} {
		h.Sh("./preremove " + args).Exits(0).Prints("")
	}
	for _, args := range []string{"remove", "remove in-favour other 1", "0", "1.2.0-r0"} { // dpkg, dpkg, rpm and apk
		h.Sh("./preremove " + args).Exits(0).Prints("setup --undo --yes\n")
	}
}
