package alert

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/notify/destination"
	"cb/internal/test/testbed"
)

// received is a request as its receiver would see it. The fuzz targets send nothing.
func received(t *testing.T, r *request) *testbed.Received {
	return &testbed.Received{Request: r.build(t.Context()), Text: string(r.body)}
}

// Whatever is typed as a URL is refused without being quoted, or is shown as its scheme and
// host and makes requests to that host.
func FuzzURL(f *testing.F) {
	for _, text := range []string{
		"https://example.com", "http://me:pw@[::1]:8080/a%2Fb//?x=1&rid=2", "ntfy+https://:tk@example.com/ops/", "slack+http://example.com/a",
		"discord+https://example.com/a?wait=false", "kuma+https://example.com/api/push/t?status=up&msg=OK&ping=", "https://example.com/{name}",
		"smtp://me:pw@example.com/?to=a@b", "smtps://me:", "pager://example.com", "https://example.com:99999", "https:///a", "https://example.com/%", "https:opaque", "https://example.com/#A=b%20&C=", " https://example.com/a b#", "",
	} {
		f.Add(text, "db/Main")
	}
	f.Fuzz(func(t *testing.T, text, circuit string) {
		const secret = "/hunter2"
		text += secret
		check := func(label string, err error, requests func() []*request) {
			if err != nil {
				if strings.Contains(err.Error()+hint.Of(err), secret) || hint.Of(err) == "" {
					t.Fatalf("the error is %q, with the hint %q", err, hint.Of(err))
				}
				return
			}
			_, host, _ := strings.Cut(label, "://")
			if host == "" || strings.ContainsAny(host, "/?#@") && !strings.HasPrefix(host, "[") {
				t.Fatalf("the label is %q", label)
			}
			for _, r := range requests() {
				if r.url.Host != host || r.url.Scheme != "http" && r.url.Scheme != "https" || !strings.Contains(r.url.RequestURI(), secret) && !strings.Contains(text, "=") {
					t.Fatalf("a request for %s goes to %s", label, &r.url)
				}
				if _, err := url.ParseRequestURI(r.url.RequestURI()); err != nil {
					t.Fatal(err)
				}
			}
		}

		d, err := destination.Parse(text)
		check(d.Label, err, func() []*request {
			if d.Service == destination.Mail {
				return nil
			}
			r, err := webhookRequest(&d, "j", &breaker.Alert{})
			if d.IsForPeople() {
				r, err = newMessage("j", &breaker.Alert{}).request(&d)
			}
			testbed.Must(t, err)
			return []*request{r}
		})
		m, err := destination.ParseMonitor(text, circuit)
		if err != nil {
			check("", err, nil)
			return
		}
		check(m.Label, nil, func() []*request {
			return []*request{endPing(&m, 1, &Result{Outcome: breaker.Success}, 99), endPing(&m, 1, &Result{Outcome: breaker.Failure}, 99)}
		})
	})
}

// No name, reason or output makes a service refuse a message or mention anyone, and the end
// of the output is the last of it to be given up.
func FuzzMessagesFit(f *testing.F) {
	for event, output := range []string{"why\n", "&", "\xff\x00", "😀", "`", "~~~\n@channel <!here> @everyone\n```"} {
		f.Add(uint8(event), "backup", "3 failures in a row", output, uint16(1))
		f.Add(uint8(0), "backup", "3 failures in a row", output, uint16(5000))
		f.Add(uint8(3), strings.Repeat(output, 200), strings.Repeat(output, 500), output, uint16(1000))
	}
	events := []string{breaker.EventOpened, breaker.EventRecovered, breaker.EventReset, breaker.EventReminder, breaker.EventTest, breaker.EventOverdue}
	services := map[string]testbed.Service{
		"ntfy+https://example.com/ops": testbed.NtfyTopic, "discord+https://example.com/api/webhooks/1/t": testbed.Discord,
		"slack+https://example.com/services/T/B/t": testbed.Slack, "slack+https://example.com/chat/hooks/key": testbed.Mattermost,
	}
	f.Fuzz(func(t *testing.T, event uint8, name, reason, output string, repeats uint16) {
		const end = "THE END"
		output = strings.Repeat(output, min(int(repeats), 1+2000/(len(output)+1))) + end
		a := &breaker.Alert{Event: events[int(event)%len(events)], Time: time.Unix(1e9, 0), Host: name}
		a.State, a.Reason, a.LastError = breaker.Open, reason, output
		hasRoom := len(name)+len(reason) < 50 && (a.Event == breaker.EventOpened || a.Event == breaker.EventReminder)

		for url, takes := range services {
			d, err := destination.Parse(url)
			testbed.Must(t, err)
			r, err := newMessage(name, a).request(&d)
			testbed.Must(t, err)
			ownEscapes := strings.Contains(url, "/hooks/") && strings.Contains(name+reason+output, ";") // which Mattermost rightly shows
			if err := takes(received(t, r)); err != nil && !ownEscapes {
				t.Errorf("%s: %v\n%s", url, err, r.body)
			}
			if hasRoom && !strings.Contains(string(r.body), end) {
				t.Errorf("%s lacks the end of the output: %s", url, r.body)
			}
			if d.Service != destination.Ntfy && (!json.Valid(r.body) || strings.Count(string(r.body), "```") != 2) {
				t.Errorf("%s does not get one code block: %s", url, r.body)
			}
		}
	})
}
