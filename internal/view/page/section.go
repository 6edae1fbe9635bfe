package page

import (
	"slices"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

// section tells all of one circuit.
func section(s *past.Summary, period past.Strip, hasOverview bool) g.Node {
	total := &s.Total
	return h.Section(h.Class("circuit"), h.ID(anchor(s)),
		h.Header(h.H2(userText(s.Circuit.Name)), g.If(hasOverview, h.A(h.Href("#overview"), g.Text("All circuits")))),
		attention(s),
		g.Map(s.Notes, func(n past.Note) g.Node {
			return h.P(h.Class("note"), h.Span(h.Class("tag"), g.Text(n.Kind())), g.Text(" "), userText(report.Note(n)))
		}),
		h.Dl(h.Class("figures"),
			figure("Successes", number(total.Successes)),
			figure("Failures", number(total.Failures)),
			figure("Ignored", number(total.Ignored)),
			figure("Skips", number(total.Skips)),
			figure("Retried", number(total.Retried)),
			figure("In outage", duration(s.OutageTime, len(s.Outages) > 0)),
			figure("Mean run", duration(past.Mean(total), total.Successes > 0)),
			figure("Longest run", duration(total.MaxDuration, total.Successes > 0)),
			figure("CPU time", duration(total.Usage.CPU, total.Usage.Known())),
			figure("Peak memory", size(total.Usage)),
		),
		h.Div(h.Class("charts"), calendar(s, period), plot(s, period)),
		outages(s),
	)
}

func figure(label string, v value) g.Node { return h.Div(h.Dt(g.Text(label)), h.Dd(v.node())) }

// outages lists the last few, the newest first. The rest are a click away.
func outages(s *past.Summary) g.Node {
	const few = 5
	var rows []g.Node
	for _, o := range slices.Backward(s.Outages) {
		rows = append(rows, outageRow(&o, s.Circuit.Now))
	}
	table := func(rows []g.Node) g.Node {
		heading := func(text string) g.Node { return h.Th(g.Attr("scope", "col"), g.Text(text)) }
		return h.Table(h.Class("outages"),
			h.THead(h.Tr(heading("Outage began"), heading("Lasted"), heading("End"), heading("Reason"))), h.TBody(rows...))
	}
	switch {
	case len(rows) == 0:
		return nil
	case len(rows) <= few:
		return table(rows)
	}
	return g.Group{
		table(rows[:few]),
		h.Details(h.Summary(g.Text(plural(len(rows)-few, "earlier outage", "earlier outages"))), table(rows[few:])),
	}
}

func outageRow(o *breaker.PastOutage, now time.Time) g.Node {
	reason := o.Reason
	if code := "exit code " + strconv.Itoa(o.ExitCode); o.HasExitCode && reason != code {
		reason += ", " + code
	}
	return h.Tr(
		h.Td(h.Title(human.Stamp(o.Opened)), g.Text(o.Opened.UTC().Format("Mon 2 Jan 2006, 15:04"))),
		h.Td(duration(past.Length(o, now), true).node()),
		h.Td(g.If(o.Closed.IsZero(), h.Class("ongoing")), g.If(!o.Closed.IsZero(), h.Title(human.Stamp(o.Closed))), g.Text(report.OutageEnd(o))),
		h.Td(userText(reason)),
	)
}
