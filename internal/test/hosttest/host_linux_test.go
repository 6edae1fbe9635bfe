package hosttest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

var (
	must  = testbed.Must
	until = testbed.Until
	has   = rig.AlertHas
)

func TestMain(m *testing.M) { rig.Main(m) }

const underCb = "SHELL=" + sandbox.Binary + "\n"

// host is root on a whole host, with the pager of root's config file.
type host struct {
	*sandbox.Host
	deploy, shop *sandbox.Host
	pager        *rig.WebPager
	heard        int // how many of its alerts the test has looked at
}

func newHost(t *testing.T) *host {
	if rig.Racing() {
		t.Skip("the race detector adds a second to each agent, whose environment is clean; package host has its races tested")
	}
	s := sandbox.New(t)
	h := &host{Host: s, deploy: s.As("deploy"), shop: s.As("shop"), pager: s.WebPager()}
	h.configure("")
	return h
}

// configure writes root's config file, with more keys in [defaults].
func (h *host) configure(defaults string) {
	h.Write("/etc/cb/config.toml", fmt.Sprintf("whole-host = true\n[defaults]\nalert = %q\n%s\n", h.pager.Webhook, defaults), 0o600)
}

// job is a line that fails while its user's home has a file NAME.broken.
func job(name string) string {
	return fmt.Sprintf(`CB_NAME=%s sh -c 'if [ -e %[1]s.broken ]; then echo "$LOGNAME broke" >&2; exit 3; fi'`, name)
}

// install gives a user a crontab with a yearly job for each name, and runs each once.
func install(user *sandbox.Host, names ...string) {
	user.Helper()
	var lines []string
	for _, name := range names {
		lines = append(lines, "@yearly "+job(name)+"\n")
		user.StartLine(job(name)).Exits(0)
	}
	user.Crontab(underCb + strings.Join(lines, ""))
}

// fail makes a job fail until that is an outage.
func fail(user *sandbox.Host, name string) {
	user.Helper()
	user.Write(name+".broken", "", 0o644)
	thrice(user, job(name), 3)
}

// thrice runs a line as often as the default threshold.
func thrice(user *sandbox.Host, line string, code int) {
	user.Helper()
	for range 3 {
		user.StartLine(line).Exits(code)
	}
}

// mend runs a job, which succeeds.
func mend(user *sandbox.Host, name string) {
	user.Helper()
	user.Stdout("rm " + name + ".broken")
	user.StartLine(job(name)).Exits(0)
}

// alert is a webhook.
type alert struct{ Event, Owner, Circuit, Output, Text string }

// pass runs the watchdog, and insists on the new alerts, each as EVENT OWNER:CIRCUIT or as "trouble".
// It gives what the pass printed, and the text of those alerts.
func (h *host) pass(want ...string) (said, told string) {
	h.Helper()
	said = h.CB("watchdog").Exits(0).Said.String()
	return said, h.wasTold(want...)
}

func (h *host) wasTold(want ...string) (text string) {
	h.Helper()
	var got []string
	for _, request := range h.pager.Accepted()[h.heard:] {
		var a alert
		must(h, json.Unmarshal([]byte(request.Text), &a))
		got, text = append(got, strings.TrimSuffix(a.Event+" "+a.Owner+":"+a.Circuit, " :")), text+a.Text+"\n"
		h.heard++
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		h.Fatalf("root was told %q, want %q\n%s", got, want, text)
	}
	return text
}

// quietPass is a pass that neither prints nor sends anything.
func (h *host) quietPass() {
	h.Helper()
	said, _ := h.pass()
	rig.Equal(h, "what the pass said", said, "")
}

// lists insists on the rows that a command prints as JSON, each as OWNER:CIRCUIT and in any order.
func (h *host) lists(command, want string) {
	h.Helper()
	rig.Equal(h, command, rows(h.CB(append(strings.Fields(command), "--json")...).Exits(0), ""), want)
}

// held insists on the circuits that are.
func (h *host) held(want string) {
	h.Helper()
	rig.Equal(h, "held", rows(h.CB("status", "--json").Exits(0), "held"), want)
}

func rows(p *rig.Process, state string) string {
	var all []struct{ Owner, Name, Circuit, State string }
	must(p.Rig, json.Unmarshal(p.Printed.Bytes(), &all))
	var names []string
	for _, row := range all {
		if state == "" || row.State == state {
			names = append(names, row.Owner+":"+row.Name+row.Circuit)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}
