package page

import (
	"io"
	"strconv"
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
	past.Lasting:   {"lasting", "outage: going on"},
	past.Missed:    {"missed", "outage: due and not called"},
	past.Failing:   {"failing", "outage: failed"},
}

func legend() g.Node {
	order := []past.Grade{past.Succeeded, past.Failed, past.Failing, past.Missed, past.Lasting, past.NoResult, past.NoCalls}
	return h.Ul(h.Class("legend"), h.Aria("label", "What a day's mark means"), g.Map(order, func(grade past.Grade) g.Node {
		return h.Li(h.I(h.Class(grades[grade].class)), g.Text(grades[grade].meaning))
	}))
}

// stripOfDays draws a period in one line. The circuit's calendar has the same, with dates.
func stripOfDays(s *past.Summary, strip past.Strip) g.Node {
	graded := s.Calendar()
	marks := make(g.Group, strip.Steps())
	for step := range marks {
		marks[step] = h.I(h.Class(grades[graded.Worst(strip.Days(step))].class))
	}
	return h.Div(h.Class("strip"), marks)
}

// calendar draws a few weeks as one sheet, and a longer period as a sheet for each month.
func calendar(s *past.Summary, days past.Period) g.Node {
	const longestSheet = 6 * 7
	graded := s.Calendar()
	if days.Len() <= longestSheet {
		return h.Figure(h.Class("calendar"), h.FigCaption(g.Text(shortDate(days.First)+" to "+shortDate(days.Last))), sheet(graded, days))
	}
	var months g.Group
	for first := days.First; first <= days.Last; {
		start := first.Start()
		next := breaker.DateOf(start.AddDate(0, 1, 1-start.Day()))
		months = append(months, h.Figure(
			h.FigCaption(g.Text(start.Format("Jan 2006"))), sheet(graded, past.Period{First: first, Last: min(next-1, days.Last)}),
		))
		first = next
	}
	return h.Div(h.Class("months"), months)
}

var weekdays = g.Map([]string{"Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"}, func(day string) g.Node { return h.Span(g.Text(day)) })

// sheet draws days in a grid of seven columns. Like the diary's rows, its marks are written as they are.
func sheet(graded past.Calendar, days past.Period) g.Node {
	return h.Div(h.Class("sheet"), weekdays, g.NodeFunc(func(w io.Writer) error {
		place := ` style="grid-column:` + strconv.Itoa(int(days.First.Start().Weekday()+7-time.Monday)%7+1) + `"`
		for date := days.First; date <= days.Last; date, place = date+1, "" {
			class := grades[graded.Worst(past.Period{First: date, Last: date})].class
			if _, err := io.WriteString(w, `<i class="`+class+`"`+place+`>`+strconv.Itoa(date.Start().Day())+`</i>`); err != nil {
				return err
			}
		}
		return nil
	}))
}
