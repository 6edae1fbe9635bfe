package timertest

import (
	"regexp"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

func TestWhichTimersAreWatched(t *testing.T) {
	h := newHost(t, "[circuit.'timer/off']\nschedule = 'off'")
	h.timer(`watched`, "ExecStart=ls /etc/cb")
	h.timer("off", "ExecStart=true")
	h.timer("own", "ExecStart=nice cb run -- true")
	h.timer("stopped", "ExecStart=true")
	h.Stdout("systemctl stop stopped.timer && systemd-run --on-active=1h true")
	h.passTells()
	all := listed[status](h, "status")
	rig.Equal(t, "circuits", len(all), 1)
	rig.Equal(t, "its name", all[0].Name, "timer/watched")

	h.configure("", "[circuit.'timer/*']\nschedule = 'off'")
	h.CB("watchdog").Exits(0).Says(1, "timer/watched: no longer watched: its schedule is off")

	h.Write("/etc/cb/config.toml", "", 0o600)
	h.passTells()
	rig.Equal(t, "circuits without whole-host", len(listed[status](h, "status")), 1)
}

func TestATimerThatWillNotFireIsOverdue(t *testing.T) {
	h := newHost(t, "grace = 0")
	h.timer("stopped", "ExecStart=true")
	h.timer("retired", needsDrive)
	h.timerAt("remains", "OnActiveSec=1ms\nOnCalendar=daily", "RemainAfterExit=yes\nExecStart=true")
	h.timerAt("unprimed", "OnUnitActiveSec=1h", "ExecStart=true")
	h.timerAt("once", "OnActiveSec=1ms", "ExecStart=true")
	h.await("remains", "exited")
	h.await("once.timer", "elapsed")
	h.run("retired")
	h.passTells("overdue remains", "overdue retired", "overdue unprimed")

	h.Stdout("systemctl stop stopped.timer && systemctl disable --now retired.timer")
	alerts := h.passTells("reset retired", "overdue stopped")
	rig.AlertHas(t, alerts[0].Text, "its timer is gone")
	rig.AlertHas(t, alerts[1].Text, "systemd will not start")
	h.passTells()

	h.Stdout("systemctl start stopped.timer retired.timer unprimed.service")
	h.passTells("recovered stopped", "recovered unprimed")
	h.historyIs("retired", "failure 2, reset its timer is gone")
}

func TestATimerWhoseServiceWaitsForAnotherIsOverdue(t *testing.T) {
	h := newHost(t, "")
	h.Write("/etc/systemd/system/stuck.service", "[Service]\nType=oneshot\nExecStart=sleep 600\n", 0o644)
	h.timerAt("waits", "OnActiveSec=1ms\nOnCalendar=daily", "ExecStart=true\n[Unit]\nWants=stuck.service\nAfter=stuck.service")
	h.await("stuck", "start")
	h.passTells()
	h.configure("", "grace = 0")
	h.passTells("overdue waits")
	h.Stdout("systemctl stop stuck")
	h.await("waits.timer", "waiting")
	h.passTells("recovered waits")
}

func TestARunThatSystemdTakesWellCanStillBeBad(t *testing.T) {
	h := newHost(t, "grace = 0\n[circuit.'timer/*']\nfail-on = '^ERROR|eactivated'")
	h.timer("says", "Environment=TOKEN=hunter2x\nExecStart=sh -c 'echo ERROR hunter2x; sleep .1'")
	h.timer("silent", "ExecStart=true")
	h.timer("later", "ExecStart=sh -c 'exit 75'")
	h.passTells()
	h.run("says", "silent", "later")
	rig.AlertHas(t, h.passTells("overdue later", "overdue says")[0].Text, "exit code 75", "ignore-exit")
	h.historyIs("says", "failure output")
	h.historyIs("silent", "success")
	rig.AlertHas(t, h.Stdout("cb status timer/says"), "ERROR ***")
}

func TestATimerIsMutedAndNotHeld(t *testing.T) {
	h := newHost(t, "threshold = 1")
	h.timer("job", needsDrive)
	h.passTells()
	h.CB("run", "--name", "other", "--", "true").Exits(0)

	h.CB("hold", "other", "timer/job").Exits(125).Says(2, "cannot skip a timer", "cb mute timer/job")
	rig.Equal(t, "the other's state", listed[status](h, "status", "other")[0].State, "closed")
	h.CB("hold", "*", "--wait", "1s").Exits(0).Says(2, "other: held", "not held, because cb cannot skip a timer: timer/job")
	rig.Equal(t, "the timer's state", h.status("job").State, "closed")

	h.CB("mute", "timer/job", "--for", "1h").Exits(0)
	h.run("job")
	h.passTells()
	h.CB("resume", "timer/job").Exits(0)
	h.passTells("opened job")
}

func TestTryStartsTheService(t *testing.T) {
	h := newHost(t, "grace = 0")
	h.timer("job", "Type=simple\nExecStart=sh -c 'sleep .1; echo looking; test -e /run/drive || exit 7'")
	h.passTells()
	h.CB("try", "timer/job").Exits(7).Prints("looking\n")
	h.historyIs("job", "failure 7")
	h.passTells() // it is not due

	h.Stdout("touch /run/drive")
	h.CB("try", "timer/job").Exits(0).Prints("looking\n")
	h.passTells()
	h.historyIs("job", "failure 7, success")
}

// The units are the page's, but for a curl that fails and timers that do not wait for the minute.
func TestTheUnitsOfTheManualRun(t *testing.T) {
	h := sandbox.NewWithSystemd(t)
	h.Stdout("ln -s " + sandbox.Binary + " /usr/bin/cb")
	h.Write("/usr/local/bin/curl", "#!/bin/sh\ntouch \"$3\" && exit 22\n", 0o755)
	files := regexp.MustCompile("(?s)`(/etc/[\\w./-]+)`[^`\n]*:\n\n```\\w+\n(.*?)```").FindAllStringSubmatch(rig.Doc(t, "docs/systemd.md"), -1)
	rig.Equal(t, "files on the page", len(files), 5)
	for _, file := range files {
		name, text := file[1], strings.Replace(file[2], `"5min"`, "'1ns'\ngrace = 0", 1)
		if strings.HasSuffix(name, ".toml") {
			h.Write(name, text, 0o600)
		} else {
			h.Write(name, strings.Replace(text, "[Timer]\n", "[Timer]\nOnActiveSec=1ms\nAccuracySec=1ms\n", 1), 0o644)
		}
	}
	logged := func(text string) {
		t.Helper()
		testbed.Until(t, "the journal has "+text, func() bool { return strings.Contains(h.Stdout("journalctl"), text) })
	}

	h.Stdout("systemctl daemon-reload && systemctl enable --now feed.timer")
	logged("status=22")
	h.Stdout("systemctl enable --now feed-watchdog.timer")
	logged("feed: overdue")
	testbed.Until(t, "a call is skipped", func() bool { return h.Sh("systemctl reset-failed; systemctl start feed").ExitCode() == 0 })
	logged("feed: opened")
	rig.AlertHas(t, h.Stdout("cb status --config /etc/cb/feed.toml"), "feed", "open")
	rig.Equal(t, "the job could write its file", h.Exists("/var/lib/feed/feed.xml"), true)
}
