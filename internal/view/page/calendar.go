package page

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/past"
)

// Each grade has a shape as well as a colour. The style sheet draws them.
var grades = [...]struct{ class, meaning string }{
	past.NoCalls:   {"none", "no calls"},
	past.NoResult:  {"idle", "only skipped or ignored"},
	past.Succeeded: {"good", "no failure"},
	past.Failed:    {"failed", "a failure"},
	past.InOutage:  {"outage", "an outage"},
}

func legend() g.Node {
	var items []g.Node
	for _, grade := range []past.Grade{past.Succeeded, past.Failed, past.InOutage, past.NoResult, past.NoCalls} {
		items = append(items, h.Li(h.I(h.Class(grades[grade].class)), g.Text(grades[grade].meaning)))
	}
	return h.Ul(h.Class("legend"), h.Aria("label", "What a day's mark means"), g.Group(items))
}

// stripOfDays draws a period in one line.
func stripOfDays(s *past.Summary, strip past.Strip) g.Node {
	graded := s.Calendar()
	marks := make(g.Group, strip.Len())
	for step := range marks {
		first, last := strip.Dates(step)
		marks[step] = mark(s, graded, first, last)
	}
	return h.Div(h.Class("strip"), marks)
}

// mark stands for the days from first to last, and tells their figures when it is pointed at.
func mark(s *past.Summary, graded past.Calendar, first, last breaker.Date, more ...g.Node) g.Node {
	grade, total := graded.Worst(first, last), breaker.Day{}
	at, _ := slices.BinarySearchFunc(s.Days, first, func(d breaker.Day, date breaker.Date) int { return cmp.Compare(d.Date, date) })
	for ; at < len(s.Days) && s.Days[at].Date <= last; at++ {
		total.Add(s.Days[at])
	}
	title := longDate(last) + ": " + calls(&total)
	if first != last {
		title = longDate(first) + " to " + title
	}
	if grade == past.InOutage {
		title += "; in an outage"
	}
	return h.I(h.Class(grades[grade].class), h.Title(title), g.Group(more))
}

func calls(d *breaker.Day) string {
	var parts []string
	add := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, plural(n, one, many))
		}
	}
	add(d.Successes, "success", "successes")
	add(d.Failures, "failure", "failures")
	add(d.Ignored, "ignored", "ignored")
	add(d.Skips, "skip", "skips")
	add(d.Retried, "retried", "retried")
	return cmp.Or(strings.Join(parts, ", "), "no calls")
}

// calendar draws a few weeks as one sheet with its dates, and a longer period as a small sheet for each month.
func calendar(s *past.Summary, period past.Strip) g.Node {
	const longestSheet = 6 * 7
	graded := s.Calendar()
	if period.Len() <= longestSheet {
		return h.Figure(h.Class("calendar"),
			h.FigCaption(g.Text(shortDate(period.First)+" to "+shortDate(period.Last))),
			h.Div(h.Class("sheet"),
				g.Map([]string{"Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"}, func(day string) g.Node { return h.Span(g.Text(day)) }),
				sheet(s, graded, period.First, period.Last, true),
			),
		)
	}
	var months g.Group
	for first := period.First; first <= period.Last; {
		start := first.Start()
		next := breaker.DateOf(start.AddDate(0, 1, 1-start.Day()))
		months = append(months, h.Figure(
			h.FigCaption(g.Text(start.Format("Jan 2006"))),
			h.Div(h.Class("sheet"), sheet(s, graded, first, min(next-1, period.Last), false)),
		))
		first = next
	}
	return h.Div(h.Class("months"), months)
}

// sheet gives the marks for a grid of seven columns, which begins on a Monday.
func sheet(s *past.Summary, graded past.Calendar, first, last breaker.Date, numbered bool) (marks g.Group) {
	column := int(first.Start().Weekday()+7-time.Monday)%7 + 1
	for date := first; date <= last; date++ {
		marks = append(marks, mark(s, graded, date, date,
			g.If(date == first, h.Style("grid-column:"+strconv.Itoa(column))),
			g.If(numbered, g.Text(strconv.Itoa(date.Start().Day()))),
		))
	}
	return marks
}
