package crontab

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestEachCronsProblems(t *testing.T) {
	for _, test := range []struct{ cron, text, want string }{
		{"cronie", "MAILTO=\n0~30 4 * * Mon-Sun -n job\n", ""},
		{"cronie", "-0 4 * * * job\n", "syntax <-> 0 4 * * * job"},
		{"cronie", "@daily -q job\n", "syntax <-q>"},
		{"cronie", "@daily -n -n job\n", "syntax <-n>"},
		{"cronie", "@daily job " + strings.Repeat("x", 2000) + "\n", ""},
		{"debian", "0~30 4 * * * job\n", "syntax <~30>"},
		{"debian", "~ 4 * * * job\n", "syntax <~>"},
		{"debian", "@daily -n job\n", "not-found <-n>"},
		{"bsd", "5/10 4 * * * -q -n job\n@every_second job\n@300 job\n", ""},
		{"busybox", "MAILTO=\nexport A='\n0 22-2 * * * date +%F # why\n@daily job", ""},
		{"busybox", "@daily curl 'http://a/#b'\n", "syntax <#>"},
		{"busybox", "@daily job $#\n", "syntax <#>"},
		{"busybox", "SHELL=\"/bin/cb\"\n", `syntax <SHELL="/bin/cb"> SHELL=/bin/cb`},
		{"busybox", "SHELL = /bin/cb\n", "syntax <SHELL = /bin/cb> SHELL=/bin/cb"},
		{"busybox", "PATH=/opt\n@daily mine\n", ""},
	} {
		if got := problemsAs(test.cron, test.text); got != test.want {
			t.Errorf("%s: %.60q: got %q, want %q", test.cron, test.text, got, test.want)
		}
	}
}

func TestWhatEachCronStarts(t *testing.T) {
	const text = `@daily a \%b \\c %d%e\%f #g` + "\n"
	for cron, want := range map[string][2]string{
		"debian":  {`a %b \c `, "d\ne%f #g\n"},
		"cronie":  {`a %b \\c `, "d\ne%f #g\n"},
		"busybox": {`a \%b \\c %d%e\%f`, ""},
	} {
		lines, _ := explainAs(cron, text, false)
		if script, stdin := lines[0].Start(); [2]string{script, stdin} != want {
			t.Errorf("%s: got %q and %q, want %q", cron, script, stdin, want)
		}
	}
	lines, _ := explainAs("busybox", "@daily a \\\n b\n@daily c\n", false)
	if len(lines) != 2 || lines[0].Command != "a  b" || lines[1].Number != 3 {
		t.Errorf("joined lines: got %+v", lines)
	}
	if lines, _ = explainAs("bsd", "@daily me:staff/daemon job\n", true); lines[0].User != "me" {
		t.Errorf("got the user %s", lines[0].User)
	}
}

func TestOnlyCronieHasDelaysAndZones(t *testing.T) {
	for cron, want := range map[string]string{"cronie": "Asia/Tokyo 2h0m0s", "debian": " 0s", "busybox": " 0s"} {
		lines, _ := explainAs(cron, "RANDOM_DELAY=120\nCRON_TZ=Asia/Tokyo\n0 4 * * * job\n", false)
		if got := fmt.Sprint(lines[2].Zone(), " ", lines[2].Schedule(time.UTC, time.Now()).Spread); got != want {
			t.Errorf("%s: got %q, want %q", cron, got, want)
		}
	}
}

func TestFilesThatCronIgnores(t *testing.T) {
	const in = "/etc/cron.d/"
	for file, want := range map[File]string{
		{Path: in + "job", Mode: 0o644}:                             "busybox",
		{Path: "/etc/crontab", Mode: 0o644}:                         "busybox",
		{Path: "/srv/job~", Mode: 0o666}:                            "",
		{Path: in + "a.b", Mode: 0o644}:                             "debian busybox",
		{Path: in + "job~", Mode: 0o644}:                            "debian cronie busybox",
		{Path: in + "job", Mode: 0o664}:                             "debian cronie busybox",
		{Path: in + "job", Mode: 0o755}:                             "cronie busybox",
		{Path: in + "job", Mode: 0o644, Owner: 7}:                   "debian cronie busybox",
		{Path: in + "job", Mode: 0o644, Links: 2}:                   "debian busybox",
		{Path: in + "job", Mode: 0o644, LinkOwner: 7}:               "debian busybox",
		{Path: "me", InSpool: true, User: 7, Mode: 0o600}:           "debian",
		{Path: "me", InSpool: true, User: 7, Owner: 7, Mode: 0o600}: "busybox",
		{Path: "me", InSpool: true, User: -1, Mode: 0o600}:          "debian cronie busybox bsd",
	} {
		var got []string
		for _, d := range Dialects() {
			if d.Ignores(file) != nil {
				got = append(got, d.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v is ignored by %v, want %s", file, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	format := Format{Dialect: &Dialects()[0]}
	for line, want := range map[string]error{"@daily a\n": ErrTooManyJobs, "x\n": ErrTooManyJobs, "A=1\n": ErrTooManyVariables, "A=\n": ErrTooManyVariables} {
		if lines, err := Parse(strings.Repeat(line, 20_000), format); len(lines) != 20_000 {
			t.Errorf("%q at the limit: %v", line, err)
		}
		if _, err := Parse(strings.Repeat(line, 20_001), format); !errors.Is(err, want) {
			t.Errorf("%q past the limit: %v", line, err)
		}
	}
	if lines, err := Parse(strings.Repeat("\r\n", 30_000), format); len(lines) != maxOthers {
		t.Errorf("blank lines with a CR: got %d, and %v", len(lines), err)
	}
	for doublings, isKnown := range map[int]bool{10: true, 30: false} {
		_, plan := explain("@daily env"+strings.Repeat(" HOME=$HOME$HOME", doublings)+" cb run job\n", false)
		if home := plan.Runs[0].Getenv("HOME"); len(home) > maxExpanded || strings.Contains(home, Unknown) == isKnown {
			t.Errorf("after %d doublings, HOME is %.20q, of %d bytes", doublings, home, len(home))
		}
	}
}
