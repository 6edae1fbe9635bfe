package page

import (
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/view/past"
	"cb/internal/view/report"
)

func (p *Page) totals() g.Node {
	return h.Dl(h.Class("figures totals"),
		figure("Runs", count(past.Runs(&p.total))),
		figure("Succeeded", share(p.total.Successes, past.Runs(&p.total))),
		figure("Failures", count(p.total.Failures)),
		figure("Missed", count(p.total.Missed)),
		figure("Outages", count(p.outages)),
	)
}

// overview has a row for each circuit, which links to its section.
func (p *Page) overview(days past.Period) g.Node {
	const mostSteps = 31
	strip := past.NewStrip(days, mostSteps)
	date := shortDate
	if days.Len() > longPeriod {
		date = dateWithYear
	}
	return h.Section(h.ID("overview"),
		h.P(h.Class("order quiet"),
			g.Textf("Sorted worst first: those that need attention, then by time in outages, then by failures. A mark is %s.", plural(strip.Step, "day", "days")),
			g.If(len(p.undrawn) > 0, g.Group{
				g.Textf(" This page draws the worst %d of %s circuits, and ", len(p.worst), count(p.circuits)),
				h.A(h.Href("#undrawn"), g.Text("names the rest")), g.Text(". The totals count them all."),
			}),
		),
		h.Table(
			h.THead(h.Tr(
				heading("name", "Circuit"), heading("number", "Runs"), heading("number", "Failures"), heading("number", "Missed"),
				heading("number wide", "Skips"), heading("number wide", "Outages"), heading("number", "In outage"), heading("number wide", "Mean run"),
				h.Th(h.Class("days"), g.Attr("scope", "col"), h.Div(h.Span(g.Text(date(days.First))), h.Span(g.Text(date(days.Last))))),
			)),
			h.TBody(lazily(p.worst, func(s *past.Summary) g.Node { return overviewRow(s, strip) })),
		),
	)
}

func heading(class, text string) g.Node {
	return h.Th(g.If(class != "", h.Class(class)), g.Attr("scope", "col"), g.Text(text))
}

func overviewRow(s *past.Summary, strip past.Strip) g.Node {
	cell := func(class, text string) g.Node { return h.Td(h.Class(class), value(text)) }
	return h.Tr(
		h.Th(h.Class("name"), g.Attr("scope", "row"),
			h.A(h.Href("#"+anchor(s)), userText(s.Circuit.Name)), owner(s),
			g.Map(s.Notes, func(n past.Note) g.Node { return g.Group{g.Text(" "), tag(string(n.Kind))} }),
			attention(s),
		),
		cell("number", count(past.Runs(&s.Total))), cell("number", count(s.Total.Failures)), cell("number", count(s.Total.Missed)),
		cell("number wide", count(s.Total.Skips)), cell("number wide", count(s.OutageCount)), cell("number", duration(s.OutageTime, s.OutageCount > 0)),
		cell("number wide", duration(past.Mean(&s.Total), s.Total.Successes > 0)),
		h.Td(h.Class("days"), stripOfDays(s, strip)),
	)
}

func tag(text string) g.Node { return h.Span(h.Class("tag"), g.Text(text)) }

// attention says what is wrong with a circuit now. A hold with an end is told too, but calmly.
func attention(s *past.Summary) g.Node {
	text, class := report.Attention(s), "quiet"
	if s.NeedsAttention() {
		class = "problem"
	}
	return g.If(text != "", h.P(h.Class(class), userText(text)))
}

// undrawn is all that the page keeps of a circuit that is not among the worst.
type undrawn struct {
	rank           past.Rank
	name           string
	needsAttention bool
}

func (p *Page) namesOfUndrawn() g.Node {
	slices.SortFunc(p.undrawn, func(a, b undrawn) int { return past.WorstFirst(a.rank, b.rank) })
	return g.If(len(p.undrawn) > 0, h.Section(h.ID("undrawn"),
		h.H2(g.Text(plural(len(p.undrawn), "circuit is", "circuits are")+" not drawn")),
		h.P(h.Class("quiet"), h.Code(g.Text("cb report --html NAME")), g.Text(" draws any of them.")),
		h.Ul(lazily(p.undrawn, func(u undrawn) g.Node { return h.Li(g.If(u.needsAttention, h.Class("problem")), userText(u.name)) })),
	))
}
