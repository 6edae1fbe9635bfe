package e2e

import (
	"fmt"
	"path"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed/rig"
)

func TestWorkThatTERMCutOffIsNoSuccess(t *testing.T) {
	r := rig.New(t)
	const runs = 20
	if rig.Racing() {
		t.Skip("with cgo, which the race detector needs, cb cannot make every thread take its signals")
	}
	for range runs {
		p := r.Job("", "trap 'exit 0' TERM; sleep .02; echo $$ >gate; while :; do sleep .02; done")
		r.PID("gate")
		must(t, syscall.Kill(-p.Process.Pid, syscall.SIGTERM)) // the job can end before cb has its own copy
		p.Exits(0)
		r.Sh("rm gate").Exits(0)
	}
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Ignored: runs})
}

func TestAWaitEndsOnQuitAlarmAndAbort(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGALRM, syscall.SIGABRT} {
		t.Run(sig.String(), func(t *testing.T) {
			r := rig.New(t)
			r.PutOnHold("j")
			p := r.Sh("exec cb run -n j --wait 1h --needs none -- true 2>said")
			until(t, "it waits", func() bool { return r.Read("said") != "" })
			must(t, p.Process.Signal(sig))
			p.Exits(128 + int(sig))
			rig.Equal(t, "lines", strings.Count(r.Read("said"), "\n"), 1)
		})
	}
}

func TestALostRunIsReportedWhileTheNextOneRuns(t *testing.T) {
	r := rig.New(t)
	pager, monitor := r.WebPager(), r.WebPager()
	flags := pager.Flags() + "--observe --ping " + monitor.Webhook
	killed, _ := r.Going("first", flags, 0)
	until(t, "it has lasted a second", func() bool { return !r.StoredRuns()[0].Ticket.Began.IsZero() })
	must(t, syscall.Kill(-killed.Process.Pid, syscall.SIGKILL))
	killed.Exits(137)
	until(t, "it is lost", func() bool { return r.PsStates() == "lost" })

	_, finish := r.Going("second", flags, 0)
	pager.AwaitRequests(1)
	rig.AlertHas(t, pager.Alerts()[0].Text, "was lost")
	finish()
	var ends, rids []string
	for _, ping := range monitor.Accepted() {
		ends, rids = append(ends, path.Base(ping.URL.Path)), append(rids, ping.URL.Query().Get("rid"))
	}
	rig.Equal(t, "the first pings", strings.Join(ends[:3], " "), "start 137 start")
	rig.Equal(t, "the lost run's rid", rids[1], rids[0])
}

func TestCBsOwnErrorIsPinged(t *testing.T) {
	r := rig.New(t)
	monitor := r.WebPager()
	r.Job("--store /dev/null/state.db --require-store --ping "+monitor.Webhook, "true").Exits(125)
	pings := monitor.Accepted()
	rig.Equal(t, "the ping", fmt.Sprint(len(pings), " ", path.Base(pings[0].URL.Path)), "1 125")
	rig.AlertHas(t, pings[0].Text, "--require-store")
}
