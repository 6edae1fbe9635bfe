package page

import (
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

// plot draws how long each day's successes took. Every position is a percentage, so the plot
// takes any width and its labels keep their size.
func plot(s *past.Summary, period past.Strip) g.Node {
	if s.Total.Successes == 0 {
		return h.Figure(h.Class("plot"), h.FigCaption(g.Text("Duration of a run")), h.P(h.Class("blank"), g.Text("No success in this period")))
	}
	step, steps := scale(s.Total.MaxDuration)
	top := step * time.Duration(steps)
	var axes, bars g.Group
	for i := range steps + 1 {
		y, label := percent(1-float64(i)/float64(steps)), "0"
		if i > 0 {
			label = report.Length(step * time.Duration(i))
		}
		axes = append(axes,
			g.El("line", g.Attr("x2", "100%"), g.Attr("y1", y), g.Attr("y2", y)),
			g.El("text", h.Class("y"), g.Attr("x", "-6"), g.Attr("y", y), g.Text(label)))
	}
	for _, date := range ticks(period) {
		x, label := percent((float64(date-period.First)+0.5)/float64(period.Len())), shortDate(date)
		if period.Len() > longPeriod {
			label = date.Start().Format("Jan 2006")
		}
		axes = append(axes, g.El("text", h.Class("x"), g.Attr("x", x), g.Attr("y", "100%"), g.Attr("dy", "16"), g.Text(label)))
	}
	for i := range s.Days {
		if d := &s.Days[i]; d.Successes > 0 && d.Date <= period.Last {
			bars = append(bars, bar(d, period, top))
		}
	}
	return h.Figure(h.Class("plot"),
		h.FigCaption(g.Text("Duration of a run"), h.Span(h.I(h.Class("mean")), g.Text("mean")), h.Span(h.I(h.Class("longest")), g.Text("longest"))),
		h.Div(h.SVG(h.Role("img"), h.Aria("label", "The mean and the longest duration on each day"), axes, bars)),
	)
}

// bar draws a day's mean in front of its longest run.
func bar(d *breaker.Day, period past.Strip, top time.Duration) g.Node {
	slot, fill := 1/float64(period.Len()), 0.76
	if period.Len() > 100 { // gaps would be thinner than a pixel
		fill = 1
	}
	rect := func(class string, length time.Duration) g.Node {
		height := max(float64(length)/float64(top), 0.01) // so that the shortest still shows
		return g.El("rect", h.Class(class), g.Attr("x", percent(slot*(float64(d.Date-period.First)+(1-fill)/2))),
			g.Attr("y", percent(1-height)), h.Width(percent(slot*fill)), h.Height(percent(height)))
	}
	mean := past.Mean(d)
	return g.El("g",
		g.El("title", g.Text(longDate(d.Date)+": mean "+exactly(mean)+", longest "+exactly(d.MaxDuration))),
		g.If(d.MaxDuration > mean, rect("longest", d.MaxDuration)), rect("mean", mean))
}

// scale chooses a round step for an axis, and how many of them reach the longest duration.
func scale(longest time.Duration) (step time.Duration, steps int) {
	const mostSteps = 4
	const ms, s, m, hr = time.Millisecond, time.Second, time.Minute, time.Hour
	for _, step = range []time.Duration{
		ms, 2 * ms, 5 * ms, 10 * ms, 20 * ms, 50 * ms, 100 * ms, 200 * ms, 500 * ms, s, 2 * s, 5 * s, 10 * s, 15 * s, 30 * s,
		m, 2 * m, 5 * m, 10 * m, 15 * m, 30 * m, hr, 2 * hr, 3 * hr, 6 * hr, 12 * hr, 24 * hr,
	} {
		if step*mostSteps >= longest {
			break
		}
	}
	for step < longest/mostSteps {
		step *= 2
	}
	return step, int((longest-1)/step) + 1
}

// ticks chooses as many dates as have room for a label on a phone: days, Mondays or the firsts of months.
func ticks(period past.Strip) (dates []breaker.Date) {
	days := period.Len()
	for date := period.First; date <= period.Last; date++ {
		var round bool
		switch t := date.Start(); {
		case days <= 15:
			round = int(period.Last-date)%((days+4)/5) == 0
		case days <= 70:
			round = t.Weekday() == time.Monday && int(date/7)%((days+34)/35) == 0
		default:
			round = t.Day() == 1 && (t.Year()*12+int(t.Month())-1)%((days+99)/100) == 0
		}
		if round {
			dates = append(dates, date)
		}
	}
	return dates
}

func percent(part float64) string { return strconv.FormatFloat(100*part, 'f', 2, 64) + "%" }
