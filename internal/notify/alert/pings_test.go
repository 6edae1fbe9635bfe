package alert

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"cb/internal/breaker"
	"cb/internal/notify/destination"
	"cb/internal/test/testbed"
)

var (
	success = Result{Outcome: breaker.Success}
	failure = Result{Outcome: breaker.Failure, ExitCode: 3, Duration: 2 * time.Second, Line: "exit code 3"}
	skip    = Result{Outcome: breaker.Skipped, Line: "skipped"}
)

func monitors(t *testing.T, urls ...string) (all []destination.Monitor) {
	for _, url := range urls {
		m, err := destination.ParseMonitor(url, "DB/main_2 é")
		testbed.Must(t, err)
		all = append(all, m)
	}
	return all
}

func wantPaths(t *testing.T, requests []*testbed.Received, want string) {
	t.Helper()
	var paths []string
	for _, r := range requests {
		paths = append(paths, r.URL.Path)
	}
	if got := strings.Join(paths, " "); got != want {
		t.Fatalf("the requests are %q, want %q", got, want)
	}
}

func wantEnd(t *testing.T, p *Pings, want string) {
	t.Helper()
	if got := fmt.Sprint(p.Wait()); got != want {
		t.Errorf("Wait gives %s, want %s", got, want)
	}
}

func TestTheURLOfAPing(t *testing.T) {
	for _, c := range []struct {
		url    string
		result Result
		want   string
	}{
		{"https://example.com", failure, "/3?rid=RID"},
		{"https://example.com/c/", success, "/c/?rid=RID"},
		{"https://example.com/c//#A=b", failure, "/c/3?rid=RID"},
		{"https://example.com/c", skip, "/c/log?rid=RID"},
		{"https://example.com/c", Result{Outcome: breaker.Failure}, "/c/fail?rid=RID"},
		{"https://example.com/a%2F?b=%20&rid=mine&a", failure, "/a%2F/3?b=%20&a&rid=RID"},
		{"https://example.com/{name}?n={name}", success, "/db-main_2---b62b5ce58349?n=db-main_2---b62b5ce58349&rid=RID"},
		{"kuma+https://example.com/api/push/t?status=up&msg=OK&ping=&k=v", failure, "/api/push/t?k=v&status=down&msg=exit+code+3&ping=2000"},
		{"kuma+https://example.com/t", Result{Outcome: breaker.Success, Duration: 1000 * time.Second}, "/t?status=up&msg=OK&ping="},
	} {
		r := endPing(&monitors(t, c.url)[0], 1, &c.result, healthchecksLimit)
		if got := strings.Replace(r.url.RequestURI(), rid(1), "RID", 1); got != c.want {
			t.Errorf("%s gives %s, want %s", c.url, got, c.want)
		}
	}
}

func TestWithoutMonitorsNothingIsSent(t *testing.T) {
	p := NewPings(nil)
	p.Start(1)
	p.End(1, success)
	wantEnd(t, p, "false []")
}

func TestALostRunIsEndedUnderItsOwnRid(t *testing.T) {
	web := testbed.StartReceiver(t)
	web.Answer(testbed.Enforcing(t, testbed.Healthchecks))
	lost := NewPings(monitors(t, web.URL+"/c"))
	lost.Start(1)
	wantEnd(t, lost, "false []")

	p := NewPings(monitors(t, web.URL+"/c"))
	p.End(1, Result{Outcome: breaker.Failure, ExitCode: 137, Line: "lost"})
	p.Start(2)
	p.End(2, success)
	wantEnd(t, p, "true []")
	wantPaths(t, web.Seen(), "/c/start /c/137 /c/start /c")
	ridOf := func(i int) string { return web.Seen()[i].URL.Query().Get("rid") }
	if ridOf(0) != ridOf(1) || ridOf(2) != ridOf(3) || ridOf(0) == ridOf(2) {
		t.Error("the rids are", ridOf(0), ridOf(1), ridOf(2), ridOf(3))
	}
}

func TestAMonitorThatHangsDelaysNoOtherAndIsStillToldOfTheEnd(t *testing.T) {
	stuck, well := testbed.StartReceiver(t), testbed.StartReceiver(t)
	stuck.Answer(func(w http.ResponseWriter, r *testbed.Received) int {
		if r.URL.Path == "/c" {
			return http.StatusOK
		}
		return testbed.Hanging(w, r)
	})
	p := newPings(monitors(t, stuck.URL+"/c", well.URL+"/c"), 2*time.Second)
	p.End(1, failure)
	p.End(2, failure)
	p.Start(3)
	p.End(3, success)
	wantEnd(t, p, "true []")
	wantPaths(t, stuck.Accepted(), "/c")
	wantPaths(t, well.Accepted(), "/c/3 /c/3 /c/start /c")
	if well.Accepted()[3].At.After(stuck.Accepted()[0].At) {
		t.Error("one monitor waited for the other")
	}
}

func TestWhoMissedTheLastPing(t *testing.T) {
	web := testbed.StartReceiver(t)
	p := NewPings(monitors(t, "kuma+"+web.URL+"/t"))
	p.End(1, failure)
	p.End(2, skip)
	wantEnd(t, p, "false []")
	wantPaths(t, web.Seen(), "/t")

	p = NewPings(append(monitors(t, web.URL), destination.Secret{Place: "env:HC", Err: errors.New("is not set")}.Monitor("j")))
	p.Start(1)
	p.End(1, success)
	wantEnd(t, p, "true [the ping to env:HC did not arrive: env:HC is not set]")
}

func TestAnswersThatAreNoDelivery(t *testing.T) {
	for _, c := range []struct {
		status           int
		text, retryAfter string
		tries            int
		want             string
	}{
		{200, "OK (not found)\n", "", 1, "not found"},
		{200, "OK (rate limited)", "", 3, "rate limited"},
		{404, "", "", 1, "404"},
		{500, "", "", 3, "500"},
		{429, "", "60", 1, "429"},
	} {
		web := testbed.StartReceiver(t)
		web.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
			w.Header().Set("Retry-After", c.retryAfter)
			if c.text != "" {
				_, _ = io.WriteString(w, c.text)
			}
			return c.status
		})
		p := newPings(monitors(t, web.URL), 3*time.Second)
		p.End(1, success)
		if _, missed := p.Wait(); len(web.Seen()) != c.tries || !strings.Contains(fmt.Sprint(missed), c.want) {
			t.Errorf("%+v: %d tries, and %v", c, len(web.Seen()), missed)
		}
	}
}

func TestAPingWaitsAsLongAsItIsAsked(t *testing.T) {
	web := testbed.StartReceiver(t)
	web.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
		web.Answer(testbed.Answering(http.StatusOK))
		w.Header().Set("Retry-After", "0.5")
		return http.StatusTooManyRequests
	})
	p := NewPings(monitors(t, web.URL))
	p.End(1, success)
	wantEnd(t, p, "true []")
	if pause := web.Seen()[1].At.Sub(web.Seen()[0].At); pause < 500*time.Millisecond {
		t.Errorf("the pause was %v", pause)
	}
}

func TestALongPauseAskedOfTheStartDoesNotCostTheEndItsTry(t *testing.T) {
	web := testbed.StartReceiver(t)
	web.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
		web.Answer(testbed.Answering(http.StatusOK))
		w.Header().Set("Retry-After", "3600")
		return http.StatusTooManyRequests
	})
	p := NewPings(monitors(t, web.URL))
	p.Start(1)
	p.End(1, success)
	wantEnd(t, p, "true []")
}

func TestABodyFitsTheLimitThatTheStartWasTold(t *testing.T) {
	web := testbed.StartReceiver(t)
	web.Answer(func(w http.ResponseWriter, _ *testbed.Received) int {
		w.Header().Set("Ping-Body-Limit", "20")
		return http.StatusOK
	})
	p := NewPings(monitors(t, web.URL))
	p.Start(1)
	p.End(1, Result{Outcome: breaker.Failure, Line: "it failed", Output: "begin éé\xff end"})
	wantEnd(t, p, "true []")
	if got := web.Seen()[1].Text; got != "it failed\né\ufffd end" {
		t.Errorf("the body is %q", got)
	}
}

func FuzzPingText(f *testing.F) {
	f.Add("línea", "\xff😀 end", uint8(2))
	f.Add("line", "\xff😀 end", uint8(11))
	f.Fuzz(func(t *testing.T, line, output string, limit uint8) {
		text := pingText(line, output, int(limit))
		keepsLine := strings.HasPrefix(text, line) || len(line) > int(limit) || !utf8.ValidString(line)
		if len(text) > int(limit) || !utf8.ValidString(text) || !keepsLine {
			t.Errorf("the text is %q", text)
		}
	})
}
