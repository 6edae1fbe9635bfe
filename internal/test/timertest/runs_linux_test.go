package timertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

const needsDrive = "ExecStart=ls /run/drive"

func TestAnOutageFromItsFirstFailureToItsEnd(t *testing.T) {
	h := newHost(t, "")
	h.timer("dump", "Environment=DB_PASSWORD=hunter22\nExecStart=sh -c 'echo as $$DB_PASSWORD; sleep .1; ls /run/drive'")
	h.run("dump", "dump")
	h.passTells()
	h.historyIs("dump", "failure 2") // only the latest

	h.run("dump", "dump")
	alert := h.passTells("opened dump")[0]
	rig.AlertHas(t, alert.Text, "timer/dump", "failing", "as ***\nls: cannot access '/run/drive'")
	rig.Equal(t, "the runs in the alert's output", strings.Count(alert.Output, "cannot access"), 1)
	h.passTells()
	h.historyIs("dump", "failure 2, failure 2, failure 2")
	rig.Equal(t, "a run lasted 100ms", listed[entry](h, "history", "timer/dump")[2].DurationMS >= 100, true)
	rig.AlertHas(t, h.Stdout("cb logs timer/dump"), "as ***")

	h.Stdout("mkdir /run/drive")
	h.run("dump")
	h.passTells("recovered dump")
	rig.Equal(t, "the next start", h.status("dump").DueAt.Year(), 2099)
}

func TestEveryWayToEnd(t *testing.T) {
	h := newHost(t, "")
	tests := map[string]struct{ service, history, output string }{
		"broken":  {"ExecStart=sh -c 'echo quick; exit 3'", "failure 3, failure 3", "quick"},
		"needy":   {"ExecStart=true\n[Unit]\nRequires=broken.service\nAfter=broken.service", "failure 1", "Dependency failed"},
		"noenv":   {"EnvironmentFile=/missing\nExecStart=true", "failure 1", "Failed to load environment files"},
		"noexec":  {"ExecStart=/missing", "failure 203", "/missing"},
		"slow":    {"TimeoutStartSec=.1\nExecStart=sleep 60", "failure timeout 124", "timed out"},
		"maybe":   {"ExecStart=true\n[Unit]\nConditionPathExists=/missing", "skipped guard", ""},
		"asks":    {"ExecCondition=false\nExecStart=true", "skipped guard", ""},
		"quiet":   {"LogLevelMax=notice\nExecStart=true", "success", ""},
		"simple":  {"Type=simple\nExecStart=true", "success", ""},
		"retried": {"Restart=on-failure\nRestartSec=10ms\nExecStart=sh -c 'rmdir /run/once || ! mkdir /run/once'", "success", ""},
	}
	for name, test := range tests {
		h.timer(name, test.service)
	}
	h.passTells()
	for name := range tests {
		h.run(name)
		if name == "retried" || name == "simple" {
			h.await(name, "dead")
		}
	}
	h.passTells()
	h.passTells()
	for name, test := range tests {
		h.historyIs(name, test.history)
		if test.output != "" {
			rig.AlertHas(t, h.Stdout("cb logs timer/"+name), test.output)
		}
	}
	rig.Equal(t, "attempts", listed[entry](h, "history", "timer/retried")[0].Attempts, 2)
}

// journald cannot look up a process that has gone by the time it reads its line.
func TestEveryQuickFailureKeepsItsOutput(t *testing.T) {
	h := newHost(t, "threshold = 100")
	h.timer("quick", needsDrive)
	h.timer("noexec", "ExecStart=/missing")
	h.passTells()
	for range 3 {
		// The first run ends while journald is stopped, so its line and its start arrive in any order.
		h.Stdout("pid=$(systemctl show --value -p MainPID systemd-journald); kill -STOP $pid; systemctl start quick; kill -CONT $pid; journalctl --sync")
		h.run(slices.Repeat([]string{"noexec", "quick"}, 10)[:19]...)
		h.passTells()
		for name, phrase := range map[string]string{"quick": "cannot access", "noexec": "Failed at step EXEC"} {
			kept := h.Stdout("cb logs --json timer/" + name)
			rig.Equal(t, "the outputs in "+kept, strings.Count(kept, phrase), 10)
		}
	}
}

func TestARunThatSpansPasses(t *testing.T) {
	h := newHost(t, "[circuit.'timer/long']\nslow = '1ms'")
	h.timer("long", "ExecStart=sh -c 'until test -e /run/go; do sleep .02; done; echo too late; false'")
	h.passTells()
	h.Stdout("systemctl start --no-block long")
	h.await("long", "start")
	rig.AlertHas(t, h.passTells("overdue long")[0].Text, "a run has gone on for")
	h.passTells()
	h.historyIs("long", "")

	h.Stdout("touch /run/go")
	h.await("long", "failed")
	h.passTells()
	h.historyIs("long", "failure 1")
	rig.AlertHas(t, h.Stdout("cb logs timer/long"), "too late")
}

func TestLongOutputIsCutAndKeptPrivateOnRequest(t *testing.T) {
	h := newHost(t, "threshold = 1\n[circuit.'timer/private']\nkeep-output = 'none'")
	h.timer("chatty", "ExecStart=sh -c 'seq 20000; false'")
	h.timer("private", needsDrive)
	h.run("chatty", "private")
	alerts := h.passTells("opened chatty", "opened private")
	rig.AlertHas(t, alerts[0].Output, "19999\n20000")
	rig.Equal(t, "the private output", alerts[1].Output, "")
	kept := h.Stdout("cb logs timer/chatty")
	rig.Equal(t, "about 32 KiB is kept", len(kept) > 30<<10 && len(kept) < 33<<10, true)
}

func TestKilledPassesAndCrowdsRecordEachRunOnce(t *testing.T) {
	h := newHost(t, "threshold = 100")
	h.timer("bad", needsDrive)
	h.timer("good", "ExecStart=true")
	h.passTells()

	// Each pass is killed at a later call than the one before, until one gets through.
	const runs = 4
	h.run(slices.Repeat([]string{"bad", "good"}, runs)...)
	h.spy(`[ "$(wc -l </run/calls)" != "$KILL_AT" ] || kill -9 $PPID`)
	kills := 0
	for ; h.With(fmt.Sprint("KILL_AT=", kills+1)).Sh(": >/run/calls; cb watchdog").ExitCode() != 0; kills++ {
		if kills > 50 {
			t.Fatal("no pass gets through")
		}
	}
	rig.Equal(t, "a pass was killed between two runs", kills > 6, true)

	h.run(slices.Repeat([]string{"bad", "good"}, runs)...)
	for _, pass := range []*rig.Process{h.CB("watchdog"), h.CB("watchdog"), h.CB("watchdog")} {
		pass.Exits(0)
	}
	rig.Equal(t, "the failures", h.status("bad").Totals, rig.Totals{Failures: 2 * runs})
	rig.Equal(t, "the successes", h.status("good").Totals, rig.Totals{Successes: 2 * runs})
}

func TestAJournalThatIsRotatedOrLost(t *testing.T) {
	h := newHost(t, "threshold = 100")
	h.timer("job", "Type=simple\nExecStart=true")
	once := func() { h.run("job"); h.await("job", "dead") }
	h.passTells()
	for i, lose := range []string{
		"journalctl --rotate && journalctl --vacuum-time=1us",
		"rm -r /run/log/journal/* && systemctl restart systemd-journald",
	} {
		h.Stdout(lose)
		once()
		once()
		h.passTells()
		rig.Equal(t, "the runs after "+lose, h.status("job").Totals, rig.Totals{Successes: 3*i + 2})

		once()
		h.Stdout("journalctl --sync && " + lose)
		h.passTells()
		rig.Equal(t, "with one that only systemctl knows", h.status("job").Totals, rig.Totals{Successes: 3*i + 3})
	}
}

func TestAJournalThatCannotBeReadIsTrouble(t *testing.T) {
	h := newHost(t, "")
	h.timer("job", "ExecStart=true")
	h.passTells()
	h.run("job", "job")
	h.Write("/usr/local/bin/journalctl", "#!/bin/sh\necho 'Failed to open files: Bad message' >&2; exit 1", 0o755)
	rig.AlertHas(t, h.passTells("trouble")[0].Text, "journal", "Bad message")
	h.passTells()
	h.Stdout("rm /usr/local/bin/journalctl")
	h.passTells()
	h.historyIs("job", "success, success")
}

func TestARunWhoseOutputCannotBeSearchedIsNoSuccess(t *testing.T) {
	h := newHost(t, "[circuit.'timer/*']\nfail-on = '^ERROR'")
	h.timer("job", "ExecStart=sh -c 'echo ERROR; sleep .1'")
	h.passTells()
	h.run("job")
	h.Write("/usr/local/bin/journalctl", `#!/bin/sh
case "$*" in *--until*) echo 'Failed to get data: Bad message' >&2; exit 1;; esac
exec /usr/bin/journalctl "$@"`, 0o755)
	rig.AlertHas(t, h.passTells("trouble")[0].Text, "journal", "Bad message")
	h.Stdout("rm /usr/local/bin/journalctl")
	h.passTells()
	h.historyIs("job", "failure output")
}

func TestAQuietPassOverManyTimersCostsLittle(t *testing.T) {
	h := newHost(t, "")
	h.Write("/etc/systemd/system/many@.service", "[Service]\nType=oneshot\nExecStart=true\n", 0o644)
	h.Unit("many@.timer", "[Timer]\nOnCalendar=2099-01-01\n")
	h.Stdout("systemctl start $(seq -f many@%g.timer 100) $(seq -f many@%g.service 100)")
	h.passTells()
	rig.Equal(t, "circuits", len(listed[status](h, "status")), 100)

	h.spy(`[ $real = /usr/bin/systemctl ] || { $real "$@" | tee -a /run/read; exit; }`)
	before := h.Stdout("cb status --json")
	h.passTells()
	rig.Equal(t, "the processes of\n"+h.Read("/run/calls"), strings.Count(h.Read("/run/calls"), "\n"), 5)
	rig.Equal(t, "the entries read", strings.Count(h.Read("/run/read"), "\n"), 1) // that of the cursor
	rig.Equal(t, "the circuits", h.Stdout("cb status --json"), before)
}

func TestHostsThatShareAServerKeepTheirTimersApart(t *testing.T) {
	h := newHost(t, "")
	server := testbed.StartLink(t, testbed.StartRedis(t), 0)
	h.Reach(server.URL())
	h.configure(fmt.Sprintf("store = %q", server.URL()), "")
	h.timer("job", needsDrive)
	h.passTells()
	h.run("job", "job", "job")
	h.passTells("opened job")
	rig.AlertHas(t, h.Stdout("cb logs timer/job"), "/run/drive")

	h.Stdout("hostname other")
	h.passTells()
	h.historyIs("job", "failure 2, failure 2, failure 2")
	h.historyIs("job/other", "failure 2")
	h.CB("try", "timer/job").Exits(125).Says(1, "a timer of the host sandbox")
}
