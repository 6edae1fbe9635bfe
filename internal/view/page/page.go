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

// MaxCircuits is how many circuits are drawn. The rest are named, and the totals count all.
const MaxCircuits = 200

//go:embed style.css
var style string

// Page collects summaries, and writes them on Close. It is a report.SummaryPrinter.
//
// Its days are in UTC. A few sentences give a moment in the local zone, so that should be UTC too.
type Page struct {
	w       io.Writer
	store   string
	worst   []*past.Summary
	undrawn []undrawn

	period past.Period
	now    time.Time

	circuits, problems, outages int
	total                       breaker.Day
}

// New begins a page about the circuits of a store.
func New(w io.Writer, store string) *Page { return &Page{w: w, store: store} }

// Add counts a circuit, and keeps it if it is among the worst so far.
func (p *Page) Add(s *past.Summary) error {
	p.period, p.now = s.Period.UpTo(s.Circuit.Now), s.Circuit.Now
	p.circuits++
	if s.NeedsAttention() {
		p.problems++
	}
	p.total.Add(&s.Total)
	p.outages += s.OutageCount

	at, _ := slices.BinarySearchFunc(p.worst, s.Rank(), func(a *past.Summary, b past.Rank) int { return past.WorstFirst(a.Rank(), b) })
	if p.worst = slices.Insert(p.worst, at, s); len(p.worst) > MaxCircuits {
		best := p.worst[MaxCircuits]
		p.undrawn = append(p.undrawn, undrawn{best.Rank(), report.FullName(best.Circuit), best.NeedsAttention()})
		p.worst = slices.Delete(p.worst, MaxCircuits, MaxCircuits+1)
	}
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
		h.P(g.Text("The store "), h.Code(userText(p.store)), g.Text(" has none. A job appears here after its first run under cb.")),
	)
}

func (p *Page) body() g.Node {
	days, end := p.drawnDays(), moment(p.now)+" UTC"
	if !p.period.Has(breaker.DateOf(p.now)) {
		end = dateWithYear(p.period.Last) + " · made on " + end
	}
	return g.Group{
		h.Header(
			h.P(h.Class("quiet"), g.Textf("cb report · %s to %s", dateWithYear(p.period.First), end)),
			h.H1(g.Text(p.headline())),
			g.If(p.circuits > 1, p.totals()),
		),
		legend(),
		g.If(p.circuits > 1, p.overview(days)),
		lazily(p.worst, func(s *past.Summary) g.Node { return section(s, days, p.circuits > 1) }),
		p.namesOfUndrawn(),
		h.Footer(h.Class("quiet"), g.Text("Days and times are in UTC. Durations are those of successes.")),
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
func (p *Page) drawnDays() past.Period {
	first := p.period.Last - 30
	for _, s := range p.worst {
		first = min(first, s.FirstDay())
	}
	return past.Period{First: max(first, p.period.First), Last: p.period.Last}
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

// owner says whose job it is, if the page covers several users.
func owner(s *past.Summary) g.Node {
	return g.If(s.Circuit.Owner != "", h.Span(h.Class("owner"), g.Text(" user "), userText(s.Circuit.Owner)))
}

// anchor is the ID of a circuit's section. It stays the same from one report to the next.
func anchor(s *past.Summary) string { return "circuit-" + url.PathEscape(report.FullName(s.Circuit)) }

// userText keeps a name or a reason from changing the direction of what is around it.
func userText(text string) g.Node { return g.El("bdi", g.Text(report.Safe(text))) }
