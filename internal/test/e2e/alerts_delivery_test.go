package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

func TestAlertsThatFailedArriveLaterAndInOrder(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		pager, other := r.WebPager(), r.WebPager()
		pager.Answers(http.StatusServiceUnavailable)
		flags := pager.Flags() + "--show changes --cooldown 1h"
		r.Job(flags, "exit 1").Exits(1).Says(3, "warning", pager.URL, "503")
		r.Job(flags, "true", "--force").Exits(0).Says(1, "recovered")
		r.CB("hold", "j").Exits(0)
		skipUntil := func(what string, done func() bool) {
			until(r, what, func() bool {
				time.Sleep(100 * time.Millisecond)
				r.Job(flags, "true").Exits(rig.Skipped).Says(0)
				return done()
			})
		}
		skipUntil("the second try", func() bool { return len(pager.Seen()) >= 2 })
		r.Job(other.Flags(), "true").Exits(rig.Skipped)
		pager.Answers(http.StatusOK)
		skipUntil("delivery", func() bool { return len(pager.Accepted()) > 0 })

		pager.Got("opened recovered")
		other.Got("")
		seen := pager.Seen()
		for i, try := range seen[1 : len(seen)-1] {
			rig.Equal(r, "the body of a later try", try.Text, seen[0].Text)
			if pause := try.At.Sub(seen[i].At); pause < time.Second<<i-10*time.Millisecond {
				r.Errorf("pause %d was only %v", i+1, pause)
			}
		}
	})
}

func TestAlertsCountOnlyA2xxAsDelivery(t *testing.T) {
	r := rig.New(t)
	for status, left := range map[int]int{0: 1, 201: 0, 302: 1, 307: 1, 400: 0, 404: 1, 408: 1, 429: 1, 500: 1} {
		pager, name := r.WebPager(), fmt.Sprint("j", status)
		pager.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
			w.Header().Set("Location", "/elsewhere")
			return status
		})
		p := r.CB(strings.Fields("run -n " + name + " " + pager.Flags() + "-- false")...).Exits(1)
		if status == http.StatusCreated {
			p.Says(1)
		} else {
			p.Says(2, "warning", strings.TrimPrefix(fmt.Sprint(status), "0"))
		}
		rig.Equal(t, name+": requests and alerts left", [2]int{len(pager.Seen()), len(r.WaitingAlerts(name))}, [2]int{1, left})
	}
}

func TestAlertsWaitAsLongAsTheReceiverAsks(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		busy, down := r.WebPager(), r.WebPager()
		busy.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
			w.Header().Set("Retry-After", "3600")
			return http.StatusTooManyRequests
		})
		down.Answers(http.StatusInternalServerError)
		until(r, "the other destination is tried again", func() bool {
			r.Job(busy.Flags()+down.Flags(), "exit 1").ExitCode()
			time.Sleep(100 * time.Millisecond)
			return len(down.Seen()) >= 2
		})
		r.Job(busy.Flags(), "true").Exits(rig.Skipped)
		rig.Equal(r, "tries", len(busy.Seen()), 1)
	})
}

// While a request is out, the store and the job's lock are free, other destinations are served,
// and nobody else sends to that one.
func TestAlertsToASlowReceiverHoldUpNothing(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		slow, quick := r.WebPager(), r.WebPager()
		letThrough := slow.Stall()
		flags := slow.Flags() + quick.Flags() + "--no-overlap --require-store --cooldown 1h"
		first := r.Job(flags, "exit 1")
		slow.AwaitRequests(1)
		quick.AwaitRequests(1)
		r.Job(flags, "true").Exits(rig.Skipped)
		second := r.Job(flags, "true", "--force")
		quick.AwaitRequests(2)
		rig.Equal(r, "requests out", len(slow.Seen()), 1)

		letThrough()
		first.Exits(1)
		second.Exits(0)
		slow.Got("opened recovered")
		quick.Got("opened recovered")
	})
}

func TestAlertsOfAResetReachOneCircuitsPagerWhileAnothersHangs(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		slow, quick := r.WebPager(), r.WebPager()
		r.ConfigureAlerts("[defaults]\nthreshold = 1\nalert = [%q]\n[circuit.z]\nalert = [%q]", slow.Webhook, quick.Webhook)
		r.Sh("cb run -n a -- false; cb run -n b -- false; cb run -n z -- false").Exits(1)
		letThrough := slow.Stall()
		reset := r.CB("reset", "--all")
		quick.AwaitRequests(2)
		letThrough()
		reset.Exits(0).Says(3)
		slow.Got("opened opened reset reset")
	})
}

func TestAlertsComeOnceFromACrowd(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		pager := r.WebPager()
		var crowd []*rig.Process
		for range 12 {
			crowd = append(crowd, r.Job(pager.Flags()+"--alert "+pager.Webhook+"/second", "exit 1"))
		}
		for _, p := range crowd {
			p.ExitCode()
		}
		pager.Got("opened opened")
		r.AlertsWait("")
	})
}

// The campaign has this on a server too, where the next sender waits for the dead one's lease.
func TestAlertsSurviveAKillInTheMiddleOfARequest(t *testing.T) {
	r := rig.New(t)
	pager := r.WebPager()
	pager.Answer(testbed.Hanging)
	p := r.Job(pager.Flags(), "exit 1")
	pager.AwaitRequests(1)
	must(t, p.Process.Kill())
	p.Exits(137)
	pager.Answers(http.StatusOK)
	r.Job(pager.Flags(), "true").Exits(rig.Skipped)
	pager.Got("opened")
	rig.Equal(t, "the id", pager.Alerts()[0].ID, rig.AlertIn(t, pager.Seen()[0]).ID)
}

func TestAlertsDoNotWaitForAStalledReader(t *testing.T) {
	r := rig.New(t)
	pager := r.WebPager()
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	p := r.Command(append(strings.Fields("cb run -n j -q "+pager.Flags()), "--", "sh", "-c", "seq 100000; exit 1")...)
	p.Stdout, p.Stderr = writer, writer
	p.Begin()
	pager.AwaitRequests(1)
	reader.Close()
	p.Exits(1)
	pager.Got("opened")
}

func TestAlertsAreNotSentByAnUnguardedRunButPingsAre(t *testing.T) {
	r := rig.New(t)
	pager, monitor := r.WebPager(), r.WebPager()
	r.Write("file", "")
	r.With("CB_STORE=file/state.db").Job(pager.Flags()+"--ping "+monitor.Webhook, "exit 3").Exits(3).Says(1, "unguarded")
	rig.Equal(t, "requests for alerts", len(pager.Seen()), 0)
	rig.Equal(t, "the pings", pingPaths(monitor.Accepted()), "/start /3")
}

// These take their full time, so they share one test. Without a limit none of them would end.
func TestAlertsAndPingsGiveUpOnAReceiverThatNeverFinishes(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 10 s")
	}
	r := rig.New(t)
	hanging, endless, deaf := r.WebPager(), r.WebPager(), r.WebPager()
	hanging.Answer(testbed.Hanging)
	endless.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
		for chunk := make([]byte, 1<<16); ; {
			if _, err := w.Write(chunk); err != nil {
				return 0
			}
		}
	})
	r.ConfigureAlerts("[circuit.'many/*']\nthreshold = 1\nalert = [%q]", deaf.Webhook)
	r.Sh("for i in 1 2 3; do cb run -n many/$i -- false; done").Exits(1)
	deaf.Answer(testbed.Hanging)

	run := func(name, flags string, more ...string) *rig.Process {
		return r.CB(append(append(strings.Fields("run --threshold 1 -n "+name+" "+flags), more...), "--", "sh", "-c", "exit 7")...)
	}
	all := []*rig.Process{
		run("hangs", hanging.Flags()+"--ping "+hanging.Webhook, "--alert-cmd", "trap '' TERM; sleep 600"),
		run("endless", endless.Flags()+"--ping "+endless.Webhook),
		r.CB("reset", "many/*"),
	}
	var ending sync.WaitGroup
	for _, p := range all {
		ending.Go(func() {
			defer time.AfterFunc(time.Minute, func() { _ = p.Process.Kill() }).Stop()
			_ = p.Wait()
		})
	}
	ending.Wait()
	all[0].Exits(7)
	rig.AlertHas(t, all[0].Said.String(), "tried again: no answer in time", "did not arrive: no answer in time", "it was ended after")
	all[1].Exits(7).Says(1, "opened")
	all[2].Exits(0)
	rig.Equal(t, "tries of the reset", len(deaf.Seen())-3, 1)
	r.AlertsWait("opened opened reset reset reset")
}
