package alert

import (
	"context"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/notify/destination"
	"cb/internal/test/testbed"
	"cb/internal/view/report"
)

// No test here trusts the server's certificate. Those that do are in package e2e.

func submissionTo(t testing.TB, url, circuit string, a *breaker.Alert) (*submission, *destination.Destination) {
	d, err := destination.Parse(url)
	testbed.Must(t, err)
	return newSubmission(&d, newMessage(circuit, a)), &d
}

func TestWhatAMailServersAnswersMean(t *testing.T) {
	server := testbed.StartMailServer(t)
	right := url.UserPassword(testbed.MailUser, testbed.MailPassword).String() + "@"
	const never = 100 * time.Hour
	mails := 0
	for _, c := range []struct {
		url       string
		remote    bool // cb is to treat the server as if it were on another machine
		delivered bool
		problem   string
		finalAt   time.Duration
	}{
		{url: "smtp://" + right + server.Plain + "/?to=a@b", delivered: true},
		{url: "smtp://" + server.Plain + "/?to=a@b", remote: true, delivered: true},
		{url: "smtp://" + right + server.Plain + "/?to=a@b", remote: true, problem: "offers no STARTTLS", finalAt: never},
		{url: "smtp://" + server.Plain + "/?to=zoë@b", delivered: true},
		{url: "smtp://me:wrong@" + server.Plain + "/?to=a@b", problem: "answered 535 to the password"},
		{url: "smtp://" + server.Lenient + "/?to=a@b", delivered: true},
		{url: "smtp://" + server.Lenient + "/?to=a@b", remote: true, problem: "SSL_CERT_FILE", finalAt: never},
		{url: "smtp://" + right + server.StartTLS + "/?to=a@b", problem: "SSL_CERT_FILE", finalAt: never},
		{url: "smtps://" + right + server.TLS + "/?to=a@b", problem: "SSL_CERT_FILE", finalAt: never},
		{url: "smtp://" + server.Plain + "/?to=later@b", problem: "answered 451 to recipient 1", finalAt: never},
		{url: "smtp://" + server.Plain + "/?to=nobody@b", problem: "answered 550 5.1.1 to recipient 1"},
		{url: "smtp://" + server.Plain + "/?to=nobody@b&to=later@b", problem: "451 to recipient 2", finalAt: never},
		{url: "smtp://" + server.Plain + "/?to=nobody@b&to=a@b", delivered: true, problem: "550 5.1.1 to recipient 1, and took the mail for others"},
		{url: "smtp://" + server.Plain + "/?to=a@b&to=later@b", delivered: true, problem: "451 to recipient 2, and took", finalAt: time.Hour},
	} {
		s, d := submissionTo(t, c.url, "j", &breaker.Alert{Event: breaker.EventTest})
		s.loopback = !c.remote
		err := s.send(t.Context())
		if (err == nil) != (c.problem == "") || err != nil && (!strings.Contains(err.Error(), c.problem) || strings.Contains(err.Error(), "@")) {
			t.Fatalf("%+v: the error is %v", c, err)
		}
		if err != nil && (IsFinal(d, err, c.finalAt) != (c.finalAt != never) || c.finalAt > 0 && IsFinal(d, err, c.finalAt-1)) {
			t.Errorf("%+v: %q is final at another age", c, err)
		}
		if c.delivered {
			mails++
		}
		server.Mails(mails)
	}
}

func TestAServerThatDoesNotSpeakSMTP(t *testing.T) {
	for says, want := range map[string]string{
		"": ErrNoAnswer.Error(), "HTTP/1.1 400 secret\r\n": "the answer is not SMTP", strings.Repeat("2", 2<<20): "the mail server's answer breaks off",
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testbed.Must(t, err)
		defer listener.Close()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				if _, _ = io.WriteString(conn, says); says == "" {
					cancel()
				}
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
		s, d := submissionTo(t, "smtp://"+listener.Addr().String()+"/?to=a@b", "j", &breaker.Alert{})
		if err := s.send(ctx); err == nil || err.Error() != want || IsFinal(d, err, time.Hour) {
			t.Errorf("%.20q gives %.100v, want %s", says, err, want)
		}
	}
}

func TestTheDefaultsOfAMailURL(t *testing.T) {
	host, _ := os.Hostname()
	for url, want := range map[string]string{"smtp://h/?to=a@b": "h:587", "smtps://[::1]/?to=a@b": "[::1]:465", "smtps://me:pw@h:25/?to=a@b": "h:25"} {
		if s, _ := submissionTo(t, url, "j", &breaker.Alert{}); s.address() != want || s.from.Address != "cb@"+host {
			t.Errorf("%s goes to %s, from %s", url, s.address(), s.from)
		}
	}
}

func TestOnlyTheAlertsOfOneOutageShareAThread(t *testing.T) {
	header := func(name, circuit, id string, since int64) string {
		s, _ := submissionTo(t, "smtp://h/?to=a@b", circuit, &breaker.Alert{ID: id, Facts: breaker.Facts{Since: time.Unix(since, 0)}})
		return testbed.ReadMail(t, s.text).Get(name)
	}
	if first := header("References", "j", "1", 1); first != header("References", "j", "2", 1) || first == header("References", "j", "3", 2) || first == header("References", "k", "1", 1) {
		t.Errorf("the thread %q has the wrong alerts", first)
	}
	if first := header("Message-ID", "j", "1", 1); first != header("Message-ID", "j", "1", 1) || first == header("Message-ID", "j", "2", 1) || first == header("Message-ID", "k", "1", 1) {
		t.Errorf("%q is not the ID of just one alert", first)
	}
}

// Whatever a job is called and prints, its mail is short lines of ASCII that read as the alert does.
func FuzzMailStaysText(f *testing.F) {
	for _, text := range []string{"j", "a\r\nBcc: b@c\r\n\r\n", "\n.\n..\r.\r", "=?utf-8?q?x?=", " é😀\xff\x00 \t\n", "=41=\n", strings.Repeat("x", 1000), strings.Repeat("備", 300)} {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, name, output string) {
		a := &breaker.Alert{Event: breaker.EventOpened, Host: "db1", Facts: breaker.Facts{LastError: output}}
		s, _ := submissionTo(t, "smtp://h/?to=a@b", name, a)
		for line := range strings.SplitSeq(string(s.text), "\r\n") {
			if len(line) > 998 || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' }) {
				t.Errorf("the mail has the line %q", line)
			}
		}
		got, want := testbed.ReadMail(t, s.text), report.Alert(name, a)
		if len(got.Header) != 9 || got.Subject != want.Title || got.Text != want.String()+"\n" && len(want.String()) <= mailLimit {
			t.Errorf("the mail reads %+v, want %q", got, want)
		}
	})
}
