package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

func mailURL(scheme, address string) string {
	return scheme + "://" + url.UserPassword(testbed.MailUser, testbed.MailPassword).String() + "@" + address + "/?to=ops+cb@example.com&to=ann@example.com"
}

func TestAnOutageIsOneThreadOnARealMailServer(t *testing.T) {
	for _, scheme := range []string{"smtp", "smtps"} {
		t.Run(scheme, func(t *testing.T) {
			r, server := rig.New(t), testbed.StartMailServer(t)
			to := "env:MAIL_URL"
			r = r.With("SSL_CERT_FILE="+server.CertificateFile, "MAIL_URL="+mailURL(scheme, server.StartTLS))
			if scheme == "smtps" {
				path := filepath.Join(t.TempDir(), "url")
				must(t, os.WriteFile(path, []byte(mailURL(scheme, server.TLS)+"\n"), 0o600))
				to = "file:" + path
			}
			const name = "café =?utf-8?q?x?="
			output := strings.Repeat("é", 450) + "\n.\n..\nBcc: eve@example.com\nFrom here=41"
			run := []string{"run", "-n", name, "-q", "--threshold", "1", "--force", "--alert", to, "--"}
			r.CB(append(run, "sh", "-c", `printf '%s\r\n' "$0" >&2; exit 1`, output)...).Exits(1)
			first := server.Mails(1)[0]
			r.CB(append(run, "true")...).Exits(0)
			r.AlertsWait("")

			rig.AlertHas(t, first.Subject, name+" on ")
			rig.AlertHas(t, first.Text, first.Subject+"\n", output+"\n")
			mails := server.Mails(2)
			for _, m := range mails {
				rig.Equal(t, "the protocol", m.Get("X-Protocol"), "esmtpsa")
				rig.Equal(t, "the sender", m.Get("Return-Path"), "<"+testbed.MailUser+">")
				rig.Equal(t, "the recipients", strings.Join(slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(m.Get("Envelope-To"), ",", " "))), " "), "ann@example.com ops+cb@example.com")
				rig.AlertHas(t, m.Get("References"), first.Get("In-Reply-To"), "@")
			}
			rig.AlertHas(t, mails[0].Subject+mails[1].Subject, "recovered")
		})
	}
}

func TestAMissAndTheOutageAfterItAreOneThread(t *testing.T) {
	r, server := rig.New(t), testbed.StartMailServer(t)
	r = r.With("SSL_CERT_FILE=" + server.CertificateFile)
	r.ConfigureAlerts("[circuit.j]\nthreshold = 1\nobserve = true\ngrace = 0\nalert = %q", mailURL("smtp", server.StartTLS))
	r.Write("tab", "")
	r.Job("--schedule 1ms", "true").Exits(0)
	until(t, "it is overdue", func() bool { return r.CB("status", "--check").ExitCode() == 1 })
	r.CB("watchdog", "tab").Exits(0)
	for _, code := range []int{1, 0, 1} {
		r.Job("--schedule off", fmt.Sprint("exit ", code)).Exits(code)
	}

	threads := map[string][]string{}
	for _, m := range server.Mails(4) {
		_, what, _ := strings.Cut(m.Subject, ": ")
		threads[m.Get("References")] = append(threads[m.Get("References")], what)
	}
	var stories []string
	for _, thread := range threads {
		stories = append(stories, strings.Join(slices.Sorted(slices.Values(thread)), " "))
	}
	slices.Sort(stories)
	rig.Equal(t, "the threads", strings.Join(stories, "; "), "failing; failing overdue recovered")
}

func TestMailWaitsForATrustedCertificateAndShowsNoPassword(t *testing.T) {
	r, server := rig.New(t), testbed.StartMailServer(t)
	to := mailURL("smtp", server.StartTLS)
	said := r.CB("run", "-n", "j", "--threshold", "1", "--alert", to, "--", "false").Exits(1).Says(2, "smtp://"+server.StartTLS, "certificate").Said.String()
	said += r.CB("run", "-n", "j", "--ping", to, "--", "true").Exits(125).Said.String()
	if strings.Contains(said, "word") {
		t.Errorf("cb shows the password: %s", said)
	}
	r.With("SSL_CERT_FILE="+server.CertificateFile).CB("alerts", "--send", "--alert", to).Exits(0).Says(0)
	server.Mails(1)
}
