package outbox

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/notify/destination"
	"cb/internal/test/testbed"
)

// newGatherer gives a rig that gathers, and an ntfy topic.
func newGatherer(t *testing.T) (*rig, *testbed.Receiver, []destination.Destination) {
	r, phone := newRig(t), testbed.StartReceiver(t)
	r.sender.Gather = true
	return r, phone, r.to("ntfy+" + phone.URL + "/ops")
}

// fail opens so many circuits, from job0 on.
func (r *rig) fail(circuits int, to []destination.Destination) (items []Item) {
	for i := range circuits {
		items = append(items, After(r.record(fmt.Sprint("job", i), breaker.Failure, to), to))
	}
	return items
}

// wantMessages compares the jobs that each message has a line for, or that its title names.
func (r *rig) wantMessages(requests []*testbed.Received, want string) {
	r.Helper()
	var messages []string
	for _, request := range requests {
		var jobs []string
		for line := range strings.Lines(request.Header.Get("Title") + "\n" + request.Text) {
			if strings.HasPrefix(line, "job") {
				jobs = append(jobs, line[3:4]+map[bool]string{true: "+"}[strings.Contains(line, "recovered")])
			}
		}
		messages = append(messages, strings.Join(jobs, " "))
	}
	if got := strings.Join(messages, ", "); got != want {
		r.Errorf("the messages are %q, want %q", got, want)
	}
}

func TestOnlyMoreThanThreeAlertsForPeopleAreGathered(t *testing.T) {
	for _, c := range []struct {
		gather   bool
		circuits int
		want     string
	}{{true, 3, "0, 1, 2"}, {true, 4, "0 1 2 3"}, {false, 4, "0, 1, 2, 3"}} {
		r, phone, to := newGatherer(t)
		web := testbed.StartReceiver(t)
		r.sender.Gather = c.gather
		r.wantOutcome(r.sender.Send(r.fail(c.circuits, append(to, r.to(web.URL)...))...), Outcome{})
		r.wantMessages(phone.Seen(), c.want)
		if len(web.Seen()) != c.circuits {
			t.Errorf("%+v: the webhook got %d alerts", c, len(web.Seen()))
		}
		r.wantWaiting("job2", 0)
	}
}

func TestADigestThatFailsWaitsWholeAndIsNotedInOneWrite(t *testing.T) {
	r, phone, to := newGatherer(t)
	items := r.fail(3, to)
	items[0] = After(r.record("job0", breaker.Success, to), to)
	phone.Answer(testbed.Answering(http.StatusServiceUnavailable))
	r.wantOutcome(r.sender.Send(items...), Outcome{Waiting: true})
	r.wantLogged("warning", 1)
	if ev := r.read("job0"); ev.Circuit.PendingFor(to[0].ID, ev.Now).Failures != 1 || len(phone.Seen()) != 1 {
		t.Errorf("%d tries leave %+v", len(phone.Seen()), ev.Circuit.Waiting(ev.Now))
	}

	phone.Answer(testbed.Answering(http.StatusOK))
	r.clock.ahead = time.Minute
	r.wantOutcome(r.sender.Send(items...), Outcome{})
	r.wantMessages(phone.Accepted(), "0 0+ 1 2")
	r.wantWaiting("job0", 0)
	if r.clock.batches != 2 {
		t.Errorf("two tries took %d batches", r.clock.batches)
	}
}

func TestADigestThatIsRefusedIsDropped(t *testing.T) {
	r, phone, to := newGatherer(t)
	phone.Answer(testbed.Answering(http.StatusForbidden))
	r.wantOutcome(r.sender.Send(r.fail(4, to)...), Outcome{Dropped: true})
	r.wantLogged("4 alerts for ntfy+"+phone.URL+" was refused", 1)
	r.wantWaiting("job3", 0)
}

func TestNothingOvertakesOrRepeatsADigest(t *testing.T) {
	r, phone, to := newGatherer(t)
	items, letThrough := r.fail(4, to), stall(phone)
	var sending sync.WaitGroup
	sending.Go(func() { r.sender.Send(items...) })
	testbed.Until(t, "the digest is out", func() bool { return len(phone.Seen()) == 1 })
	r.wantWaiting("job0", 1) // so a kill now would lose nothing
	sending.Go(func() { r.sender.Send(items...) })
	r.record("job0", breaker.Success, to)
	r.sender.Send(After(r.read("job0"), to))
	r.wantMessages(phone.Seen(), "0 1 2 3")
	letThrough()
	sending.Wait()
	r.wantMessages(phone.Seen(), "0 1 2 3, 0+")
}

func TestADigestLeavesOutACircuitThatACallIsSending(t *testing.T) {
	r, phone, to := newGatherer(t)
	items, letThrough := r.fail(5, to), stall(phone)
	var sending sync.WaitGroup
	sending.Go(func() { r.sender.Send(items[2]) })
	testbed.Until(t, "the call's alert is out", func() bool { return len(phone.Seen()) == 1 })
	sending.Go(func() { r.sender.Send(items...) })
	testbed.Until(t, "the digest is out", func() bool { return len(phone.Seen()) == 2 })
	letThrough()
	sending.Wait()
	r.wantMessages(phone.Seen(), "2, 0 1 3 4")
}
