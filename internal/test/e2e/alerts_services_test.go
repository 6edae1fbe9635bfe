package e2e

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// alertNoise writes all that a service could object to, and then fails.
const alertNoise = `head -c 9000 /dev/zero | tr '\0' '&'; head -c 900 /dev/zero; printf '\377 <!here> ` + "```" + ` @channel the end'; exit 1`

func TestAlertsReachARealNtfyServer(t *testing.T) {
	r := rig.New(t)
	server := testbed.StartNtfy(t)
	to := func(user, topic string) string { return "ntfy+http://" + user + server.Address + "/" + topic }
	name := strings.Repeat("sauvegardé ", 16) + "😀"
	run := func(script string, flags ...string) *rig.Process {
		return r.CB(append(append([]string{"run", "-n", name, "--show", "changes", "--threshold", "1", "--force"}, flags...), "--", "sh", "-c", script)...)
	}
	flags := []string{"--alert", to("", "open/"), "--alert", to(":"+testbed.NtfyToken+"@", "private")}
	if _, warning, warned := strings.Cut(run(alertNoise, flags...).Exits(1).Said.String(), "warning"); warned {
		t.Fatalf("an alert failed%.300s", warning)
	}
	run("true", flags...).Exits(0).Says(1, "recovered")
	for _, topic := range []string{"open", "private"} {
		messages := server.Messages(topic)
		if len(messages) != 2 {
			t.Fatalf("the topic %s has %+v", topic, messages)
		}
		rig.AlertHas(t, messages[0].Title, name+" on ", "opened")
		rig.AlertHas(t, messages[0].Message, "1 failure", "Next try", "the end", "cb status")
		rig.AlertHas(t, messages[1].Title, "recovered")
		rig.Equal(t, "the priority of an opening", messages[0].Priority, 4)
	}

	run("exit 1", "--alert", to("", "private")).Exits(1).Says(3, "403", "dropped")
	r.AlertsWait("")
	rig.Equal(t, "private messages", len(server.Messages("private")), 2)
}

func TestAlertsKeepToTheLimitsOfChatServices(t *testing.T) {
	r := rig.New(t)
	slack, discord := r.WebPager(), r.WebPager()
	slack.Answer(testbed.Enforcing(t, testbed.Slack))
	discord.Answer(testbed.Enforcing(t, testbed.Discord))
	r.ConfigureAlerts("[defaults]\nthreshold = 1\nalert = ['slack+%s', 'discord+%s?thread_id=7']", slack.Webhook, discord.Webhook)
	const name = "`@all <!here>"
	r.CB("run", "-n", name, "-q", "--", "sh", "-c", alertNoise).Exits(1)
	r.CB("hold", name, "--reason", strings.Repeat("&", 500)).Exits(0)
	r.CB("run", "-n", name, "--remind", "1ns", "--", "true").Exits(rig.Skipped)
	r.CB("reset", name).Exits(0)
	for _, service := range []*rig.WebPager{slack, discord} {
		rig.Equal(t, "messages", len(service.Accepted()), 3)
		rig.AlertHas(t, service.Accepted()[0].Text, "circuit opened", "the end", "cb status")
	}
	rig.Equal(t, "the query", discord.Accepted()[0].URL.RawQuery, "thread_id=7&wait=true")
}

func securePager(r *rig.Rig) (_ *rig.WebPager, trusting *rig.Rig) {
	if runtime.GOOS == "darwin" {
		r.Skip("macOS takes no SSL_CERT_FILE")
	}
	receiver, certificate := testbed.StartSecureReceiver(r)
	return &rig.WebPager{Receiver: receiver, TB: r, Webhook: receiver.URL + "/" + rig.AlertSecret}, r.With("SSL_CERT_FILE=" + certificate)
}

func TestAlertsOverHTTPSNeedATrustedCertificate(t *testing.T) {
	r := rig.New(t)
	pager, trusting := securePager(r)
	r.Job(pager.Flags(), "exit 1").Exits(1).Says(2, "certificate")
	rig.Equal(t, "requests without trust", len(pager.Seen()), 0)
	trusting.CB("alerts", "--send", "--alert", pager.Webhook).Exits(0).Says(0)
	pager.Got("opened")
}

// Go sends nothing for 127.0.0.1 through a proxy, so the URLs name 0.0.0.0. That needs no
// lookup, and leads to this machine even if cb were to pass the proxy by.
func TestAlertsAndPingsGoThroughAProxy(t *testing.T) {
	r := rig.New(t)
	secure, trusting := securePager(r)
	plain, proxy := r.WebPager(), r.WebPager()
	secureURL, err := url.Parse(secure.URL)
	must(t, err)
	proxy.Answer(func(w http.ResponseWriter, request *testbed.Received) int {
		if request.Method != http.MethodConnect {
			return http.StatusOK
		}
		server, err := net.Dial("tcp", secureURL.Host)
		if err != nil {
			return http.StatusBadGateway
		}
		defer server.Close()
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer client.Close()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, client)
		}
		return 0
	})
	far := strings.NewReplacer("127.0.0.1", "0.0.0.0").Replace
	withUser := strings.Replace(proxy.URL, "//", "//me:pw@", 1)
	proxied := trusting.With("HTTPS_PROXY="+withUser, "http_proxy="+withUser)

	proxied.Job(far(secure.Flags()+"--ping "+plain.Webhook), "exit 1").Exits(1).Says(1, "opened")
	secure.Got("opened")
	rig.Equal(t, "pings at the proxy", pingPaths(proxy.Accepted()), "/start /1")
	rig.Equal(t, "requests at the proxy and past it", [2]int{len(proxy.Seen()), len(plain.Seen())}, [2]int{3, 0})
	for _, request := range proxy.Seen() {
		rig.Equal(t, "the proxy's password", request.Header.Get("Proxy-Authorization"), "Basic bWU6cHc=")
	}

	proxied.With("NO_PROXY=0.0.0.0").Job(far(secure.Flags())+"--force", "true").Exits(0)
	secure.Got("opened recovered")
	rig.Equal(t, "requests at the proxy", len(proxy.Seen()), 3)
}
