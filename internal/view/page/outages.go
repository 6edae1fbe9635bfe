package page

import (
	"cmp"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

// outages lists the last few and the longest, the newest first. The rest are a click away, as far
// as they are among the longest breaker.KeptOutages.
func outages(s *past.Summary) g.Node {
	const few = 5
	if len(s.Outages) == 0 {
		return nil
	}
	var shown, folded []int
	longest := s.Longest()
	for i := range s.Outages {
		if i >= len(s.Outages)-few || i == longest {
			shown = append(shown, i)
		} else {
			folded = append(folded, i)
		}
	}
	slices.SortStableFunc(folded, func(a, b int) int {
		return cmp.Compare(s.Outages[b].Length(s.Circuit.Now), s.Outages[a].Length(s.Circuit.Now))
	})
	folded = folded[:min(len(folded), breaker.KeptOutages)]

	table := func(indices []int) g.Node {
		slices.SortFunc(indices, func(a, b int) int { return cmp.Compare(b, a) })
		return h.Table(h.Class("outages"),
			h.THead(h.Tr(heading("", "Outage began"), heading("", "Ended"), heading("", "Lasted"), heading("", "What went wrong"))),
			h.TBody(lazily(indices, func(i int) g.Node { return outageRow(s, &s.Outages[i], i == longest) })))
	}
	others, unlisted := s.OutageCount-len(shown), s.OutageCount-len(shown)-len(folded)
	return g.Group{table(shown), g.If(others > 0, h.Details(
		h.Summary(g.Text(plural(others, "other outage", "other outages"))),
		table(folded),
		g.If(unlisted > 0, h.P(h.Class("quiet"), g.Text("The figures also count "+plural(unlisted, "short one", "short ones")+", which are not listed."))),
	))}
}

func outageRow(s *past.Summary, o *breaker.PastOutage, isLongest bool) g.Node {
	// A phone has no room for columns, and shows the labels instead.
	cell := func(label string, content ...g.Node) g.Node {
		return h.Td(h.Span(h.Class("label"), g.Text(label)), g.Group(content))
	}
	ended := h.Span(h.Class("ongoing"), g.Text("ongoing"))
	if !o.Closed.IsZero() {
		ended = g.Group{g.Text(moment(o.Closed)), g.If(o.EndedBy == breaker.EventReset, h.Small(g.Text("by a reset")))}
	}
	length, inPeriod := o.Length(s.Circuit.Now), s.Covered(*o)
	return h.Tr(
		cell("Began", g.Text(moment(o.Opened))),
		cell("Ended", ended),
		cell("Lasted", g.Text(report.Length(length)+" "), g.If(isLongest, tag("longest")),
			g.If(inPeriod < length, h.Small(g.Text(report.Length(inPeriod)+" of it in this period")))),
		cell("Cause", userText(report.WhatWentWrong(o))),
	)
}
