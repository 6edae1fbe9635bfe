package alert

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/notify/destination"
	"cb/internal/test/testbed"
)

func TestWhichStatusesAreFinal(t *testing.T) {
	for status, want := range map[int]bool{301: false, 400: true, 401: true, 404: true, 408: false, 429: false, 499: true, 500: false, 503: false} {
		if got := isFinal(&Refusal{Status: status}); got != want {
			t.Errorf("isFinal(%d) = %v", status, got)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for header, want := range map[string]time.Duration{
		"30": 30 * time.Second, "1.5": 1500 * time.Millisecond, "1e30": week, "Fri, 01 Jan 2500 00:00:00 GMT": week,
		"": 0, "-1": 0, "NaN": 0, "soon": 0, "Thu, 01 Jan 1970 00:00:00 GMT": 0,
	} {
		if got := retryAfter(header); got != want {
			t.Errorf("%q gives %v, want %v", header, got, want)
		}
	}
	if got := retryAfter(time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)); got.Round(10*time.Minute) != time.Hour {
		t.Errorf("a date in an hour gives %v", got)
	}
}

func TestHeadersInAURLWinOverCbsOwn(t *testing.T) {
	web := testbed.StartReceiver(t)
	d, err := destination.Parse(strings.Replace(web.URL, "//", "//me:pw@", 1) + "/hook?q#authorization=Bearer%20a+b=&X-Tag=1&X-Tag=%26&User-Agent=mine&Host=inner")
	testbed.Must(t, err)
	testbed.Must(t, Post(t.Context(), &d, "j", &breaker.Alert{Event: breaker.EventTest}))
	r := web.Seen()[0]
	if got := fmt.Sprintf("%s %s %q %q %s", r.Host, r.RequestURI, r.Header["Authorization"], r.Header["X-Tag"], r.UserAgent()); got != `inner /hook?q ["Bearer a+b="] ["1" "&"] mine` {
		t.Errorf("the request has %s", got)
	}
}

func TestATryAtABadSecretFails(t *testing.T) {
	bad := destination.Secret{Place: "env:A", URL: "secret"}.Destination()
	if err := Post(t.Context(), &bad, "j", &breaker.Alert{}); err == nil || err.Error() != "env:A has a URL of an unknown kind" {
		t.Errorf("a try at a bad secret gives %v", err)
	}
}
