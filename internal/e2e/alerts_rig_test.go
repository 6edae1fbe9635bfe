package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"cb/internal/testbed"
)

// alertSecret is in the URL of every pager, and must be in nothing that cb prints or stores.
const alertSecret = "hunter2"

// webPager is a receiver of plain webhooks.
type webPager struct {
	*testbed.Receiver
	t   testing.TB
	url string
}

func (r *rig) webPager() *webPager {
	receiver := testbed.StartReceiver(r)
	return &webPager{receiver, r, receiver.URL + "/" + alertSecret}
}

// flags make each failure open the circuit and tell this pager.
func (p *webPager) flags() string { return "--threshold 1 --alert " + p.url + " " }

func (p *webPager) answers(status int) { p.Answer(testbed.Answering(status)) }

// stall keeps requests waiting until the function is called, and then accepts them.
func (p *webPager) stall() (letThrough func()) {
	gate := make(chan struct{})
	p.Answer(func(_ http.ResponseWriter, r *testbed.Received) int {
		select {
		case <-gate:
			return http.StatusOK
		case <-r.Context().Done():
			return 0
		}
	})
	return sync.OnceFunc(func() { close(gate) })
}

func (p *webPager) awaitRequests(n int) {
	p.t.Helper()
	until(p.t, fmt.Sprint(n, " requests have come"), func() bool { return len(p.Seen()) >= n })
}

// alertBody has the fields of a webhook, and those of a row of `cb alerts --json`.
type alertBody struct {
	ID, Event, Circuit, Output, Text string
	Destination, Error               string
	Tries                            int
}

func alertIn(t testing.TB, r *testbed.Received) (a alertBody) {
	if err := json.Unmarshal([]byte(r.Text), &a); err != nil {
		t.Errorf("the alert %q: %v", r.Text, err)
	}
	return a
}

func alertEvents(alerts []alertBody) string {
	var events []string
	for _, a := range alerts {
		events = append(events, a.Event)
	}
	return strings.Join(events, " ")
}

func (p *webPager) alerts() (alerts []alertBody) {
	for _, r := range p.Accepted() {
		alerts = append(alerts, alertIn(p.t, r))
	}
	return alerts
}

// got insists on the events that the pager has accepted, in order.
func (p *webPager) got(events string) {
	p.t.Helper()
	equal(p.t, "the events delivered", alertEvents(p.alerts()), events)
}

func (r *rig) waitingAlerts(names ...string) (rows []alertBody) {
	r.Helper()
	must(r, json.Unmarshal(r.cb(append([]string{"alerts", "--json"}, names...)...).exits(0).stdout.Bytes(), &rows))
	return rows
}

func (r *rig) alertsWait(events string) {
	r.Helper()
	equal(r, "the events waiting", alertEvents(r.waitingAlerts()), events)
}

func (r *rig) configureAlerts(format string, args ...any) {
	r.write(".config/cb/config.toml", fmt.Sprintf(format, args...))
}

// alertHas insists on phrases in a text.
func alertHas(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %.3000q", phrase, text)
		}
	}
}
