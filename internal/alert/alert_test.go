package alert

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/testbed"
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
		"https://example.com:0/secret":                     "has a URL with a bad port",
		"https://me:se/cret@example.com":                   "has a URL that does not parse",
		"https://example.com/se#cret":                      "has a URL with a space or a # that must be percent-encoded",
	} {
		d, err := ParseDestination(text)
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
	d, err := ParseDestination("ntfy+https://example.com/ops")
	testbed.Must(t, err)
	if got := [2]uint64{d.ID, CommandDestination("page").ID}; got != [2]uint64{0x008c395696424a6d, 0x5f2fd3fa9dea9fcd} {
		t.Errorf("the identities are %#x", got)
	}
}

func TestWhichStatusesAreFinal(t *testing.T) {
	for status, want := range map[int]bool{301: false, 400: true, 401: true, 404: true, 408: false, 429: false, 499: true, 500: false, 503: false} {
		if got := IsFinal(&Refusal{Status: status}); got != want {
			t.Errorf("IsFinal(%d) = %v", status, got)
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

func TestTheURLOfAPing(t *testing.T) {
	success, failure := breaker.Entry{Outcome: breaker.Success}, breaker.Entry{Outcome: breaker.Failure, ExitCode: 3, Duration: 2 * time.Second}
	for _, c := range []struct {
		url   string
		entry breaker.Entry
		want  string
	}{
		{"https://example.com", failure, "/3?rid=RID"},
		{"https://example.com/c/", success, "/c/?rid=RID"},
		{"https://example.com/c//", failure, "/c/3?rid=RID"},
		{"https://example.com/a%2F?b=%20&rid=mine&a", failure, "/a%2F/3?b=%20&a&rid=RID"},
		{"https://example.com/{name}?n={name}", success, "/db-main_2--?n=db-main_2--&rid=RID"},
		{"kuma+https://example.com/api/push/t?status=up&msg=OK&ping=&k=v", failure, "/api/push/t?k=v&status=down&msg=exit+code+3&ping=2000"},
	} {
		m, err := ParseMonitor(c.url, "DB/main_2 é")
		testbed.Must(t, err)
		p := m.Pings(1)
		if got := strings.Replace(p.last(&c.entry, "").url.RequestURI(), p.rid, "RID", 1); got != c.want {
			t.Errorf("%s gives %s, want %s", c.url, got, c.want)
		}
	}
}
