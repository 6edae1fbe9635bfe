package watchdog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cb/internal/account"
	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/console"
	"cb/internal/host"
	"cb/internal/test/testbed"
	"cb/internal/test/testbed/example"
)

var must = testbed.Must

// rootsWatchdog has a store of its own, and one destination to which nothing is sent.
func rootsWatchdog(t *testing.T) (_ *Watchdog, said *bytes.Buffer) {
	settings, err := config.Source{Flags: config.Flags{"alert-cmd": "true"}, Getenv: func(string) string { return "" }}.FlagsAlone()
	must(t, err)
	cl, err := client.Open(client.Options{Where: filepath.Join(t.TempDir(), "state.db"), Timeout: time.Minute, Warn: func(err error) { t.Error(err) }})
	must(t, err)
	said = &bytes.Buffer{}
	return &Watchdog{Client: cl, Settings: settings, Log: console.Log{W: said}}, said
}

func answerOf(t *testing.T, user string, findings ...Finding) *host.Answer {
	var items bytes.Buffer
	for _, f := range findings {
		must(t, json.NewEncoder(&items).Encode(f))
	}
	return &host.Answer{User: &host.User{User: account.User{ID: 1000, Name: user}}, Items: items.Bytes()}
}

func failingJob(name string) Finding {
	facts := breaker.Facts{Relayed: name, Reason: "1 failure", Failures: 1, Since: time.Now()}
	return Finding{Outage: &Outage{Key: hashText(name), Relay: breaker.Relay{Of: breaker.Failing, Facts: facts}}}
}

// hear is root's part of a pass, which must be able to store what it has heard.
func hear(t *testing.T, w *Watchdog, answers ...*host.Answer) *pass {
	t.Helper()
	p := w.newPass(Options{})
	var err error
	p.records, err = readRecords(w.Client)
	must(t, err)
	told := p.toldByUser()
	for _, a := range answers {
		p.take(a, told[a.User.Name])
	}
	must(t, p.saveRelays())
	must(t, p.tell(p.records, p.troubles))
	return p
}

func TestAForgedOutageCostsNoOtherUser(t *testing.T) {
	w, said := rootsWatchdog(t)
	dice := rand.New(rand.NewPCG(1, 2))
	padded, foreign := failingJob("padded"), failingJob("foreign")
	padded.Outage.Key, foreign.Outage.Relay.Facts.Job.Owner = strings.Repeat("0", 100_000)+"1", "shop"
	forged := []Finding{padded, foreign}
	for i := range 900 {
		f := failingJob(fmt.Sprint("job", i))
		example.Forge(dice, f.Outage)
		forged = append(forged, f)
	}
	for range 2 { // the second time, they end
		told := hear(t, w, answerOf(t, "deploy", forged...), answerOf(t, "shop", failingJob("till"))).toldByUser()
		if len(told["shop"]) != 1 || len(told) > 2 {
			t.Errorf("shop has the relays %q, and %d users have any", told["shop"], len(told))
		}
		forged = nil
	}
	if text := said.String(); strings.Count(text, "cb: shop: till: failing") != 1 || strings.Contains(text, "\x1b") {
		t.Errorf("it said %.1000q", text)
	}
}

func TestOneUserCannotFillRootsStore(t *testing.T) {
	w, said := rootsWatchdog(t)
	var findings []Finding
	for range 2 {
		for range maxOutages * 2 / 3 {
			findings = append(findings, failingJob(fmt.Sprint("job", len(findings))))
		}
		if told := hear(t, w, answerOf(t, "deploy", findings...)).toldByUser(); len(told["deploy"]) != min(len(findings), maxOutages) {
			t.Errorf("%d of %d outages are relayed", len(told["deploy"]), len(findings))
		}
	}
	if strings.Count(said.String(), "cb: deploy: more than 1000 jobs are failing") != 1 {
		t.Error("it did not say once that there are more")
	}
}

func TestABadAnswerIsTroubleThatNamesItsUser(t *testing.T) {
	for name, items := range map[string]string{
		"no JSON":      "\x1b[2J\n",
		"a wrong type": `{"Outage": 1}`,
		"a huge item":  `{"Trouble": {"Text": "` + strings.Repeat("x", 2<<20) + `"}}`,
		"many items":   strings.Repeat("{}\n", maxFindings+1),
		"a long text":  `{"Trouble": {"Text": "` + strings.Repeat("x", 500_000) + `"}}`,
		"root's words": `{"Trouble": {"Key": "user shop", "Text": "x\nshop: all is lost"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			w, said := rootsWatchdog(t)
			bad := answerOf(t, "deploy")
			bad.Items = []byte(items)
			p := hear(t, w, bad, answerOf(t, "shop", failingJob("till")))
			first, rest, _ := strings.Cut(said.String(), "\n")
			if first != "cb: shop: till: failing: 1 failure" || rest == "" || len(rest) > 2*maxText || strings.Count(rest, "cb: deploy: ") != strings.Count(rest, "\n") {
				t.Errorf("it said %.1000q", said)
			}
			if shops := p.troubles[2:]; len(shops) != 2 || shops[0].Text+shops[1].Text != "" {
				t.Errorf("shop has the trouble %+v", shops)
			}
		})
	}
}

func TestABrokenStoreIsNewsAfterAnotherTrouble(t *testing.T) {
	w, said := rootsWatchdog(t)
	for _, trouble := range []Trouble{{Text: "a mistake"}, {Text: "locked by 1", Wavers: true}, {Text: "locked by 2", Wavers: true}} {
		hear(t, w, answerOf(t, "shop", Finding{Trouble: &trouble}))
	}
	if want := "cb: shop: a mistake\ncb: shop: locked by 1\n"; said.String() != want {
		t.Errorf("it said %q", said)
	}
}

func TestAUserWhoCannotBeAskedKeepsTheirOutages(t *testing.T) {
	w, _ := rootsWatchdog(t)
	hear(t, w, answerOf(t, "deploy", failingJob("backup")))
	killed := answerOf(t, "deploy")
	killed.Code = -1
	if told := hear(t, w, killed).toldByUser(); len(told["deploy"]) != 1 {
		t.Errorf("the relays are %q", told)
	}
}
