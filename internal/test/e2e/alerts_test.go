package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
)

func TestAlertsTellOfAnOutage(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		pager := r.WebPager()
		flags := pager.Flags() + "--show changes --cooldown 1h"
		r.Job(flags, "true").Exits(0)
		rig.Equal(r, "requests for a healthy run", len(pager.Seen()), 0)
		r.Job(flags, "echo why >&2; exit 3").Exits(3)
		r.Job(flags, "true").Exits(rig.Skipped).Says(0)
		r.Job(flags, "true", "--force").Exits(0).Says(1, "recovered")
		pager.Got("opened recovered")
		r.AlertsWait("")

		var opened, recovered map[string]any
		must(r, json.Unmarshal([]byte(pager.Accepted()[0].Text), &opened))
		must(r, json.Unmarshal([]byte(pager.Accepted()[1].Text), &recovered))
		host, _ := os.Hostname()
		facts := func(a map[string]any) string {
			return fmt.Sprintf("%v|%v|%v|%v|%v|%v|%v|%v", a["circuit"], a["state"], a["reason"], a["host"], a["exit_code"], a["failures"], a["skipped"], a["output"])
		}
		rig.Equal(r, "the fields", strings.Join(slices.Sorted(maps.Keys(recovered)), " "),
			"circuit event exit_code failures host id output owner reason retry_at skipped state text time")
		rig.Equal(r, "opened", facts(opened), "j|open|1 failure|"+host+"|3|1|0|why\n")
		rig.Equal(r, "recovered", facts(recovered), "j|closed|1 failure|"+host+"|0|0|1|why\n")
		at, err := time.Parse(time.RFC3339, opened["time"].(string))
		must(r, err)
		retryAt, err := time.Parse(time.RFC3339, opened["retry_at"].(string))
		must(r, err)
		rig.Equal(r, "the wait", retryAt.Sub(at).Round(time.Hour), time.Hour)
		rig.AlertHas(r, pager.Alerts()[0].Text, "j on "+host+": circuit opened\n", "1 failure", "exit code 3", retryAt.Format(time.DateTime), "\nwhy\n", "cb status j")
		rig.AlertHas(r, pager.Alerts()[1].Text, "recovered", "1 skip")
	})
}

func TestAlertsSayHowTheRunFailed(t *testing.T) {
	r := rig.New(t)
	for _, c := range []struct{ flags, script, why string }{
		{"--slow 1ns", "true", "was too slow"},
		{"--timeout 1ms", "exec sleep 600", "cb's timeout"},
		{"", "exit 124", "had exit code 124."},
		{"--fail-on ^ERR", "echo ERR 17; seq 9000", "because of its output: ERR 17"},
		{"--observe", "exit 1", "No call is skipped"},
		{"-q", `echo warning >&2; printf '10%%\r100%%\n\033[31mfull\033[0m\n'; exit 1`, "\n\n100%\nfull\nwarning\n\n"},
		{"", "kill -9 $$", "killed by SIGKILL"},
		{"--trip-exit 3", "exit 3", "Why: exit code 3 (1 failure)"},
	} {
		pager := r.WebPager()
		r.Job(pager.Flags()+c.flags, c.script).ExitCode()
		pager.Got("opened")
		rig.AlertHas(t, pager.Alerts()[0].Text, c.why)
		r.CB("forget", "j").Exits(0)
	}
}

func TestAlertsEndAnOutageForAllWhoWereTold(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		typed, configured := r.WebPager(), r.WebPager()
		r.ConfigureAlerts("[circuit.'*']\nalert = [%q]", configured.Webhook)
		for _, end := range [][]string{{"reset", "j"}, {"run", "-n", "j", "--force", "--", "true"}} {
			r.Job(typed.Flags(), "exit 1", "--alert", configured.Webhook).Exits(1)
			r.CB(end...).Exits(0)
			rig.Equal(r, "the destination left", r.WaitingAlerts()[0].Destination, typed.URL)
			r.Job(typed.Flags(), "true").Exits(0).Says(0)
		}
		r.CB("reset", "j").Exits(0)
		typed.Got("opened reset opened recovered")
		configured.Got("opened reset opened recovered")

		configured.Answers(http.StatusServiceUnavailable)
		r.Job("--threshold 1", "exit 1").Exits(1)
		r.CB("forget", "j").Exits(0)
		r.AlertsWait("")
		rig.Equal(r, "requests", len(configured.Seen()), 5)
	})
}

func TestAlertsRemindWhateverIsShown(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		pager := r.WebPager()
		r.Job(pager.Flags()+"--cooldown 1h", "exit 1").Exits(1)
		for _, show := range []string{"all", "failures", "changes"} {
			r.Job(pager.Flags()+"--show "+show, "true").Exits(rig.Skipped)
			r.Job(pager.Flags()+"--remind 1ns --show "+show, "true").Exits(rig.Skipped)
		}
		r.CB("hold", "j", "--reason", "moving the disks").Exits(0)
		r.Job(pager.Flags()+"--remind 1ns", "true").Exits(rig.Skipped)
		pager.Got("opened reminder reminder reminder reminder")
		rig.AlertHas(r, pager.Alerts()[4].Text, "still held", "moving the disks", "cb resume")
	})
}

func TestAlertsOfAllowAndRecord(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		pager := r.WebPager()
		allow := func(flags string) *rig.Process {
			return r.CB(strings.Fields("allow j --cooldown 1h " + pager.Flags() + flags)...)
		}
		ticket := strings.TrimSpace(allow("").Exits(0).Printed.String())
		rules, _ := base64.RawURLEncoding.DecodeString(ticket[3:])
		if len(rules) == 0 || strings.Contains(string(rules), rig.AlertSecret) {
			r.Errorf("the ticket holds %q", rules)
		}
		r.CB("record", ticket, "1", "--alert", pager.Webhook).Exits(0)
		pager.Got("opened")

		ticket = strings.TrimSpace(allow("--force").Exits(0).Printed.String())
		r.CB("record", ticket, "0").Exits(0)
		allow("").Exits(0)
		r.AlertsWait("recovered")
		r.CB("hold", "j").Exits(0)
		allow("").Exits(rig.Skipped)
		pager.Got("opened recovered")
	})
}

func TestAlertsByACommand(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		const page = `echo noise; test -e up && echo "$CB_EVENT $CB_CIRCUIT $CB_STATE $CB_EXIT_CODE $CB_ALERT_ID $CB_TEXT" >>got; cat got >/dev/null # ` + rig.AlertSecret
		r.Job("--threshold 1", "exit 3", "--alert-cmd", page).Exits(3).Prints("").Says(2, "warning", "--alert-cmd", "exit code 1", "noise")
		r.Job("--force", "true", "--alert-cmd", page).Exits(0).Prints("").Says(1, "recovered")
		waiting := r.WaitingAlerts()
		rig.Equal(r, "the destination and the error", waiting[0].Destination+": "+waiting[0].Error, "--alert-cmd: exit code 1")
		r.Write("up", "")
		r.CB("alerts", "--send", "--alert-cmd", page).Exits(0).Prints("").Says(0)
		rig.AlertHas(r, r.Read("got"), "opened j open 3 "+waiting[0].ID+" j on ", "cb status j\nrecovered j closed 0 "+waiting[1].ID)
	})
}

func TestAlertsAreListedSentAndDropped(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.CB("alerts").Exits(0).Prints("").Says(0)
		r.CB("alerts", "--send").Exits(0).Prints("").Says(0)
		pager := r.WebPager()
		pager.Answers(http.StatusBadGateway)
		for _, name := range []string{"web/a", "web/b", "j"} {
			r.CB(strings.Fields("run -n " + name + " " + pager.Flags() + "-- false")...).Exits(1)
		}
		first := rig.AlertIn(r, pager.Seen()[0])
		rig.Equal(r, "the row", r.WaitingAlerts("web/*")[0],
			rig.AlertBody{ID: first.ID, Event: "opened", Circuit: "web/a", Destination: pager.URL, Error: "status 502 Bad Gateway", Tries: 1})
		rig.AlertHas(r, r.CB("alerts").Exits(0).Printed.String(), "web/b", pager.URL, "502")
		rig.AlertHas(r, r.CB("status", "j").Exits(0).Printed.String(), "1 waiting for "+pager.URL)
		rig.AlertHas(r, strings.ReplaceAll(r.CB("status", "--json", "j").Exits(0).Printed.String(), " ", ""), `"pending_alerts":1`)
		rig.AlertHas(r, r.CB("status", "--prometheus").Exits(0).Printed.String(), `cb_pending_alerts{circuit="j"} 1`)
		r.Job("--force", "true").Exits(0)
		r.CB("status", "--check", "j").Exits(1)

		r.CB("alerts", "--send", "j").Exits(1).Says(2, "cannot send to "+pager.URL, "2 alerts still waiting")
		r.CB("alerts", "--send", "j", "--alert", pager.Webhook).Exits(1).Says(2, "502")
		pager.Answers(http.StatusNoContent)
		r.ConfigureAlerts("[defaults]\nalert = %q", pager.Webhook)
		r.CB("alerts", "--drop", "web/a").Exits(0).Says(1, "dropped 1 alert")
		r.CB("alerts", "--send").Exits(0).Says(0)
		pager.Got("opened recovered opened")
		r.AlertsWait("")
		r.CB("status", "--check", "j").Exits(0)
		r.CB("alerts", "--send", "--drop").Exits(125)
	})
}

// cb can wait for only one command at a time, however many circuits have their own.
func TestAlertsOfManyCircuitsAreSentByTheirOwnCommands(t *testing.T) {
	r := rig.New(t)
	var tables strings.Builder
	for i := range 6 {
		fmt.Fprintf(&tables, "[circuit.j%d]\nalert-cmd = 'echo $CB_EVENT >>got%[1]d'\n", i)
	}
	r.ConfigureAlerts("%s", &tables)
	r.Sh("for i in 0 1 2 3 4 5; do cb run -n j$i --threshold 1 -- false; done; cb reset --all").Exits(0)
	for i := range 6 {
		rig.Equal(r, "the events", r.Read(fmt.Sprint("got", i)), "opened\nreset\n")
	}
	r.AlertsWait("")
}

func TestAlertsCanBeTested(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		pager := r.WebPager()
		r.CB("alerts", "--test", "j").Exits(125).Says(2, "nowhere")
		r.ConfigureAlerts("[circuit.j]\nalert = [%q]", pager.Webhook)
		r.CB("alerts", "--test", "j").Exits(0).Says(1, pager.URL)
		pager.Got("test")
		r.CB("alerts", "--test", "j", "--alert-cmd", "echo no route; exit 4").Exits(1).Says(2, "exit code 4", "no route")
		pager.Answers(http.StatusForbidden)
		r.CB("alerts", "--test", "j").Exits(1).Says(1, "403")
		rig.Equal(r, "circuits", len(r.Circuits()), 0)
	})
}

func TestAlertURLsAreNeitherPrintedNorStored(t *testing.T) {
	r := rig.New(t)
	pager := r.WebPager()
	pager.Answers(0)
	url := strings.Replace(pager.Webhook, "//", "//"+rig.AlertSecret+":"+rig.AlertSecret+"@", 1) + "?" + rig.AlertSecret
	r.ConfigureAlerts("[defaults]\nalert = [%q]\nping = %[1]q\nthreshold = 1", url)
	p := r.Sh(`exec 2>&1; cb run -n j -- false; for view in alerts 'alerts --json' 'alerts --send' 'alerts --test j' 'status j' \
		'status --json' 'history j' config 'config j' 'reset j'; do cb $view; done`).Exits(0)
	shown := &p.Printed
	for _, flag := range []string{"--alert", "--ping"} {
		for _, bad := range []string{"pager://host/", "slack+ftp://host/", "https:///", "https://host:", "%"} {
			shown.Write(r.Job("", "touch ran", flag, bad+rig.AlertSecret).Exits(125).Says(2, flag).Said.Bytes())
		}
	}
	r.ConfigureAlerts("[defaults]\nalert = ['pager://%s']", rig.AlertSecret)
	shown.Write(r.CB("config").Exits(125).Says(2, "alert").Said.Bytes())
	if _, err := os.Stat(r.Path("ran")); err == nil || strings.Contains(shown.String(), rig.AlertSecret) || !strings.Contains(shown.String(), pager.URL) {
		t.Errorf("a job ran, or cb printed:\n%s", shown)
	}

	must(t, os.RemoveAll(r.Path(".config")))
	must(t, os.RemoveAll(r.Path(".local"))) // which has only the private copy of that file
	must(t, filepath.WalkDir(r.Dir, func(path string, _ fs.DirEntry, err error) error {
		if stored, _ := os.ReadFile(path); strings.Contains(string(stored), rig.AlertSecret) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	}))
	user, password, _ := pager.Seen()[0].BasicAuth()
	rig.Equal(t, "Basic authentication", user+":"+password, rig.AlertSecret+":"+rig.AlertSecret)
}

func TestAlertsLeaveHooksAsTheyAreAndAFailedHookShows(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		pager := r.WebPager()
		r.Job(pager.Flags(), "exit 1", "--on-open", "echo >>hooked; exit 9").Exits(1).Says(2, "--on-open", "exit code 9")
		rig.AlertHas(r, r.CB("status", "j").Exits(0).Printed.String(), "--on-open: exit code 9")
		r.Job(pager.Flags()+"--force", "true", "--on-close", "true").Exits(0)
		rig.Equal(r, "the hook still shows", strings.Contains(r.CB("status", "j").Exits(0).Printed.String(), "--on-open"), false)
		rig.Equal(r, "runs of the hook", r.Read("hooked"), "\n")
		pager.Got("opened recovered")
	})
}
