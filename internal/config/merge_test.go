package config

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
)

func loadFor(t *testing.T, text string, command Commands, circuit Circuit) *Settings {
	t.Helper()
	s, err := loadHere(given(t, text, ""), command, circuit)
	testbed.Must(t, err)
	return s
}

func TestWhichTableWins(t *testing.T) {
	const file = `
[circuit."web/eu/1"]
retry = 1
[circuit."web/eu/*"]
retry = 2
threshold = 2
[circuit."web/*"]
retry = 3
threshold = 3
successes = 3
[circuit."*/eu*"]
retry = 4
[circuit."*/us/*"]
retry = 5
[defaults]
retry = 6
threshold = 6
successes = 6`
	for circuit, want := range map[Circuit]string{
		{Name: "web/eu/1"}: "1 2 3", {Name: "web/eu/2"}: "2 2 3", {Name: "web/eu"}: "3 3 3", {Name: "db/eu"}: "4 6 6",
		{Name: "web/us/1"}: "5 3 3", {Name: "db"}: "6 6 6", {Name: "web/eu/2", Derived: true}: "6 6 6",
	} {
		s := loadFor(t, file, Run, circuit)
		if got := fmt.Sprint(s.Retry, s.Threshold, s.Successes); got != want {
			t.Errorf("%+v has %s, want %s", circuit, got, want)
		}
	}
}

func TestAnInheritedNeedIsIgnoredByTheCircuitThatItNames(t *testing.T) {
	for _, table := range []string{"[defaults]", `[circuit."*"]`} {
		for name, want := range map[string]string{"db": "[net]", "web": "[db net]"} {
			if got := fmt.Sprint(loadFor(t, table+"\nneeds = ['net', 'db']", Run, Circuit{Name: name}).Needs); got != want {
				t.Errorf("under %s, %s needs %s", table, name, got)
			}
		}
	}
}

func TestAnInheritedListOrNameCanBeUndone(t *testing.T) {
	for _, off := range []string{`""`, `"off"`, "false", "[]"} {
		scalar := strings.Replace(off, "[]", `""`, 1)
		s := loadFor(t, fmt.Sprintf("[defaults]\nneeds = 'db'\nalert = 'https://h'\nlock = 'disk'\nping = 'https://h'\n"+
			"[circuit.j]\nneeds = %s\nalert = %[1]s\nlock = %s\nping = %[2]s", off, scalar), Run, Circuit{Name: "j"})
		if s.Needs != nil || s.Alerts != nil || s.Lock != "" || s.Monitors != nil {
			t.Errorf("%s leaves %+v", off, s)
		}
	}
}

func TestTheFileSpeaksOnlyToCommandsThatTakeAKey(t *testing.T) {
	const file = "[defaults]\nno-overlap = true\nlock = 'a'\nmin-interval = 1\nfallback = 'x'\nping = 'https://h'\nwait = 5\nskip-exit = 0\nrequire-store = true"
	allow, record := loadFor(t, file, Allow, Circuit{Name: "j"}), loadFor(t, file, Record, Circuit{Name: "j"})
	if allow.NoOverlap || allow.Lock != "" || allow.MinInterval != 0 || allow.Fallback != "" || allow.Monitors != nil ||
		allow.Wait != 5*time.Second || allow.SkipExit != 75 || !allow.RequireStore {
		t.Errorf("allow has %+v", allow)
	}
	if record.RequireStore || record.Wait != 0 {
		t.Errorf("record has %+v", record)
	}
}

func TestValidTOMLThatOnlyLooksRepeated(t *testing.T) {
	for _, file := range []string{
		"[circuit.a]\n[circuit]\nj.retry = 2\nj.wait = 1", "circuit.j.retry = 2\n[circuit.a]", "defaults = {}\ncircuit = {a = {}, j.retry = 2, j.wait = 1}",
		"[circuit]\na = {}\n[circuit.j]\nretry = 2",
	} {
		if s, err := checkHere(given(t, file, ""), Circuit{Name: "j"}); err != nil || s.Retry != 2 {
			t.Errorf("%q gives %v", file, err)
		}
	}
}

func TestAHookOfSeveralLinesHasNoCarriageReturns(t *testing.T) {
	if got := load(t, "[defaults]\r\non-open = '''\r\nif true; then\r\n  page\r\nfi'''\r\n", "").OnOpen; got != "if true; then\n  page\nfi" {
		t.Errorf("got %q", got)
	}
}

func TestSignalsAndWindows(t *testing.T) {
	for _, text := range []string{"INT", "SIGINT", "int", "SigInt", "2"} {
		if got := load(t, "", "timeout-signal="+text).TimeoutSignal; got != syscall.SIGINT {
			t.Errorf("%s is %v", text, got)
		}
	}
	for text, want := range map[string]breaker.WindowSize{"60": {Runs: 60}, "60runs": {Runs: 60}, "60s": {Time: time.Minute}} {
		if got := load(t, "", "failure-rate=1 window="+text).Window; got != want {
			t.Errorf("%s is %+v", text, got)
		}
	}
}

func TestDestinationsAreFoundDespiteAMistakeInTheRules(t *testing.T) {
	s, err := here(given(t, "[circuit.'db/*']\ntreshold = 1\nalert = ['https://a/x', 'https://a/x', 'slack+https://b/y']\nalert-cmd = 'page'", "")).LoadAdmin(true)
	testbed.Must(t, err)
	to, err := s.Destinations(Circuit{Name: "db/1"})
	testbed.Must(t, err)
	if len(to) != 3 || to[0].Label != "https://a" || to[1].Label != "slack+https://b" || to[2].Command != "page" {
		t.Errorf("got %+v", to)
	}
}
