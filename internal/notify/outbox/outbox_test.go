package outbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/console"
	"cb/internal/notify/destination"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/file"
)

// rig is a sender on a state file of its own. It has no Signals, which URLs must not need.
type rig struct {
	*testing.T
	sender *Sender
	clock  *laterStore
	log    string // a file, since goroutines write to it
}

// laterStore tells its readers a time that is ahead of the clock. It also counts batches.
type laterStore struct {
	store.Store
	ahead   time.Duration
	batches int
}

func (s *laterStore) ApplyAll(ctx context.Context, changes []store.Change) ([]breaker.Event, error) {
	s.batches++
	return s.Store.ApplyAll(ctx, changes)
}

func (s *laterStore) Read(ctx context.Context, names []string) (store.Listing, error) {
	l, err := s.Store.Read(ctx, names)
	l.Now = l.Now.Add(s.ahead)
	return l, err
}

func newRig(t *testing.T) *rig {
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	testbed.Must(t, err)
	t.Cleanup(func() { log.Close() })
	clock := &laterStore{Store: file.Open(filepath.Join(dir, "state.db"), store.Options{Warn: func(err error) { t.Error(err) }})}
	return &rig{t, &Sender{Client: &client.Client{Store: clock, Timeout: time.Minute, Local: true}, Log: console.Log{W: log}}, clock, log.Name()}
}

func (r *rig) to(urls ...string) (to []destination.Destination) {
	for _, url := range urls {
		d, err := destination.Parse(url)
		testbed.Must(r, err)
		to = append(to, d)
	}
	return to
}

// record stores the result of a forced run. A failure opens the circuit, and a success closes it.
func (r *rig) record(name string, outcome breaker.Outcome, to []destination.Destination) *breaker.Event {
	by, day := r.sender.Client.Caller(), breaker.Cooldown{Time: 24 * time.Hour}
	by.Notify = destination.Stored(to)
	by.Policy = breaker.Policy{Threshold: 1, Successes: 1, Window: breaker.WindowSize{Runs: 10}, Cooldown: day, MaxCooldown: day, Backoff: 1}
	admitted, err := r.sender.Client.Apply(r.Context(), name, &breaker.Request{Caller: by, Force: true, Prepared: true})
	testbed.Must(r, err)
	ev, err := r.sender.Client.Apply(r.Context(), name, &breaker.Finish{Caller: by, Ticket: admitted.Ticket, Result: breaker.Judged{Outcome: outcome}})
	testbed.Must(r, err)
	return &ev
}

func (r *rig) read(name string) *breaker.Event {
	l, err := r.sender.Client.Read(r.Context(), name)
	testbed.Must(r, err)
	return &breaker.Event{Circuit: l.Circuits[0], Now: l.Now}
}

func (r *rig) wantWaiting(name string, want int) {
	r.Helper()
	if ev := r.read(name); ev.Circuit.PendingAlerts(ev.Now) != want {
		r.Errorf("%s has %+v, want %d alerts", name, ev.Circuit.Queues, want)
	}
}

func (r *rig) wantOutcome(got, want Outcome) {
	r.Helper()
	if got != want {
		r.Errorf("the outcome is %+v, want %+v", got, want)
	}
}

func (r *rig) wantLogged(phrase string, want int) {
	r.Helper()
	log, err := os.ReadFile(r.log)
	testbed.Must(r, err)
	if strings.Count(string(log), phrase) != want {
		r.Errorf("the log has %q other than %d times:\n%s", phrase, want, log)
	}
}

func (r *rig) wantAlerts(requests []*testbed.Received, want string) {
	r.Helper()
	var alerts []string
	for _, request := range requests {
		var a struct{ Circuit, Event string }
		testbed.Must(r, json.Unmarshal([]byte(request.Text), &a))
		alerts = append(alerts, a.Circuit+":"+a.Event)
	}
	if got := strings.Join(alerts, " "); got != want {
		r.Errorf("the alerts are %q, want %q", got, want)
	}
}

// stall keeps requests waiting until the function is called, and then accepts them.
func stall(web *testbed.Receiver) (letThrough func()) {
	gate := make(chan struct{})
	web.Answer(func(_ http.ResponseWriter, r *testbed.Received) int {
		select {
		case <-gate:
			return http.StatusOK
		case <-r.Context().Done():
			return 0
		}
	})
	return func() { close(gate) }
}

func TestEachCircuitKeepsItsOrderAndItsPause(t *testing.T) {
	r, web := newRig(t), testbed.StartReceiver(t)
	to := r.to(web.URL)
	web.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
		w.Header().Set("Retry-After", "600")
		return http.StatusServiceUnavailable
	})
	r.wantOutcome(r.sender.Send(After(r.record("a", breaker.Failure, to), to)), Outcome{Waiting: true})
	r.wantLogged("will be tried again: status 503", 1)

	web.Answer(testbed.Answering(http.StatusOK))
	r.wantOutcome(r.sender.Send(After(r.record("a", breaker.Success, to), to), After(r.record("b", breaker.Failure, to), to)), Outcome{})
	r.wantAlerts(web.Accepted(), "b:opened")
	r.clock.ahead = 10 * time.Minute
	r.sender.Send(After(r.read("a"), to), After(r.read("b"), to))
	r.wantAlerts(web.Accepted(), "b:opened a:opened a:recovered")
	r.wantWaiting("a", 0)
}

func TestA404IsFinalOnceTheAlertIsAnHourOld(t *testing.T) {
	r, web := newRig(t), testbed.StartReceiver(t)
	to := r.to(web.URL)
	web.Answer(testbed.Answering(http.StatusNotFound))
	r.record("j", breaker.Failure, to)
	r.clock.ahead = 50 * time.Minute
	r.sender.Send(After(r.read("j"), to))
	r.wantWaiting("j", 1)
	r.clock.ahead = time.Hour
	r.wantOutcome(r.sender.Send(After(r.read("j"), to)), Outcome{Dropped: true})
	r.wantWaiting("j", 0)
	r.wantLogged("is dropped: status 404", 1)
}

func TestAlertsWaitForTheirSecret(t *testing.T) {
	r, web := newRig(t), testbed.StartReceiver(t)
	missing := []destination.Destination{destination.Secret{Place: "env:PAGER", Err: errors.New("is not set")}.Destination()}
	r.sender.Send(After(r.record("j", breaker.Failure, missing), missing))
	r.wantLogged("env:PAGER is not set", 1)
	r.clock.ahead = time.Minute
	r.sender.Send(After(r.read("j"), []destination.Destination{destination.Secret{Place: "env:PAGER", URL: web.URL}.Destination()}))
	r.wantAlerts(web.Accepted(), "j:opened")
}

// This is a lost run's alert, which is still on its way when the call's own job has ended.
func TestTwoSendsInOneProcessRepeatNothing(t *testing.T) {
	r, web := newRig(t), testbed.StartReceiver(t)
	to, letThrough := r.to(web.URL), stall(web)
	var sending sync.WaitGroup
	opened := r.record("j", breaker.Failure, to)
	sending.Go(func() { r.sender.Send(After(opened, to)) })
	testbed.Until(t, "the first is out", func() bool { return len(web.Seen()) == 1 })
	recovered := r.record("j", breaker.Success, to)
	sending.Go(func() { r.sender.Send(After(recovered, to)) })
	r.sender.Send(After(r.read("j"), to)) // it has stored nothing, so it does not wait for its turn
	letThrough()
	sending.Wait()
	r.wantAlerts(web.Seen(), "j:opened j:recovered")
}

// If any had to wait for a hanging one to give up, that one would not be accepted in the end.
func TestURLsThatHangKeepNoOtherWaiting(t *testing.T) {
	r, hanging, well := newRig(t), testbed.StartReceiver(t), testbed.StartReceiver(t)
	letThrough := stall(hanging)
	const circuits, each = 8, 10
	var items []Item
	for i := range circuits {
		to := r.to(well.URL)
		for j := range each {
			to = append(to, r.to(fmt.Sprint(hanging.URL, "/", i, "/", j))...)
		}
		items = append(items, After(r.record(fmt.Sprint(i), breaker.Failure, to), to))
	}
	var sending sync.WaitGroup
	sending.Go(func() { r.sender.Send(items...) })
	testbed.Until(t, "all are tried", func() bool { return len(hanging.Seen()) == circuits*each && len(well.Accepted()) == circuits })
	letThrough()
	sending.Wait()
	if got := len(hanging.Accepted()); got != circuits*each {
		t.Errorf("only %d were still waiting", got)
	}
	r.wantLogged("warning", 0)
}
