package linetest

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

// writer waits for the test to delete its gate, and then writes more than a pipe holds.
var writer = fmt.Sprintf(`echo $$ >gate; %s; seq 100000 && seq 100000 >&2 && echo yes >survived`, rig.UntilGone("gate"))

func (h *host) letTheWriterGoOn() {
	h.Helper()
	must(h, os.Remove(h.Path("home/gate")))
	until(h, "the writer has ended well", func() bool { return h.Exists("home/survived") })
}

func TestADaemonThatWritesToDevNullOutlivesCb(t *testing.T) {
	onEachShell(t, func(h *host) {
		h.stub("writer", writer)
		h.stub("daemon", "writer &")
		h.start("daemon >/dev/null 2>&1; job", "cb").Exits(0)
		h.PID("home/gate")
		h.letTheWriterGoOn()
	})
}

func TestAJobThatWritesToDevNullOutlivesAKilledCb(t *testing.T) {
	onEachShell(t, func(h *host) {
		h.stub("writer", "trap '' TERM; "+writer)
		for _, line := range []string{"writer >/dev/null 2>&1; job", "writer >/dev/null 2>&1 | sink >out 2>&1", "flock -n lock writer >/dev/null 2>&1"} {
			h.resetHome()
			p := h.start(line, "cb")
			h.PID("home/gate")
			until(h, "cb has a reader that can outlive it", func() bool {
				return h.Command("pgrep", "--parent", fmt.Sprint(p.Process.Pid), "--full", "exec cat").Begin().ExitCode() == 0
			})
			must(h, p.Process.Kill())
			p.Exits(128 + int(syscall.SIGKILL))
			h.letTheWriterGoOn()
		}
	})
}

func TestEachAttemptIsJudgedByItsOwnSteps(t *testing.T) {
	onEachShell(t, func(h *host) {
		h.configure("retry = 2\nretry-delay = '1ms'")
		h.stub("flaky", `echo >>tries; n=$(wc -l <tries); echo "try $n" >&2; [ $n -ge $1 ]`)
		for line, want := range map[string]string{
			"flaky 2 2>/dev/null | sink": "success after 2", "flaky 9 2>>app.log; job": "failure 1 step flaky after 3",
			"test -d mount && job": "skipped guard after 0", "flock -n ../taken job": "skipped overlap after 0",
		} {
			h.resetHome()
			h.forget()
			h.start(line, "cb").ExitCode()
			last := h.lastRun()
			rig.Equal(h, line, fmt.Sprint(last.verdict(), " after ", last.Attempts), want)
			if last.Outcome == "failure" {
				rig.Equal(h, "the last error", h.Circuits()[0].LastError, "try 3\n(from "+h.Path("home/app.log")+")\n")
			}
		}
	})
}

func TestATimeoutAndTERMEndTheHelpersToo(t *testing.T) {
	const line = "flock -n lock stuck 2>/dev/null | sink; job"
	onEachShell(t, func(h *host) {
		h.stub("stuck", "echo waiting >&2; echo $$ >pid; exec sleep 600")
		nothingIsLeft := func(p *rig.Process) {
			h.Helper()
			until(h, "the line's processes are gone", func() bool {
				return h.Command("pgrep", "--runstates", "D,R,S,T", "--session", fmt.Sprint(p.Process.Pid)).Begin().ExitCode() == 1
			})
		}
		p := h.start(line, "cb")
		h.PID("home/pid")
		must(h, p.Process.Signal(syscall.SIGTERM))
		nothingIsLeft(p.Exits(143).Prints(""))
		rig.Equal(h, "after TERM", h.lastRun().verdict(), "failure 143")
		rig.AlertHas(h, h.lastRun().kept, "waiting")

		h.configure("timeout = '300ms'")
		nothingIsLeft(h.start(line, "cb").Exits(124).Prints(""))
		rig.Equal(h, "after the timeout", h.lastRun().verdict(), "failure 124 timeout")
	})
}

func TestCbCrontabHeedsExitOnly(t *testing.T) {
	h := newHost(t, "dash")
	h.Write("tab", "SHELL="+rig.Binary+"\n0 4 * * * ls | sort\n0 5 * * * test -d /no/mount && ls\n")
	h.CB("crontab", "tab").Exits(0)
	h.Write("config.toml", "[defaults]\nexit-only = true\n")
	rig.AlertHas(t, h.CB("crontab", "tab").Exits(1).Printed.String(), "masked: because of exit-only", "guard: ")
}

func TestAStepCanTripTheCircuit(t *testing.T) {
	h := newHost(t, "dash")
	pager := h.WebPager()
	h.configure(fmt.Sprintf("trip-exit = 5\nalert = %q", pager.Webhook))
	h.start("code 4; job", "cb").Exits(0)
	pager.Got("")
	h.start("broken 2>>app.log | sink", "cb").Exits(0)
	pager.Got("opened")
	rig.AlertHas(t, pager.Alerts()[0].Text, "broken", "no route", "app.log")
}

func TestSecretsAreMaskedWhereverTheCauseIsFound(t *testing.T) {
	const password = "correct-horse-battery"
	h := newHost(t, "dash")
	pager := h.WebPager()
	h.configure(fmt.Sprintf("trip-exit = 1\nalert = %q", pager.Webhook))
	const leak = `echo "denied for $DB_PASSWORD" >&2; exit 1`
	h.stub("leak", leak)
	h.writeProgram("home/daily/20-purge", "#!/bin/sh\n"+leak)
	h.Write("home/db.env", "export DB_PASSWORD="+password+"\n")
	lines := []string{"leak 2>>app.log", "leak >/dev/null 2>&1", "run-parts daily", "run-parts daily >>app.log 2>&1"}
	for i, line := range lines {
		h.forget()
		h.start(". ./db.env; "+line, "cb").Exits(1)
		for place, text := range map[string]string{"the output": h.lastRun().kept, "the alert": pager.Alerts()[i].Text, "the store": h.Read("state.db")} {
			if !strings.Contains(text, "denied for ") || strings.Contains(text, password) {
				t.Errorf("%s: %s has the password, or lacks the error: %.1000q", line, place, text)
			}
		}
	}
	rig.AlertHas(t, pager.Alerts()[2].Text, "daily/20-purge")
}

func TestThePingsOfASkip(t *testing.T) {
	h := newHost(t, "dash")
	monitor := h.WebPager()
	h.configure(fmt.Sprintf("ping = %q", monitor.URL+"/check"))
	for line, want := range map[string]string{
		"test -d mount && job": "/check/start /check/log", "flock -n ../taken job": "/check/start /check/log", "broken; job": "/check/start /check/5",
	} {
		before := len(monitor.Seen())
		h.start(line, "cb").ExitCode()
		var paths []string
		for _, ping := range monitor.Seen()[before:] {
			paths = append(paths, ping.URL.Path)
		}
		rig.Equal(t, line, strings.Join(paths, " "), want)
	}
}

// An error that fits into the log's last block is found. Where none does, the step and the disk are still named.
func TestALogOnAFullDisk(t *testing.T) {
	h := sandbox.New(t)
	h.Stdout("mkdir /logs && mount -t tmpfs -o size=8k tmpfs /logs && echo yesterday >/logs/job.log && ! cat /dev/zero >/logs/filler")
	h.StartLine("CB_NAME=a; seq 100000 >/logs/numbers 2>>/logs/job.log; true").Exits(0)
	rig.AlertHas(t, h.Stdout("cb logs a"), "No space left", "/logs/job.log")
	h.StartLine("CB_NAME=b; seq 100000 >>/logs/job.log 2>&1; true").Exits(0)
	rig.AlertHas(t, h.Stdout("cb logs b; cb status b"), "seq", "/logs/job.log")
	h.StartLine("CB_NAME=c; seq 1 >>/logs/job.log 2>&1").Exits(1)
	rig.Equal(t, "what is kept", h.Stdout("cb logs c"), "(the disk of /logs/job.log is full)\n")
}

func TestAGuardIsNamedWithoutItsOtherWords(t *testing.T) {
	onEachShell(t, func(h *host) {
		for line, want := range map[string]string{
			`test -x /gone && broken`:              "guard (test -x /gone)",
			`D=/gone; [ -d "$D/usb" ] && broken`:   "guard (test -d /gone/usb)",
			`[ ! -d / ] && broken`:                 "guard (test ! -d /)",
			`command -v gone >/dev/null && broken`: "guard (command -v gone)",
			`[ -e "$(echo /gone)" ] && broken`:     "guard (test)",
			`[ open = sesame -a -e / ] && broken`:  "guard (test)",
			`grep -q sesame /dev/null && broken`:   "guard (grep)",
			`KEY=/sesame; test -e $KEY && broken`:  "guard (test -e ***)",
		} {
			h.forget()
			h.start(line, "cb").ExitCode()
			rig.AlertHas(h, h.CB("history", "cron/*").Exits(0).Printed.String(), want)
		}
	})
}

func TestTheLastErrorHasAFailedScriptsOutputOnce(t *testing.T) {
	onEachShell(t, func(h *host) {
		h.stub("run-parts", `echo cannot purge; echo "run-parts: daily/20-purge exited with return code 1" >&2; echo all is well; exit 1`)
		h.start(`run-parts daily >/dev/null 2>&1`, "cb").Exits(1)
		status := h.CB("status", h.Circuits()[0].Name).Exits(0).Printed.String()
		rig.Equal(h, "how often status has the error", strings.Count(status, "cannot purge"), 1)
	})
}
