package timertest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

func TestMain(m *testing.M) { rig.Main(m) }

// host has systemd, and a config file whose alerts go to a pager.
type host struct {
	*sandbox.Host
	pager *rig.WebPager
	told  int // how many of the pager's alerts have been looked at
}

// newHost adds the text to the config file's [defaults].
func newHost(t *testing.T, defaults string) *host {
	h := &host{Host: sandbox.NewWithSystemd(t)}
	h.pager = h.WebPager()
	h.configure("", defaults)
	return h
}

func (h *host) configure(top, defaults string) {
	h.Write("/etc/cb/config.toml", fmt.Sprintf("whole-host = true\n%s\n[defaults]\nalert = %q\n%s\n", top, h.pager.Webhook, defaults), 0o600)
}

// timer enables a timer that does not fire. The text goes into a oneshot's [Service].
func (h *host) timer(name, service string) { h.timerAt(name, "OnCalendar=2099-01-01", service) }

func (h *host) timerAt(name, when, service string) {
	h.Helper()
	h.Write("/etc/systemd/system/"+name+".service", "[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=oneshot\n"+service+"\n", 0o644)
	h.Unit(name+".timer", "[Timer]\nAccuracySec=1ms\n"+when+"\n[Install]\nWantedBy=timers.target\n")
	h.Stdout("systemctl enable --now " + name + ".timer")
}

// run starts services one after the other, and waits for each.
func (h *host) run(names ...string) {
	h.Helper()
	h.Stdout("for name in " + strings.Join(names, " ") + "; do systemctl start $name || :; done")
}

func (h *host) await(unit, subState string) {
	h.Helper()
	testbed.Until(h, unit+" is "+subState, func() bool { return h.Stdout("systemctl show --value -p SubState "+unit) == subState+"\n" })
}

// passTells makes a pass, and insists on the alerts since the last, in any order of circuits.
func (h *host) passTells(want ...string) (alerts []rig.AlertBody) {
	h.Helper()
	h.CB("watchdog").Exits(0)
	alerts = h.pager.Alerts()[h.told:]
	h.told += len(alerts)
	slices.SortStableFunc(alerts, func(a, b rig.AlertBody) int { return strings.Compare(a.Circuit, b.Circuit) })
	var got []string
	for _, a := range alerts {
		got = append(got, strings.TrimSpace(a.Event+" "+strings.TrimPrefix(a.Circuit, "timer/")))
	}
	if !slices.Equal(got, want) {
		h.Fatalf("the pass told %q, want %q\n%+v", got, want, alerts)
	}
	return alerts
}

type entry struct {
	Outcome, Reason string
	Attempts        int
	ExitCode        int `json:"exit_code"`
	DurationMS      int `json:"duration_ms"`
}

type status struct {
	Name, State string
	Overdue     bool
	DueAt       time.Time `json:"due_at"`
	Totals      rig.Totals
}

func listed[T any](h *host, args ...string) (rows []T) {
	h.Helper()
	testbed.Must(h, json.Unmarshal(h.CB(append(args, "--json")...).Exits(0).Printed.Bytes(), &rows))
	return rows
}

func (h *host) status(name string) status { return listed[status](h, "status", "timer/"+name)[0] }

// historyIs insists on a timer's outcomes, oldest first, each with any reason and exit code.
func (h *host) historyIs(name, want string) {
	h.Helper()
	var got []string
	for _, e := range listed[entry](h, "history", "timer/"+name) {
		got = append(got, strings.TrimSuffix(strings.Join(strings.Fields(fmt.Sprint(e.Outcome, " ", e.Reason, " ", e.ExitCode)), " "), " 0"))
	}
	rig.Equal(h, "the history of "+name, strings.Join(got, ", "), want)
}

// spy puts a script before systemctl and journalctl, which notes each call in /run/calls.
func (h *host) spy(script string) {
	for _, program := range []string{"systemctl", "journalctl"} {
		h.Write("/usr/local/bin/"+program, fmt.Sprintf("#!/bin/sh\necho \"%s $*\" >>/run/calls\nreal=/usr/bin/%[1]s\n%s\nexec $real \"$@\"\n", program, script), 0o755)
	}
}
