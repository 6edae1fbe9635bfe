package host_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"cb/internal/account"
	"cb/internal/breaker"
	"cb/internal/console"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
	"cb/internal/host"
	"cb/internal/test/testbed"
	"cb/internal/test/testbed/example"
	"cb/internal/view/page"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

var must = testbed.Must

// As an agent, the test answers with the text of its user's table, or does what that names.
func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != host.AgentFlag {
		m.Run()
		return
	}
	var q host.Question
	_ = json.NewDecoder(os.Stdin).Decode(&q)
	switch text := q.Tables[0].Text; text {
	case "hang":
		time.Sleep(time.Hour)
	case "flood":
		for err := error(nil); err == nil; {
			_, err = os.Stdout.Write(make([]byte, 1<<20))
		}
	default:
		fmt.Print(text)
	}
}

// viewOf has the users deploy, with the given answer, and shop.
func viewOf(deploy, shop string) *host.View {
	user := func(name, answer string) *host.User {
		return &host.User{User: account.User{ID: os.Geteuid(), Name: name}, Tables: []jobs.Table{{Text: answer}}}
	}
	h := &host.Host{Cron: &daemon.Cron{}, Timeout: time.Minute, Users: []*host.User{user("deploy", deploy), user("shop", shop)}}
	return &host.View{Host: h, Log: console.Log{W: io.Discard}}
}

func TestABadAnswerCostsOnlyItsUser(t *testing.T) {
	for want, answer := range map[string]string{
		"the answer cannot be read":        "nonsense",
		"its answer is larger than 64 MiB": "flood",
		"its answer has too many items":    strings.Repeat("\n", 1<<20+1),
		"the answer makes no sense":        `{"Snapshot": {"Name": "panic"}}`,
	} {
		var seen []string
		err := viewOf(answer, `{"Snapshot": {"Name": "till", "Owner": "root"}}`).Each(func(c *breaker.Snapshot) error {
			if c.Name == "panic" {
				panic("in a printer")
			}
			seen = append(seen, c.Owner+" "+c.Name)
			return nil
		})
		if err == nil || !strings.HasPrefix(err.Error(), "deploy: "+want) || fmt.Sprint(seen) != "[shop till]" {
			t.Errorf("got %q and %v, want %s", seen, err, want)
		}
	}
}

func TestAnAgentThatHangsIsGivenUp(t *testing.T) {
	v := viewOf("hang", "hang")
	v.Timeout = time.Millisecond
	err := v.Each(func(*breaker.Snapshot) error { return nil })
	if err == nil || strings.Count(err.Error(), "gave no answer in 1ms") != 2 {
		t.Errorf("got %v", err)
	}
}

// printers gives each command that reads, as it prints a view.
func printers(period past.Period) map[string]func(*host.View, io.Writer) error {
	circuits := func(open func(io.Writer) report.Printer) func(*host.View, io.Writer) error {
		return func(v *host.View, w io.Writer) error {
			printer := open(w)
			_ = v.Each(printer.Add)
			return printer.Close()
		}
	}
	summaries := func(open func(io.Writer) report.SummaryPrinter) func(*host.View, io.Writer) error {
		return func(v *host.View, w io.Writer) error {
			printer := open(w)
			_ = v.Summaries(period, printer.Add)
			return printer.Close()
		}
	}
	entries := func(open func(io.Writer) *report.Timeline) func(*host.View, io.Writer) error {
		return func(v *host.View, w io.Writer) error {
			timeline := open(w)
			_, _ = v.Entries(past.When{}, false, timeline.Add)
			return timeline.Close()
		}
	}
	return map[string]func(*host.View, io.Writer) error{
		"status":              circuits(func(w io.Writer) report.Printer { return report.View{W: w}.Table() }),
		"status NAME":         circuits(func(w io.Writer) report.Printer { return report.View{W: w}.Full() }),
		"status --json":       circuits(report.CircuitsJSON),
		"status --prometheus": circuits(func(w io.Writer) report.Printer { return report.Prometheus(w, report.Labels{}) }),
		"report":              summaries(func(w io.Writer) report.SummaryPrinter { return report.View{W: w}.Summaries() }),
		"report --json":       summaries(report.SummariesJSON),
		"report --html":       summaries(func(w io.Writer) report.SummaryPrinter { return page.New(w, "") }),
		"history":             entries(func(w io.Writer) *report.Timeline { return report.View{W: w}.Timeline(false, nil) }),
		"history --json":      entries(func(w io.Writer) *report.Timeline { return report.TimelineJSON(w, nil) }),
	}
}

func TestForgedItemsLeaveWhatIsPrintedWhole(t *testing.T) {
	now, dice := time.Now(), rand.New(rand.NewPCG(1, 2))
	c := example.New("till", 1)
	for ago := 5; ago > 0; ago-- {
		c.Call(now.AddDate(0, 0, -ago), example.Success(time.Second))
		c.Call(now.AddDate(0, 0, -ago).Add(time.Hour), example.Failure(1))
	}
	summary := c.Summary(breaker.DateOf(now)-29, now)
	honest := []host.Item{{Snapshot: summary.Circuit}, {Summary: summary}, {Entry: &host.Entry{Circuit: "till", Entry: summary.Circuit.Latest}}}
	for name, printTo := range printers(summary.Period) {
		kind := map[byte]int{'s': 0, 'r': 1, 'h': 2}[name[0]]
		shop, err := json.Marshal(honest[kind])
		must(t, err)
		var deploy bytes.Buffer
		for range page.MaxCircuits - 1 {
			var item host.Item
			must(t, json.Unmarshal(shop, &item))
			example.Forge(dice, []any{item.Snapshot, item.Summary, item.Entry}[kind])
			must(t, json.NewEncoder(&deploy).Encode(item))
		}
		t.Run(name, func(t *testing.T) {
			var out bytes.Buffer
			must(t, printTo(viewOf(deploy.String(), string(shop)), &out))
			switch text := out.String(); {
			case !strings.Contains(text, "shop"):
				t.Error("shop's circuit is missing")
			case strings.Contains(text, "\x1b"):
				at := strings.Index(text, "\x1b")
				t.Errorf("an escape is printed: %q", text[max(at-200, 0):at+5])
			case strings.HasSuffix(name, "html") && strings.Contains(text, "<script>"):
				t.Error("the page has a script")
			case strings.HasSuffix(name, "json") && !json.Valid(out.Bytes()):
				t.Error("the JSON is not valid")
			}
		})
	}
}
