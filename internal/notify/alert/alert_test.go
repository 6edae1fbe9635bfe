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

func TestWhatIsShownOfAURL(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:secret@example.com:8443/secret?secret": "https://example.com:8443",
		" NTFY+HTTP://example.com/secret\n":                "ntfy+http://example.com",
		"slack+https://example.com/secret":                 "slack+https://example.com",
		"discord+http://[::1]/secret":                      "discord+http://[::1]",
		"kuma+https://example.com/secret":                  "has a URL of an unknown kind",
		"ntfy+ftp://example.com/secret":                    "has a URL of an unknown kind",
		"example.com/secret":                               "has a URL of an unknown kind",
		"ntfy+https://example.com/":                        "has a URL with no topic",
		"https:///secret":                                  "has a URL with no host",
		"https://:12/secret@example.com":                   "has a URL with no host: percent-encode all but letters and digits in its password",
		"https://example.com:0/secret":                     "has a URL with a bad port",
		"https://me:se/cret@example.com":                   "has a URL that does not parse: percent-encode all but letters and digits in its password",
		"https://me:12#a=b@example.com":                    "has a URL that does not parse: percent-encode all but letters and digits in its password",
		"https://example.com/%":                            "has a URL that does not parse",
		"https://example.com/se#cret":                      "has a URL with no NAME=VALUE after a # or &: percent-encode one that begins no header",
		"https://example.com/se cret":                      "has a URL with a space, which must be percent-encoded as %20",
		"https://example.com/#Key=secret&Email=a@b":        "https://example.com",
		"https://example.com/#Key=secret%0D%0AB:1":         "has a URL with a header that HTTP forbids",
		"https://example.com/#K%3Ay=secret":                "has a URL with a header that HTTP forbids",
		"https://example.com/#=secret":                     "has a URL with a header that HTTP forbids",
		"https://example.com/#content-length=1":            "has a URL with a header about the body's length, which only cb can know",
	} {
		d, err := destination.Parse(text)
		got := d.Label
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

// Waiting alerts are stored under these numbers, so they must outlast an upgrade.
func TestTheIdentityOfADestinationStays(t *testing.T) {
	d, err := destination.Parse("ntfy+https://example.com/ops")
	testbed.Must(t, err)
	if got := [2]uint64{d.ID, destination.Command("page").ID}; got != [2]uint64{0x008c395696424a6d, 0x5f2fd3fa9dea9fcd} {
		t.Errorf("the identities are %#x", got)
	}
}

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

func TestASecretIsKnownByItsUserAndPlace(t *testing.T) {
	good := destination.Secret{Place: "env:A", User: "ann", URL: "https://example.com/secret"}.Destination()
	bad := destination.Secret{Place: "env:A", User: "ann", URL: "secret"}.Destination()
	other := destination.Secret{Place: "env:A", User: "bob", URL: "https://example.com/secret"}.Destination()
	if good.ID != 0x017753ea449c056d || good.Destination != bad.Destination || good.ID == other.ID || good.Problem != nil {
		t.Errorf("the destinations are %#x, %#x and %#x", good.ID, bad.ID, other.ID)
	}
	if err := Post(t.Context(), &bad, "j", &breaker.Alert{}); err == nil || err.Error() != "env:A has a URL of an unknown kind" {
		t.Errorf("a try at a bad secret gives %v", err)
	}
}
