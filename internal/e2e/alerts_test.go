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
)

func TestAlertsTellOfAnOutage(t *testing.T) {
	onEachStore(t, func(r *rig) {
		pager := r.webPager()
		flags := pager.flags() + "--show changes --cooldown 1h"
		r.job(flags, "true").exits(0)
		equal(r, "requests for a healthy run", len(pager.Seen()), 0)
		r.job(flags, "echo why >&2; exit 3").exits(3)
		r.job(flags, "true").exits(skipped).says(0)
		r.job(flags, "true", "--force").exits(0).says(1, "recovered")
		pager.got("opened recovered")
		r.alertsWait("")

		var opened, recovered map[string]any
		must(r, json.Unmarshal([]byte(pager.Accepted()[0].Text), &opened))
		must(r, json.Unmarshal([]byte(pager.Accepted()[1].Text), &recovered))
		host, _ := os.Hostname()
		facts := func(a map[string]any) string {
			return fmt.Sprintf("%v|%v|%v|%v|%v|%v|%v|%v", a["circuit"], a["state"], a["reason"], a["host"], a["exit_code"], a["failures"], a["skipped"], a["output"])
		}
		equal(r, "the fields", strings.Join(slices.Sorted(maps.Keys(recovered)), " "),
			"circuit event exit_code failures host id output reason retry_at skipped state text time")
		equal(r, "opened", facts(opened), "j|open|1 failure|"+host+"|3|1|0|why\n")
		equal(r, "recovered", facts(recovered), "j|closed|1 failure|"+host+"|0|0|1|why\n")
		at, err := time.Parse(time.RFC3339, opened["time"].(string))
		must(r, err)
		retryAt, err := time.Parse(time.RFC3339, opened["retry_at"].(string))
		must(r, err)
		equal(r, "the wait", retryAt.Sub(at).Round(time.Hour), time.Hour)
		alertHas(r, pager.alerts()[0].Text, "j on "+host+": circuit opened\n", "1 failure", "exit code 3", retryAt.Format(time.DateTime), "\nwhy\n", "cb status j")
		alertHas(r, pager.alerts()[1].Text, "recovered", "1 skip")
	})
}

func TestAlertsSayHowTheRunFailed(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ flags, script, why string }{
		{"--slow 1ns", "true", "was too slow"},
		{"--timeout 1ms", "exec sleep 600", "124, which stands for a timeout"},
		{"", "kill -9 $$", "killed"},
		{"--trip-exit 3", "exit 3", "Why: exit code 3."},
	} {
		pager := r.webPager()
		r.job(pager.flags()+c.flags, c.script).wait()
		pager.got("opened")
		alertHas(t, pager.alerts()[0].Text, c.why)
		r.cb("forget", "j").exits(0)
	}
}

func TestAlertsEndAnOutageForAllWhoWereTold(t *testing.T) {
	onEachStore(t, func(r *rig) {
		typed, configured := r.webPager(), r.webPager()
		r.configureAlerts("[circuit.'*']\nalert = [%q]", configured.url)
		for _, end := range [][]string{{"reset", "j"}, {"run", "-n", "j", "--force", "--", "true"}} {
			r.job(typed.flags(), "exit 1", "--alert", configured.url).exits(1)
			r.cb(end...).exits(0)
			equal(r, "the destination left", r.waitingAlerts()[0].Destination, typed.URL)
			r.job(typed.flags(), "true").exits(0).says(0)
		}
		r.cb("reset", "j").exits(0)
		typed.got("opened reset opened recovered")
		configured.got("opened reset opened recovered")

		configured.answers(http.StatusServiceUnavailable)
		r.job("--threshold 1", "exit 1").exits(1)
		r.cb("forget", "j").exits(0)
		r.alertsWait("")
		equal(r, "requests", len(configured.Seen()), 5)
	})
}

func TestAlertsRemindWhateverIsShown(t *testing.T) {
	onEachStore(t, func(r *rig) {
		pager := r.webPager()
		r.job(pager.flags()+"--cooldown 1h", "exit 1").exits(1)
		for _, show := range []string{"all", "failures", "changes"} {
			r.job(pager.flags()+"--show "+show, "true").exits(skipped)
			r.job(pager.flags()+"--remind 1ns --show "+show, "true").exits(skipped)
		}
		r.cb("hold", "j", "--reason", "moving the disks").exits(0)
		r.job(pager.flags()+"--remind 1ns", "true").exits(skipped)
		pager.got("opened reminder reminder reminder reminder")
		alertHas(r, pager.alerts()[4].Text, "still held", "moving the disks", "cb resume")
	})
}

func TestAlertsOfAllowAndRecord(t *testing.T) {
	onEachStore(t, func(r *rig) {
		pager := r.webPager()
		allow := func(flags string) *process {
			return r.cb(strings.Fields("allow j --cooldown 1h " + pager.flags() + flags)...)
		}
		ticket := strings.TrimSpace(allow("").exits(0).stdout.String())
		rules, _ := base64.RawURLEncoding.DecodeString(ticket[3:])
		if len(rules) == 0 || strings.Contains(string(rules), alertSecret) {
			r.Errorf("the ticket holds %q", rules)
		}
		r.cb("record", ticket, "1", "--alert", pager.url).exits(0)
		pager.got("opened")

		ticket = strings.TrimSpace(allow("--force").exits(0).stdout.String())
		r.cb("record", ticket, "0").exits(0)
		allow("").exits(0)
		r.alertsWait("recovered")
		r.cb("hold", "j").exits(0)
		allow("").exits(skipped)
		pager.got("opened recovered")
	})
}

func TestAlertsByACommand(t *testing.T) {
	onEachStore(t, func(r *rig) {
		const page = `echo noise; test -e up && echo "$CB_EVENT $CB_CIRCUIT $CB_STATE $CB_EXIT_CODE $CB_ALERT_ID $CB_TEXT" >>got; cat got >/dev/null # ` + alertSecret
		r.job("--threshold 1", "exit 3", "--alert-cmd", page).exits(3).prints("").says(2, "warning", "--alert-cmd", "exit code 1", "noise")
		r.job("--force", "true", "--alert-cmd", page).exits(0).prints("").says(1, "recovered")
		waiting := r.waitingAlerts()
		equal(r, "the destination and the error", waiting[0].Destination+": "+waiting[0].Error, "--alert-cmd: exit code 1")
		r.write("up", "")
		r.cb("alerts", "--send", "--alert-cmd", page).exits(0).prints("").says(0)
		alertHas(r, r.read("got"), "opened j open 3 "+waiting[0].ID+" j on ", "cb status j\nrecovered j closed 0 "+waiting[1].ID)
	})
}

func TestAlertsAreListedSentAndDropped(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.cb("alerts").exits(0).prints("").says(0)
		r.cb("alerts", "--send").exits(0).prints("").says(0)
		pager := r.webPager()
		pager.answers(http.StatusBadGateway)
		for _, name := range []string{"web/a", "web/b", "j"} {
			r.cb(strings.Fields("run -n " + name + " " + pager.flags() + "-- false")...).exits(1)
		}
		first := alertIn(r, pager.Seen()[0])
		equal(r, "the row", r.waitingAlerts("web/*")[0],
			alertBody{ID: first.ID, Event: "opened", Circuit: "web/a", Destination: pager.URL, Error: "status 502 Bad Gateway", Tries: 1})
		alertHas(r, r.cb("alerts").exits(0).stdout.String(), "web/b", pager.URL, "502")
		alertHas(r, r.cb("status", "j").exits(0).stdout.String(), "1 waiting for "+pager.URL)
		alertHas(r, strings.ReplaceAll(r.cb("status", "--json", "j").exits(0).stdout.String(), " ", ""), `"pending_alerts":1`)
		alertHas(r, r.cb("status", "--prometheus").exits(0).stdout.String(), `cb_pending_alerts{circuit="j"} 1`)
		r.job("--force", "true").exits(0)
		r.cb("status", "--check", "j").exits(1)

		r.cb("alerts", "--send", "j").exits(1).says(2, "cannot send to "+pager.URL, "2 alerts still waiting")
		r.cb("alerts", "--send", "j", "--alert", pager.url).exits(1).says(2, "502")
		pager.answers(http.StatusNoContent)
		r.configureAlerts("[defaults]\nalert = %q", pager.url)
		r.cb("alerts", "--drop", "web/a").exits(0).says(1, "dropped 1 alert")
		r.cb("alerts", "--send").exits(0).says(0)
		pager.got("opened recovered opened")
		r.alertsWait("")
		r.cb("status", "--check", "j").exits(0)
		r.cb("alerts", "--send", "--drop").exits(125)
	})
}

// cb can wait for only one command at a time, however many circuits have their own.
func TestAlertsOfManyCircuitsAreSentByTheirOwnCommands(t *testing.T) {
	r := newRig(t)
	var tables strings.Builder
	for i := range 6 {
		fmt.Fprintf(&tables, "[circuit.j%d]\nalert-cmd = 'echo $CB_EVENT >>got%[1]d'\n", i)
	}
	r.configureAlerts("%s", &tables)
	r.sh("for i in 0 1 2 3 4 5; do cb run -n j$i --threshold 1 -- false; done; cb reset --all").exits(0)
	for i := range 6 {
		equal(r, "the events", r.read(fmt.Sprint("got", i)), "opened\nreset\n")
	}
	r.alertsWait("")
}

func TestAlertsCanBeTested(t *testing.T) {
	onEachStore(t, func(r *rig) {
		pager := r.webPager()
		r.cb("alerts", "--test", "j").exits(125).says(2, "nowhere")
		r.configureAlerts("[circuit.j]\nalert = [%q]", pager.url)
		r.cb("alerts", "--test", "j").exits(0).says(1, pager.URL)
		pager.got("test")
		r.cb("alerts", "--test", "j", "--alert-cmd", "echo no route; exit 4").exits(1).says(2, "exit code 4", "no route")
		pager.answers(http.StatusForbidden)
		r.cb("alerts", "--test", "j").exits(1).says(1, "403")
		equal(r, "circuits", len(r.circuits()), 0)
	})
}

func TestAlertURLsAreNeitherPrintedNorStored(t *testing.T) {
	r := newRig(t)
	pager := r.webPager()
	pager.answers(0)
	url := strings.Replace(pager.url, "//", "//"+alertSecret+":"+alertSecret+"@", 1) + "?" + alertSecret
	r.configureAlerts("[defaults]\nalert = [%q]\nping = %[1]q\nthreshold = 1", url)
	p := r.sh(`exec 2>&1; cb run -n j -- false; for view in alerts 'alerts --json' 'alerts --send' 'alerts --test j' 'status j' \
		'status --json' 'history j' config 'config j' 'reset j'; do cb $view; done`).exits(0)
	shown := &p.stdout
	for _, flag := range []string{"--alert", "--ping"} {
		for _, bad := range []string{"pager://host/", "slack+ftp://host/", "https:///", "https://host:", "%"} {
			shown.Write(r.job("", "touch ran", flag, bad+alertSecret).exits(125).says(2, flag).stderr.Bytes())
		}
	}
	r.configureAlerts("[defaults]\nalert = ['pager://%s']", alertSecret)
	shown.Write(r.cb("config").exits(125).says(2, "alert").stderr.Bytes())
	if _, err := os.Stat(r.path("ran")); err == nil || strings.Contains(shown.String(), alertSecret) || !strings.Contains(shown.String(), pager.URL) {
		t.Errorf("a job ran, or cb printed:\n%s", shown)
	}

	must(t, os.RemoveAll(r.path(".config")))
	must(t, filepath.WalkDir(r.dir, func(path string, _ fs.DirEntry, err error) error {
		if stored, _ := os.ReadFile(path); strings.Contains(string(stored), alertSecret) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	}))
	user, password, _ := pager.Seen()[0].BasicAuth()
	equal(t, "Basic authentication", user+":"+password, alertSecret+":"+alertSecret)
}

func TestAlertsLeaveHooksAsTheyAreAndAFailedHookShows(t *testing.T) {
	onEachStore(t, func(r *rig) {
		pager := r.webPager()
		r.job(pager.flags(), "exit 1", "--on-open", "echo >>hooked; exit 9").exits(1).says(2, "--on-open", "exit code 9")
		alertHas(r, r.cb("status", "j").exits(0).stdout.String(), "--on-open: exit code 9")
		r.job(pager.flags()+"--force", "true", "--on-close", "true").exits(0)
		equal(r, "the hook still shows", strings.Contains(r.cb("status", "j").exits(0).stdout.String(), "--on-open"), false)
		equal(r, "runs of the hook", r.read("hooked"), "\n")
		pager.got("opened recovered")
	})
}
