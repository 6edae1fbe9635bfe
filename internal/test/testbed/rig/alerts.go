package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"cb/internal/test/testbed"
)

// AlertSecret is in the URL of every pager, and must be in nothing that cb prints or stores.
const AlertSecret = "hunter2"

// WebPager is a receiver of plain webhooks.
type WebPager struct {
	*testbed.Receiver
	TB      testing.TB
	Webhook string
}

// WebPager starts a pager.
func (r *Rig) WebPager() *WebPager {
	receiver := testbed.StartReceiver(r)
	return &WebPager{receiver, r, receiver.URL + "/" + AlertSecret}
}

// Flags make each failure open the circuit and tell this pager.
func (p *WebPager) Flags() string { return "--threshold 1 --alert " + p.Webhook + " " }

// Answers sets the status of the replies from now on.
func (p *WebPager) Answers(status int) { p.Answer(testbed.Answering(status)) }

// Stall keeps requests waiting until the function is called, and then accepts them.
func (p *WebPager) Stall() (letThrough func()) {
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

// AwaitRequests returns once n requests have come, accepted or not.
func (p *WebPager) AwaitRequests(n int) {
	p.TB.Helper()
	until(p.TB, fmt.Sprint(n, " requests have come"), func() bool { return len(p.Seen()) >= n })
}

// AlertBody has the fields of a webhook, and those of a row of `cb alerts --json`.
type AlertBody struct {
	ID, Event, Circuit, Output, Text string
	Destination, Error               string
	Tries                            int
}

// AlertIn decodes a webhook.
func AlertIn(t testing.TB, r *testbed.Received) (a AlertBody) {
	if err := json.Unmarshal([]byte(r.Text), &a); err != nil {
		t.Errorf("the alert %q: %v", r.Text, err)
	}
	return a
}

// AlertEvents gives the events of alerts, with spaces between.
func AlertEvents(alerts []AlertBody) string {
	var events []string
	for _, a := range alerts {
		events = append(events, a.Event)
	}
	return strings.Join(events, " ")
}

// Alerts gives those that the pager has accepted.
func (p *WebPager) Alerts() (alerts []AlertBody) {
	for _, r := range p.Accepted() {
		alerts = append(alerts, AlertIn(p.TB, r))
	}
	return alerts
}

// Got insists on the events that the pager has accepted, in order.
func (p *WebPager) Got(events string) {
	p.TB.Helper()
	Equal(p.TB, "the events delivered", AlertEvents(p.Alerts()), events)
}

// WaitingAlerts lists the alerts that are not yet delivered.
func (r *Rig) WaitingAlerts(names ...string) (rows []AlertBody) {
	r.Helper()
	must(r, json.Unmarshal(r.CB(append([]string{"alerts", "--json"}, names...)...).Exits(0).Printed.Bytes(), &rows))
	return rows
}

// AlertsWait insists on the events that are not yet delivered, in order.
func (r *Rig) AlertsWait(events string) {
	r.Helper()
	Equal(r, "the events waiting", AlertEvents(r.WaitingAlerts()), events)
}

// ConfigureAlerts writes the user's config file.
func (r *Rig) ConfigureAlerts(format string, args ...any) {
	r.Write(".config/cb/config.toml", fmt.Sprintf(format, args...))
}

// AlertHas insists on phrases in a text.
func AlertHas(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %.3000q", phrase, text)
		}
	}
}
