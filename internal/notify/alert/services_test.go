package alert

import (
	"cmp"
	"errors"
	"mime"
	"net/http"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/notify/destination"
	"cb/internal/test/testbed"
)

func post(t *testing.T, url, circuit string, a breaker.Alert) error {
	d, err := destination.Parse(url)
	testbed.Must(t, err)
	return Post(t.Context(), &d, circuit, &a)
}

func TestNtfysPriorityAndTitle(t *testing.T) {
	const name = "=?UTF-8?B?b3RoZXI=?="
	for _, c := range []struct{ suffix, event, want string }{
		{"", breaker.EventOpened, "high"}, {"", breaker.EventOverdue, "high"}, {"", breaker.EventRecovered, "default"},
		{"?priority=5", breaker.EventOpened, ""}, {"?p=1", breaker.EventReminder, ""},
		{"#Prio=5", breaker.EventOpened, ""}, {"#Priority=5", breaker.EventOpened, "5"},
	} {
		web := testbed.StartReceiver(t)
		web.Answer(testbed.Enforcing(t, testbed.NtfyTopic))
		testbed.Must(t, post(t, "ntfy+"+web.URL+"/ops"+c.suffix, name, breaker.Alert{Event: c.event}))
		header := web.Seen()[0].Header
		title, err := new(mime.WordDecoder).DecodeHeader(header.Get("Title"))
		if header.Get("Priority") != c.want || err != nil || !strings.HasPrefix(title, name) {
			t.Errorf("%+v: the headers are %v", c, header)
		}
	}
}

func TestOnlySlackGetsSlacksEscapes(t *testing.T) {
	for path, want := range map[string]string{"/services/T/B/t": `a \u0026amp; b`, "/hooks/key": `a \u0026 b`, "/chat/hooks/key/": `a \u0026 b`} {
		web := testbed.StartReceiver(t)
		testbed.Must(t, post(t, "slack+"+web.URL+path, "a & b", breaker.Alert{Event: breaker.EventTest}))
		if got := web.Seen()[0].Text; !strings.Contains(got, want) {
			t.Errorf("%s gets %s", path, got)
		}
	}
}

func TestDiscordsPauseMayBeInMilliseconds(t *testing.T) {
	for _, c := range []struct {
		path, retryAfter, resetAfter, scope string
		want                                time.Duration
	}{
		{"/api/webhooks/1/t", "1500", "1.5", "user", 1500 * time.Millisecond},
		{"/api/webhooks/1/t", "1500", "", "global", 2 * time.Second},
		{"/api/webhooks/1/t", "3600", "", "", time.Hour}, // a ban by the proxy
		{"/api/webhooks/1/t", "2", "", "global", 2 * time.Second},
		{"/api/v10/webhooks/1/t", "1500", "1.5", "user", 1500 * time.Second},
	} {
		web := testbed.StartReceiver(t)
		web.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
			w.Header().Set("Retry-After", c.retryAfter)
			w.Header().Set("X-RateLimit-Reset-After", c.resetAfter)
			w.Header().Set("X-RateLimit-Scope", c.scope)
			return http.StatusTooManyRequests
		})
		refusal, _ := errors.AsType[*Refusal](post(t, "discord+"+web.URL+c.path, "j", breaker.Alert{}))
		if got := cmp.Or(refusal, &Refusal{}).RetryAfter; got != c.want {
			t.Errorf("%+v: the pause is %v", c, got)
		}
	}
}

func TestA404IsFinalAtOnceOnlyInAChat(t *testing.T) {
	for service, want := range map[string]bool{"": false, "ntfy+": false, "slack+": true, "discord+": true} {
		d, err := destination.Parse(service + "https://example.com/a")
		testbed.Must(t, err)
		notFound := &Refusal{Status: http.StatusNotFound}
		if IsFinal(&d, notFound, time.Hour-1) != want || !IsFinal(&d, notFound, time.Hour) || !IsFinal(&d, &Refusal{Status: http.StatusGone}, 0) {
			t.Errorf("%q judges a refusal wrongly", service)
		}
	}
}

func TestAnUntrustedCertificateNamesItsRemedy(t *testing.T) {
	web, _ := testbed.StartSecureReceiver(t)
	if err := post(t, web.URL, "j", breaker.Alert{}); err == nil || !strings.Contains(err.Error(), "SSL_CERT_FILE") {
		t.Errorf("the error is %v", err)
	}
}
