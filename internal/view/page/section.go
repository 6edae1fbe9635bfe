package page

import (
	"fmt"
	"io"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

// section tells all of one circuit.
func section(s *past.Summary, days past.Period, hasOverview bool) g.Node {
	total := &s.Total
	return h.Section(h.Class("circuit"), h.ID(anchor(s)),
		h.Header(h.H2(userText(s.Circuit.Name), owner(s)), g.If(hasOverview, h.A(h.Href("#overview"), g.Text("All circuits")))),
		attention(s),
		g.Map(s.Notes, func(n past.Note) g.Node {
			return h.P(h.Class("note"), tag(string(n.Kind)), g.Text(" "), userText(report.Note(n)))
		}),
		h.Dl(h.Class("figures"),
			figure("Successes", count(total.Successes)),
			figure("Failures", count(total.Failures)),
			figure("Missed", count(total.Missed)),
			figure("Ignored", count(total.Ignored)),
			figure("Skips", count(total.Skips)),
			figure("Retried", count(total.Retried)),
			figure("Outages", count(s.OutageCount)),
			figure("In outage", duration(s.OutageTime, s.OutageCount > 0)),
			figure("Mean run", duration(past.Mean(total), total.Successes > 0)),
			figure("Longest run", duration(total.MaxDuration, total.Successes > 0)),
			figure("CPU time", duration(total.Usage.CPU, total.Usage.Known())),
			figure("Peak memory", size(total.Usage)),
		),
		h.Div(h.Class("charts"), calendar(s, days), plot(s, days)),
		outages(s),
		g.If(len(s.Days) > 0, diary(s)),
	)
}

func figure(label, text string) g.Node { return h.Div(h.Dt(g.Text(label)), h.Dd(value(text))) }

// diary has the figures behind the calendar and the plot, the newest first. Its rows are most of a
// long page, and hold nothing that needs escaping, so they are written as they are.
func diary(s *past.Summary) g.Node {
	rows := g.NodeFunc(func(w io.Writer) error {
		for i := range slices.Backward(s.Days) {
			d := &s.Days[i]
			_, err := fmt.Fprintf(w, "<tr><td>%s<td>%s<td>%s<td>%s", dateWithYear(d.Date), calls(d),
				duration(past.Mean(d), d.Successes > 0), duration(d.MaxDuration, d.Successes > 0))
			if err != nil {
				return err
			}
		}
		return nil
	})
	return h.Details(h.Summary(g.Text("Day by day")),
		h.Table(h.Class("diary"), h.THead(h.Tr(heading("", "Day"), heading("", "Calls"), heading("", "Mean"), heading("", "Longest"))), h.TBody(rows)))
}

func calls(d *breaker.Day) string {
	parts := make([]string, 0, 6)
	add := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, plural(n, one, many))
		}
	}
	add(d.Successes, "success", "successes")
	add(d.Failures, "failure", "failures")
	add(d.Missed, "missed", "missed")
	add(d.Ignored, "ignored", "ignored")
	add(d.Skips, "skip", "skips")
	add(d.Retried, "retried", "retried")
	return strings.Join(parts, ", ")
}
