package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

// plot draws how long each day's successes took. Every position is a share of the whole, so the
// plot takes any width and its labels keep their size.
func plot(s *past.Summary, period past.Period) g.Node {
	var days []*breaker.Day
	for i := range s.Days {
		if d := &s.Days[i]; d.Successes > 0 && period.Has(d.Date) {
			days = append(days, d)
		}
	}
	if len(days) == 0 {
		return h.Figure(h.Class("plot"), h.FigCaption(g.Text("Duration of a run")), h.P(h.Class("blank"), g.Text("No success in this period")))
	}
	step, steps := scale(longestUsual(days))
	top := step * time.Duration(steps)
	beyond := slices.DeleteFunc(slices.Clone(days), func(d *breaker.Day) bool { return d.MaxDuration <= top })
	return h.Figure(h.Class("plot"),
		h.FigCaption(g.Text("Duration of a run"), h.Span(h.I(h.Class("mean")), g.Text("mean")), h.Span(h.I(h.Class("longest")), g.Text("longest"))),
		h.Div(h.SVG(h.Role("img"), h.Aria("label", "The mean and the longest duration on each day"),
			axes(period, step, steps),
			h.SVG(g.Attr("viewBox", fmt.Sprint("0 0 ", period.Len(), " ", plotHeight)), g.Attr("preserveAspectRatio", "none"),
				bars("longest", days, period, top, func(d *breaker.Day) time.Duration { return d.MaxDuration }),
				bars("mean", days, period, top, past.Mean),
			),
			g.Map(beyond, func(d *breaker.Day) g.Node {
				return g.El("text", h.Class("beyond"), g.Attr("x", middle(period, d.Date)), g.Attr("y", "-3"), g.Text("▲"))
			}),
		)),
		offTheScale(beyond),
	)
}

// longestUsual gives the longest duration that would not flatten the rest.
func longestUsual(days []*breaker.Day) (longest time.Duration) {
	means, peaks := make([]time.Duration, len(days)), make([]time.Duration, len(days))
	for i, d := range days {
		means[i], peaks[i] = past.Mean(d), d.MaxDuration
	}
	slices.Sort(means)
	slices.Sort(peaks)
	limit := max(3*means[(len(days)-1)*3/4], peaks[(len(days)-1)/2]*3/2)
	for _, d := range slices.Concat(means, peaks) {
		if d <= limit {
			longest = max(longest, d)
		}
	}
	return longest
}

// offTheScale gives the figures of the longest few runs that the plot cuts off.
func offTheScale(days []*breaker.Day) g.Node {
	const few = 3
	var runs []string
	longestFirst := slices.SortedStableFunc(slices.Values(days), func(a, b *breaker.Day) int { return cmp.Compare(b.MaxDuration, a.MaxDuration) })
	for _, d := range longestFirst[:min(len(days), few)] {
		runs = append(runs, report.Length(d.MaxDuration)+" on "+dateWithYear(d.Date))
	}
	if len(days) > few {
		runs = append(runs, "and "+plural(len(days)-few, "more day", "more days"))
	}
	return g.If(len(days) > 0, h.Small(g.Text("▲ Off the scale: "+strings.Join(runs, ", "))))
}

func axes(period past.Period, step time.Duration, steps int) (nodes g.Group) {
	for i := range steps + 1 {
		y, label := percent(1-float64(i)/float64(steps)), "0"
		if i > 0 {
			label = report.Length(step * time.Duration(i))
		}
		nodes = append(nodes,
			g.El("line", g.Attr("x2", "100%"), g.Attr("y1", y), g.Attr("y2", y)),
			g.El("text", h.Class("y"), g.Attr("x", "-6"), g.Attr("y", y), g.Text(label)))
	}
	for _, date := range ticks(period) {
		label := shortDate(date)
		if period.Len() > longPeriod {
			label = date.Start().Format("Jan 2006")
		}
		nodes = append(nodes, g.El("text", h.Class("x"), g.Attr("x", middle(period, date)), g.Attr("y", "100%"), g.Attr("dy", "16"), g.Text(label)))
	}
	return nodes
}

func middle(period past.Period, date breaker.Date) string {
	return percent((float64(date-period.First) + 0.5) / float64(period.Len()))
}

// plotHeight is in the units of the bars, in which a day is 1 wide.
const plotHeight = 1000

// bars draws a bar for each day. Where the gaps between them would be thinner than a pixel, days in
// a row share one outline, since bars that merely touch show seams.
func bars(class string, days []*breaker.Day, period past.Period, top time.Duration, length func(*breaker.Day) time.Duration) g.Node {
	const shortest = plotHeight / 100 // so that every bar shows
	joined := period.Len() > 100
	var path []byte
	for i, d := range days {
		x, y := int(d.Date-period.First), plotHeight-max(int(plotHeight*float64(min(length(d), top))/float64(top)), shortest)
		if !joined {
			path = fmt.Appendf(path, "M%d.12 %dV%dh.76V%d", x, plotHeight, y, plotHeight)
			continue
		}
		if i == 0 || days[i-1].Date != d.Date-1 {
			path = fmt.Appendf(path, "M%d %d", x, plotHeight)
		}
		path = fmt.Appendf(path, "V%dh1", y)
		if i == len(days)-1 || days[i+1].Date != d.Date+1 {
			path = fmt.Appendf(path, "V%d", plotHeight)
		}
	}
	return g.El("path", h.Class(class), g.Attr("d", string(path)))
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
func ticks(period past.Period) (dates []breaker.Date) {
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
