package e2e

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"cb/internal/testbed"
)

// alertNoise writes all that a service could object to, and then fails.
const alertNoise = `head -c 9000 /dev/zero | tr '\0' '&'; head -c 900 /dev/zero; printf '\377 <!here> ` + "```" + ` @channel the end'; exit 1`

func TestAlertsReachARealNtfyServer(t *testing.T) {
	r := newRig(t)
	server := testbed.StartNtfy(t)
	to := func(user, topic string) string { return "ntfy+http://" + user + server.Address + "/" + topic }
	name := strings.Repeat("sauvegardé ", 16) + "😀"
	run := func(script string, flags ...string) *process {
		return r.cb(append(append([]string{"run", "-n", name, "--show", "changes", "--threshold", "1", "--force"}, flags...), "--", "sh", "-c", script)...)
	}
	flags := []string{"--alert", to("", "open/"), "--alert", to(":"+testbed.NtfyToken+"@", "private")}
	run(alertNoise, flags...).exits(1)
	run("true", flags...).exits(0).says(1, "recovered")
	for _, topic := range []string{"open", "private"} {
		messages := server.Messages(topic)
		if len(messages) != 2 {
			t.Fatalf("the topic %s has %+v", topic, messages)
		}
		alertHas(t, messages[0].Title, name+" on ", "opened")
		alertHas(t, messages[0].Message, "1 failure", "Next try", "the end", "cb status")
		alertHas(t, messages[1].Title, "recovered")
		equal(t, "the priority of an opening", messages[0].Priority, 4)
	}

	run("exit 1", "--alert", to("", "private")).exits(1).says(3, "403", "dropped")
	r.alertsWait("")
	equal(t, "private messages", len(server.Messages("private")), 2)
}

func TestAlertsKeepToTheLimitsOfChatServices(t *testing.T) {
	r := newRig(t)
	slack, discord := r.webPager(), r.webPager()
	slack.Answer(testbed.Enforcing(t, testbed.Slack))
	discord.Answer(testbed.Enforcing(t, testbed.Discord))
	r.configureAlerts("[defaults]\nthreshold = 1\nalert = ['slack+%s', 'discord+%s?thread_id=7']", slack.url, discord.url)
	const name = "`@all <!here>"
	r.cb("run", "-n", name, "-q", "--", "sh", "-c", alertNoise).exits(1)
	r.cb("hold", name, "--reason", strings.Repeat("&", 500)).exits(0)
	r.cb("run", "-n", name, "--remind", "1ns", "--", "true").exits(skipped)
	r.cb("reset", name).exits(0)
	for _, service := range []*webPager{slack, discord} {
		equal(t, "messages", len(service.Accepted()), 3)
		alertHas(t, service.Accepted()[0].Text, "circuit opened", "the end", "cb status")
	}
	equal(t, "the query", discord.Accepted()[0].URL.RawQuery, "thread_id=7&wait=true")
}

func (r *rig) securePager() (_ *webPager, trusting *rig) {
	if runtime.GOOS == "darwin" {
		r.Skip("macOS takes no SSL_CERT_FILE")
	}
	receiver, certificate := testbed.StartSecureReceiver(r)
	return &webPager{receiver, r, receiver.URL + "/" + alertSecret}, r.with("SSL_CERT_FILE=" + certificate)
}

func TestAlertsOverHTTPSNeedATrustedCertificate(t *testing.T) {
	r := newRig(t)
	pager, trusting := r.securePager()
	r.job(pager.flags(), "exit 1").exits(1).says(2, "certificate")
	equal(t, "requests without trust", len(pager.Seen()), 0)
	trusting.cb("alerts", "--send", "--alert", pager.url).exits(0).says(0)
	pager.got("opened")
}

// Go sends nothing for 127.0.0.1 through a proxy, so the URLs name 0.0.0.0. That needs no
// lookup, and leads to this machine even if cb were to pass the proxy by.
func TestAlertsAndPingsGoThroughAProxy(t *testing.T) {
	r := newRig(t)
	secure, trusting := r.securePager()
	plain, proxy := r.webPager(), r.webPager()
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
	proxied := trusting.with("HTTPS_PROXY="+withUser, "http_proxy="+withUser)

	proxied.job(far(secure.flags()+"--ping "+plain.url), "exit 1").exits(1).says(1, "opened")
	secure.got("opened")
	equal(t, "pings at the proxy", pingPaths(proxy.Accepted()), "/start /1")
	equal(t, "requests at the proxy and past it", [2]int{len(proxy.Seen()), len(plain.Seen())}, [2]int{3, 0})
	for _, request := range proxy.Seen() {
		equal(t, "the proxy's password", request.Header.Get("Proxy-Authorization"), "Basic bWU6cHc=")
	}

	proxied.with("NO_PROXY=0.0.0.0").job(far(secure.flags())+"--force", "true").exits(0)
	secure.got("opened recovered")
	equal(t, "requests at the proxy", len(proxy.Seen()), 3)
}
