package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// fiveOverdueJobs gives a pager, and the arguments of a watchdog that tells it of them by ntfy.
func fiveOverdueJobs(r *rig.Rig) (phone *rig.WebPager, watchdog []string) {
	for i := range 5 {
		r.CB("run", "-n", fmt.Sprint("job", i), "--schedule", "1s", "--grace", "1ms", "--", "true").Exits(0)
	}
	testbed.Until(r, "the last is overdue", func() bool { return r.CB("status", "--check", "job4").ExitCode() == 1 })
	r.Write("tab", "")
	phone = r.WebPager()
	return phone, []string{"watchdog", "--alert", "ntfy+" + phone.Webhook, "tab"}
}

func TestASecondWatchdogDoesNotRepeatADigest(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		phone, watchdog := fiveOverdueJobs(r)
		letThrough := phone.Stall()
		first := r.CB(watchdog...)
		phone.AwaitRequests(1)
		r.CB(watchdog...).Exits(0)
		letThrough()
		first.Exits(0)
		rig.Equal(r, "messages", len(phone.Seen()), 1)
		rig.AlertHas(r, phone.Seen()[0].Text, "job0", "job4")
		r.AlertsWait("")
	})
}

func TestADigestSurvivesAKill(t *testing.T) {
	r := rig.New(t)
	phone, watchdog := fiveOverdueJobs(r)
	phone.Answer(testbed.Hanging)
	killed := r.CB(watchdog...)
	phone.AwaitRequests(1)
	must(t, killed.Process.Kill())
	killed.Exits(137)
	phone.Answers(http.StatusOK)
	r.CB(watchdog...).Exits(0)
	rig.Equal(t, "messages", len(phone.Accepted()), 1)
	rig.Equal(t, "the second try", phone.Accepted()[0].Text, phone.Seen()[0].Text)
	r.AlertsWait("")
}
