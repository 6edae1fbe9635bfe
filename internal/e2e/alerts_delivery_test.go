package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/testbed"
)

func TestAlertsThatFailedArriveLaterAndInOrder(t *testing.T) {
	onEachStore(t, func(r *rig) {
		pager, other := r.webPager(), r.webPager()
		pager.answers(http.StatusServiceUnavailable)
		flags := pager.flags() + "--show changes --cooldown 1h"
		r.job(flags, "exit 1").exits(1).says(3, "warning", pager.URL, "503")
		r.job(flags, "true", "--force").exits(0).says(1, "recovered")
		r.cb("hold", "j").exits(0)
		skipUntil := func(what string, done func() bool) {
			until(r, what, func() bool {
				time.Sleep(100 * time.Millisecond)
				r.job(flags, "true").exits(skipped).says(0)
				return done()
			})
		}
		skipUntil("the second try", func() bool { return len(pager.Seen()) >= 2 })
		r.job(other.flags(), "true").exits(skipped)
		pager.answers(http.StatusOK)
		skipUntil("delivery", func() bool { return len(pager.Accepted()) > 0 })

		pager.got("opened recovered")
		other.got("")
		seen := pager.Seen()
		for i, try := range seen[1 : len(seen)-1] {
			equal(r, "the body of a later try", try.Text, seen[0].Text)
			if pause := try.At.Sub(seen[i].At); pause < time.Second<<i-10*time.Millisecond {
				r.Errorf("pause %d was only %v", i+1, pause)
			}
		}
	})
}

func TestAlertsCountOnlyA2xxAsDelivery(t *testing.T) {
	r := newRig(t)
	for status, left := range map[int]int{0: 1, 201: 0, 302: 1, 307: 1, 400: 0, 404: 0, 408: 1, 429: 1, 500: 1} {
		pager, name := r.webPager(), fmt.Sprint("j", status)
		pager.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
			w.Header().Set("Location", "/elsewhere")
			return status
		})
		p := r.cb(strings.Fields("run -n " + name + " " + pager.flags() + "-- false")...).exits(1)
		if status == http.StatusCreated {
			p.says(1)
		} else {
			p.says(2, "warning", strings.TrimPrefix(fmt.Sprint(status), "0"))
		}
		equal(t, name+": requests and alerts left", [2]int{len(pager.Seen()), len(r.waitingAlerts(name))}, [2]int{1, left})
	}
}

func TestAlertsWaitAsLongAsTheReceiverAsks(t *testing.T) {
	onEachStore(t, func(r *rig) {
		busy, down := r.webPager(), r.webPager()
		busy.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
			w.Header().Set("Retry-After", "3600")
			return http.StatusTooManyRequests
		})
		down.answers(http.StatusInternalServerError)
		until(r, "the other destination is tried again", func() bool {
			r.job(busy.flags()+down.flags(), "exit 1").wait()
			time.Sleep(100 * time.Millisecond)
			return len(down.Seen()) >= 2
		})
		r.job(busy.flags(), "true").exits(skipped)
		equal(r, "tries", len(busy.Seen()), 1)
	})
}

// While a request is out, the store and the job's lock are free, other destinations are served,
// and nobody else sends to that one.
func TestAlertsToASlowReceiverHoldUpNothing(t *testing.T) {
	onEachStore(t, func(r *rig) {
		slow, quick := r.webPager(), r.webPager()
		letThrough := slow.stall()
		flags := slow.flags() + quick.flags() + "--no-overlap --require-store --cooldown 1h"
		first := r.job(flags, "exit 1")
		slow.awaitRequests(1)
		quick.awaitRequests(1)
		r.job(flags, "true").exits(skipped)
		second := r.job(flags, "true", "--force")
		quick.awaitRequests(2)
		equal(r, "requests out", len(slow.Seen()), 1)

		letThrough()
		first.exits(1)
		second.exits(0)
		slow.got("opened recovered")
		quick.got("opened recovered")
	})
}

func TestAlertsOfAResetReachOneCircuitsPagerWhileAnothersHangs(t *testing.T) {
	onEachStore(t, func(r *rig) {
		slow, quick := r.webPager(), r.webPager()
		r.configureAlerts("[defaults]\nthreshold = 1\nalert = [%q]\n[circuit.z]\nalert = [%q]", slow.url, quick.url)
		r.sh("cb run -n a -- false; cb run -n b -- false; cb run -n z -- false").exits(1)
		letThrough := slow.stall()
		reset := r.cb("reset", "--all")
		quick.awaitRequests(2)
		letThrough()
		reset.exits(0).says(3)
		slow.got("opened opened reset reset")
	})
}

func TestAlertsComeOnceFromACrowd(t *testing.T) {
	onEachStore(t, func(r *rig) {
		pager := r.webPager()
		var crowd []*process
		for range 12 {
			crowd = append(crowd, r.job(pager.flags()+"--alert "+pager.url+"/second", "exit 1"))
		}
		for _, p := range crowd {
			p.wait()
		}
		pager.got("opened opened")
		r.alertsWait("")
	})
}

// The campaign has this on a server too, where the next sender waits for the dead one's lease.
func TestAlertsSurviveAKillInTheMiddleOfARequest(t *testing.T) {
	r := newRig(t)
	pager := r.webPager()
	pager.Answer(testbed.Hanging)
	p := r.job(pager.flags(), "exit 1")
	pager.awaitRequests(1)
	must(t, p.Process.Kill())
	p.exits(137)
	pager.answers(http.StatusOK)
	r.job(pager.flags(), "true").exits(skipped)
	pager.got("opened")
	equal(t, "the id", pager.alerts()[0].ID, alertIn(t, pager.Seen()[0]).ID)
}

func TestAlertsDoNotWaitForAStalledReader(t *testing.T) {
	r := newRig(t)
	pager := r.webPager()
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	p := r.command(append(strings.Fields("cb run -n j -q "+pager.flags()), "--", "sh", "-c", "seq 100000; exit 1")...)
	p.Stdout, p.Stderr = writer, writer
	p.begin()
	pager.awaitRequests(1)
	reader.Close()
	p.exits(1)
	pager.got("opened")
}

func TestAlertsAreNotSentByAnUnguardedRunButPingsAre(t *testing.T) {
	r := newRig(t)
	pager, monitor := r.webPager(), r.webPager()
	r.write("file", "")
	r.with("CB_STORE=file/state.db").job(pager.flags()+"--ping "+monitor.url, "exit 3").exits(3).says(1, "unguarded")
	equal(t, "requests for alerts", len(pager.Seen()), 0)
	equal(t, "the pings", pingPaths(monitor.Accepted()), "/start /3")
}

// These take their full time, so they share one test. Without a limit none of them would end.
func TestAlertsAndPingsGiveUpOnAReceiverThatNeverFinishes(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 10 s")
	}
	r := newRig(t)
	hanging, endless, deaf := r.webPager(), r.webPager(), r.webPager()
	hanging.Answer(testbed.Hanging)
	endless.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
		for chunk := make([]byte, 1<<16); ; {
			if _, err := w.Write(chunk); err != nil {
				return 0
			}
		}
	})
	r.configureAlerts("[circuit.'many/*']\nthreshold = 1\nalert = [%q]", deaf.url)
	r.sh("for i in 1 2 3; do cb run -n many/$i -- false; done").exits(1)
	deaf.Answer(testbed.Hanging)

	run := func(name, flags string, more ...string) *process {
		return r.cb(append(append(strings.Fields("run --threshold 1 -n "+name+" "+flags), more...), "--", "sh", "-c", "exit 7")...)
	}
	all := []*process{
		run("hangs", hanging.flags()+"--ping "+hanging.url, "--alert-cmd", "trap '' TERM; sleep 600"),
		run("endless", endless.flags()+"--ping "+endless.url),
		r.cb("reset", "many/*"),
	}
	var ending sync.WaitGroup
	for _, p := range all {
		ending.Go(func() {
			defer time.AfterFunc(time.Minute, func() { _ = p.Process.Kill() }).Stop()
			_ = p.Wait()
		})
	}
	ending.Wait()
	all[0].exits(7)
	alertHas(t, all[0].stderr.String(), "tried again: no answer in time", "did not arrive: no answer in time", "it was ended after")
	all[1].exits(7).says(1, "opened")
	all[2].exits(0)
	equal(t, "tries of the reset", len(deaf.Seen())-3, 1)
	r.alertsWait("opened opened reset reset reset")
}
