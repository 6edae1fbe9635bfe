package page

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/internal/test/testbed/browser"
	"cb/internal/test/testbed/example"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

var (
	must        = testbed.Must
	now         = time.Date(2027, 3, 29, 7, 0, 0, 0, time.UTC)
	screenshots = flag.String("screenshots", "", "a folder in which to leave a picture of each page")
)

const day = 24 * time.Hour

func summaries(days int, circuits ...*example.Circuit) (all []*past.Summary) {
	for _, c := range circuits {
		all = append(all, c.Summary(breaker.DateOf(now)-breaker.Date(days), now))
	}
	return all
}

// nightly fails on each of the first few of its last ten nights, and so has an outage if there are three.
func nightly(name string, failures int) *example.Circuit {
	c := example.New(name, 3)
	for night := range 10 {
		result := example.Success(time.Duration(night+1) * 1234567 * time.Microsecond)
		if night < failures {
			result = example.Failure(2)
			result.LastError = "hunter2"
		}
		c.Call(now.Add(time.Duration(night-10)*day), result)
	}
	return c
}

func crowd(n int) (circuits []*example.Circuit) {
	for i := range n {
		circuits = append(circuits, nightly(fmt.Sprintf("job%03d", i), i%50/4))
	}
	return circuits
}

// ofUsers gives each user a circuit of the same name.
func ofUsers(owners ...string) (all []*past.Summary) {
	for i, owner := range owners {
		all = append(all, summaries(30, nightly("timer/backup", 9-i))...)
		all[i].Circuit.Owner = owner
	}
	return all
}

func oddCircuits() (circuits []*example.Circuit) {
	for i, name := range []string{
		strings.Repeat("W", 200), "夜間バックアップ/データベース", "نسخ احتياطي/قاعدة البيانات", `<script>alert("x")</script> & 'a' #1 %41`, "a\u202egnp.exe", "🎉 release",
	} {
		circuits = append(circuits, nightly(name, 10-2*i))
	}
	circuits[1].Do(&breaker.PutOnHold{Reason: "<b>" + strings.Repeat("long", 60)}, now)
	circuits[4].Do(&breaker.PutOnHold{Reason: "new disks", For: time.Hour}, now)
	neverRan, flapping := example.New("never ran", 1), example.New("flapping", 1)
	neverRan.Do(&breaker.SetSchedule{Timetable: breaker.Timetable{Every: day}, Grace: time.Hour, Version: 1}, now.Add(-3*day))
	for hour := 20; hour > 0; hour -= 2 {
		flapping.Call(now.Add(-time.Duration(hour)*time.Hour), example.Failure(1))
		flapping.Call(now.Add(-time.Duration(hour-1)*time.Hour), example.Success(30*time.Hour))
	}
	return append(circuits, neverRan, flapping)
}

func write(t *testing.T, printer report.SummaryPrinter, all []*past.Summary) {
	for _, s := range all {
		must(t, printer.Add(s))
	}
	must(t, printer.Close())
}

func evaluate[T any](t *testing.T, b *browser.Browser, expression string) T {
	t.Helper()
	value, err := browser.Evaluate[T](b, expression)
	must(t, err)
	return value
}

func TestThePageInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	b, err := browser.Start()
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
		t.Skip("needs chromium")
	}
	must(t, err)
	defer b.Close()

	month := example.Jobs(30, now)
	for name, all := range map[string][]*past.Summary{
		"month": summaries(30, month...), "week": summaries(7, month...), "one": summaries(30, month[1]),
		"year": summaries(399, example.Jobs(380, now)[2:]...), "crowd": summaries(30, crowd(MaxCircuits+3)...),
		"empty": nil, "odd": summaries(30, oddCircuits()...), "host": ofUsers("root", "alice", "<b>"),
	} {
		t.Run(name, func(t *testing.T) {
			var html strings.Builder
			write(t, New(&html, "/state.db"), all)
			must(t, b.Open(html.String()))
			if strings.Contains(html.String(), "hunter2") || evaluate[int](t, b, `document.querySelectorAll("script, b").length`) > 0 {
				t.Error("the page has a job's output, or a user's text has become markup")
			}
			checkLayout(t, b, name)
			if len(all) < MaxCircuits { // a crowd takes long to lay out
				evaluate[any](t, b, `document.querySelectorAll("details").forEach(e => e.open = true) ?? 0`)
				checkLayout(t, b, name+"-unfolded")
			}
			checkFigures(t, b, all)
			if got := slices.DeleteFunc(b.Requests(), func(url string) bool { return url == "data:," }); !slices.Equal(got, []string{b.URL()}) {
				t.Errorf("the browser asked for %q, want only the page", got)
			}
		})
	}
}

// overflowing lists what reaches past the window, a section or a cell.
const overflowing = `[...document.querySelectorAll("main, header, section, th, td, dd, h2, p, figure, svg text")].filter(e => {
	const box = e.getBoundingClientRect(), frame = (e.parentElement.closest("section") ?? document.body).getBoundingClientRect()
	return box.width > 0 && (box.left < frame.left || box.right > frame.right || e instanceof HTMLElement && e.scrollWidth > e.clientWidth + 1)
}).map(e => e.outerHTML.slice(0, 100)).concat(document.documentElement.scrollWidth > innerWidth ? ["the page"] : []).slice(0, 5)`

func checkLayout(t *testing.T, b *browser.Browser, name string) {
	for _, width := range []int64{360, 900, 1280} {
		must(t, b.Resize(width, 800, "light"))
		if found := evaluate[[]string](t, b, overflowing); len(found) > 0 {
			t.Errorf("at %d pixels these overflow: %q", width, found)
		}
		if *screenshots == "" || width == 900 {
			continue
		}
		for _, scheme := range []string{"light", "dark"} {
			must(t, b.Resize(width, min(evaluate[int64](t, b, "document.body.scrollHeight"), 2400), scheme))
			picture, err := b.Screenshot()
			must(t, err)
			must(t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o644))
		}
	}
}

// drawn is what the browser shows of a circuit.
type drawn struct {
	Name    string            `json:"name"`
	Linked  bool              `json:"linked"`
	Figures map[string]string `json:"figures"`
	Days    []string          `json:"days"`
	Outages []string          `json:"outages"`
	Notes   []string          `json:"notes"`
}

const readSections = `[...document.querySelectorAll(".circuit")].map((s, i) => {
	const all = (selector, read) => [...s.querySelectorAll(selector)].map(read), link = document.querySelectorAll("#overview th a")[i]
	return {
		name: s.querySelector("h2").textContent,
		linked: link != null && document.getElementById(link.hash.slice(1)) == s,
		figures: Object.fromEntries(all("dd", dd => [dd.previousSibling.textContent, dd.textContent])),
		days: all(".diary tbody tr", row => [...row.cells].map(cell => cell.textContent).join("|")).reverse(),
		outages: all(".outages td:first-child", e => e.lastChild.textContent).sort(), notes: all(".note bdi", e => e.textContent),
	}
})`

type figuresJSON struct {
	Successes, Failures, Ignored, Skips, Retried, Missed int

	Mean *int `json:"mean_duration_ms"`
	Max  *int `json:"max_duration_ms"`
	CPU  *int `json:"cpu_ms"`
	RSS  *int `json:"max_rss_bytes"`
}

type circuitJSON struct {
	Circuit, Owner string
	figuresJSON
	OutageCount int `json:"outage_count"`
	OutageMS    int `json:"outage_ms"`
	Outages     []struct {
		OpenedAt time.Time `json:"opened_at"`
	}
	Days []struct {
		Date string
		figuresJSON
	}
	Notes []struct{ Message string }
}

func checkFigures(t *testing.T, b *browser.Browser, all []*past.Summary) {
	slices.SortFunc(all, func(a, b *past.Summary) int { return past.WorstFirst(a.Rank(), b.Rank()) })
	says := evaluate[bool](t, b, fmt.Sprintf(`document.body.innerText.includes("worst %d of %d")`, MaxCircuits, len(all)))
	if says != (len(all) > MaxCircuits) {
		t.Errorf("with %d circuits, that the page says it leaves some out is %v", len(all), says)
	}
	var undrawn []string
	for _, s := range all[min(len(all), MaxCircuits):] {
		undrawn = append(undrawn, s.Circuit.Name)
	}
	if named := evaluate[[]string](t, b, `[...document.querySelectorAll("#undrawn li")].map(e => e.innerText)`); !slices.Equal(named, undrawn) {
		t.Errorf("the page names %q as not drawn, want %q", named, undrawn)
	}
	var text strings.Builder
	var want []circuitJSON
	write(t, report.SummariesJSON(&text), all[:min(len(all), MaxCircuits)])
	must(t, json.Unmarshal([]byte(text.String()), &want))
	got := evaluate[[]drawn](t, b, readSections)
	if len(got) != len(want) {
		t.Fatalf("%d circuits are drawn, want %d", len(got), len(want))
	}
	for i := range want {
		if want[i].Owner != "" {
			want[i].Circuit += " user " + want[i].Owner
		}
		if got[i].Name != report.Safe(want[i].Circuit) || got[i].Linked != (len(want) > 1) {
			t.Errorf("section %d is of %q, and linked is %v; want %q", i, got[i].Name, got[i].Linked, want[i].Circuit)
		}
		compare(t, &got[i], &want[i])
	}
}

func compare(t *testing.T, got *drawn, want *circuitJSON) {
	ms := func(n *int) string {
		if n == nil {
			return unknown
		}
		return report.Length(time.Duration(*n) * time.Millisecond)
	}
	memory := unknown
	if want.RSS != nil {
		memory = size(breaker.Usage{MaxRSS: *want.RSS})
	}
	for label, figure := range map[string]any{
		"Successes": want.Successes, "Failures": want.Failures, "Ignored": want.Ignored, "Skips": want.Skips, "Retried": want.Retried,
		"Missed": want.Missed, "Outages": want.OutageCount, "In outage": ms(report.OnlyIf(len(want.Outages) > 0, want.OutageMS)),
		"Mean run": ms(want.Mean), "Longest run": ms(want.Max), "CPU time": ms(want.CPU), "Peak memory": memory,
	} {
		if strings.ReplaceAll(got.Figures[label], ",", "") != fmt.Sprint(figure) {
			t.Errorf("%s: %s is %q, want %v", got.Name, label, got.Figures[label], figure)
		}
	}

	var days, outages, notes []string
	for _, d := range want.Days {
		date, err := time.Parse(time.DateOnly, d.Date)
		must(t, err)
		counts := calls(&breaker.Day{Successes: d.Successes, Failures: d.Failures, Ignored: d.Ignored, Skips: d.Skips, Retried: d.Retried, Missed: d.Missed})
		days = append(days, strings.Join([]string{date.Format("2 Jan 2006"), counts, ms(d.Mean), ms(d.Max)}, "|"))
	}
	for _, o := range want.Outages {
		outages = append(outages, moment(o.OpenedAt))
	}
	slices.Sort(outages)
	for _, n := range want.Notes {
		notes = append(notes, n.Message)
	}
	for what, lists := range map[string][2][]string{"days": {got.Days, days}, "outages": {got.Outages, outages}, "notes": {got.Notes, notes}} {
		if !slices.Equal(lists[0], lists[1]) {
			t.Errorf("%s: the %s are %q, want %q", got.Name, what, lists[0], lists[1])
		}
	}
}

func TestAnAxisReachesTheLongestRunInAFewSteps(t *testing.T) {
	for longest := time.Duration(0); longest < 1000*day; longest = longest*11/10 + 99*time.Microsecond {
		if step, steps := scale(longest); steps < 1 || steps > 4 || step*time.Duration(steps) < longest {
			t.Errorf("for %v the axis has %d steps of %v", longest, steps, step)
		}
	}
}
