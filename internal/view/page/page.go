// Package page writes a report as one page of HTML, which needs no network and no script.
//
// It uses gomponents, which escapes every text and attribute. With html/template the linker
// could drop no method, and every run of cb would pay for that.
package page

import (
	"bufio"
	_ "embed" // for the style sheet
	"io"
	"net/url"
	"slices"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

// MaxCircuits is how many circuits are drawn. The totals count all.
const MaxCircuits = 200

//go:embed style.css
var style string

// Page collects summaries, and writes them on Close. It is a report.SummaryPrinter.
type Page struct {
	w     io.Writer
	worst []*past.Summary

	from breaker.Date
	now  time.Time

	circuits, problems, outages int
	total                       breaker.Day
}

// New begins a page.
func New(w io.Writer) *Page { return &Page{w: w} }

// Add counts a circuit, and keeps it if it is among the worst so far.
func (p *Page) Add(s *past.Summary) error {
	p.from, p.now = s.From, s.Circuit.Now
	p.circuits++
	if s.Problem != breaker.NoProblem {
		p.problems++
	}
	p.total.Add(s.Total)
	p.outages += len(s.Outages)

	at, _ := slices.BinarySearchFunc(p.worst, s, func(a, b *past.Summary) int { return past.WorstFirst(a.Rank(), b.Rank()) })
	p.worst = slices.Insert(p.worst, at, s)
	p.worst = p.worst[:min(len(p.worst), MaxCircuits)]
	return nil
}

// Close writes the page.
func (p *Page) Close() error {
	title, body := "cb report", p.emptyBody
	if p.circuits > 0 {
		title, body = "cb report: "+p.headline(), p.body
	}
	out := bufio.NewWriter(p.w)
	err := h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content("default-src 'none'; style-src 'unsafe-inline'; img-src data:")),
			h.Link(h.Rel("icon"), h.Href("data:,")), // or a browser asks for one
			h.TitleEl(g.Text(title)),
			h.StyleEl(g.Raw(style)),
		),
		h.Body(h.Main(body())),
	)).Render(out)
	if err != nil {
		return err
	}
	out.WriteByte('\n')
	return out.Flush()
}

func (p *Page) emptyBody() g.Node {
	return h.Header(
		h.P(h.Class("quiet"), g.Text("cb report")),
		h.H1(g.Text("No circuits yet")),
		h.P(g.Text("A job appears here after its first "), h.Code(g.Text("cb run")), g.Text(".")),
	)
}

func (p *Page) body() g.Node {
	period := p.drawnDays()
	return g.Group{
		h.Header(
			h.P(h.Class("quiet"), g.Textf("cb report · %s to %s", dateWithYear(p.from), p.now.UTC().Format("2 Jan 2006, 15:04 UTC"))),
			h.H1(g.Text(p.headline())),
			g.If(p.circuits > 1, p.totals()),
		),
		legend(),
		g.If(p.circuits > 1, p.overview(period)),
		lazily(p.worst, func(s *past.Summary) g.Node { return section(s, period, p.circuits > 1) }),
		h.Footer(h.Class("quiet"), g.Text("Days and times are in UTC. Point at a day or a bar for its exact figures. Durations are those of successes.")),
	}
}

func (p *Page) headline() string {
	switch {
	case p.circuits == 1 && p.problems == 1:
		return "1 circuit needs attention"
	case p.problems == 1:
		return "1 of " + count(p.circuits) + " circuits needs attention"
	case p.problems > 1:
		return count(p.problems) + " of " + count(p.circuits) + " circuits need attention"
	case p.circuits > 1:
		return "None of " + count(p.circuits) + " circuits needs attention now"
	}
	return "Nothing needs attention now"
}

// drawnDays is the period, less what lies more than a month before anything happened.
func (p *Page) drawnDays() past.Strip {
	today := breaker.DateOf(p.now)
	first := today - 30
	for _, s := range p.worst {
		first = min(first, s.Calendar().First)
	}
	return past.Strip{First: min(max(first, p.from), today), Last: today, Step: 1}
}

// lazily makes each item's node only while it is written, so that a long page is never in memory.
func lazily[T any](items []T, node func(T) g.Node) g.Node {
	return g.NodeFunc(func(w io.Writer) error {
		for _, item := range items {
			if err := (g.Group{g.Raw("\n"), node(item)}).Render(w); err != nil {
				return err
			}
		}
		return nil
	})
}

// anchor is the ID of a circuit's section. It stays the same from one report to the next.
func anchor(s *past.Summary) string { return "circuit-" + url.PathEscape(s.Circuit.Name) }

// userText keeps a name or a reason from changing the direction of what is around it.
func userText(text string) g.Node { return g.El("bdi", g.Text(report.Safe(text))) }
