package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

func (p *Page) totals() g.Node {
	return h.Dl(h.Class("figures totals"),
		figure("Runs", number(past.Runs(&p.total))),
		figure("Succeeded", value{text: share(p.total.Successes, past.Runs(&p.total)), exact: plural(p.total.Successes, "success", "successes")}),
		figure("Failures", number(p.total.Failures)),
		figure("Outages", number(p.outages)),
	)
}

// overview has a row for each circuit, which links to its section.
func (p *Page) overview(period past.Strip) g.Node {
	const mostSteps = 31
	strip := past.NewStrip(period.First, period.Last, mostSteps)
	date := shortDate
	if period.Len() > longPeriod {
		date = dateWithYear
	}
	heading := func(class, text string) g.Node { return h.Th(h.Class(class), g.Attr("scope", "col"), g.Text(text)) }
	return h.Section(h.ID("overview"),
		g.If(p.circuits > len(p.worst), h.P(h.Class("note"),
			g.Textf("This page draws the worst %d of %s circuits. The totals above count them all.", len(p.worst), count(p.circuits)))),
		h.Table(
			h.THead(h.Tr(
				heading("name", "Circuit"), heading("number", "Runs"), heading("number", "Failures"), heading("number wide", "Skips"),
				heading("number wide", "Outages"), heading("number", "In outage"), heading("number wide", "Mean run"),
				h.Th(h.Class("days"), g.Attr("scope", "col"), h.Div(h.Span(g.Text(date(strip.First))), h.Span(g.Text(date(strip.Last))))),
			)),
			h.TBody(lazily(p.worst, func(s *past.Summary) g.Node { return overviewRow(s, strip) })),
		),
	)
}

func overviewRow(s *past.Summary, strip past.Strip) g.Node {
	cell := func(class string, v value) g.Node { return h.Td(h.Class(class), v.node()) }
	return h.Tr(
		h.Th(h.Class("name"), g.Attr("scope", "row"),
			h.A(h.Href("#"+anchor(s)), userText(s.Circuit.Name)),
			g.Map(s.Notes, func(n past.Note) g.Node {
				return g.Group{g.Text(" "), h.Span(h.Class("tag"), h.Title(report.Safe(report.Note(n))), g.Text(n.Kind()))}
			}),
			attention(s),
		),
		cell("number", number(past.Runs(&s.Total))), cell("number", number(s.Total.Failures)), cell("number wide", number(s.Total.Skips)),
		cell("number wide", number(len(s.Outages))), cell("number", duration(s.OutageTime, len(s.Outages) > 0)),
		cell("number wide", duration(past.Mean(&s.Total), s.Total.Successes > 0)),
		h.Td(h.Class("days"), stripOfDays(s, strip)),
	)
}

// attention says what is wrong with a circuit now. A hold with an end is told too, but calmly.
func attention(s *past.Summary) g.Node {
	text, class := report.Attention(s), "problem"
	if s.Problem == breaker.NoProblem {
		class = "quiet"
	}
	return g.If(text != "", h.P(h.Class(class), userText(text)))
}
