package page

import (
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/report"
)

// value is a figure as it is shown, and, if that is rounded, as it is told when it is pointed at.
type value struct{ text, exact string }

const unknown = "–"

func (v value) node() g.Node {
	return g.Group{g.If(v.exact != "", h.Title(v.exact)), h.Span(g.If(v.text == "0" || v.text == unknown, h.Class("quiet")), g.Text(v.text))}
}

func number(n int) value { return value{text: count(n)} }

func duration(d time.Duration, known bool) value {
	if !known {
		return value{text: unknown}
	}
	return value{report.Length(d), exactly(d)}
}

func size(u breaker.Usage) value {
	if !u.Known() {
		return value{text: unknown}
	}
	number, prefix := report.Size(u.MaxRSS)
	return value{number + " " + prefix + "iB", count(u.MaxRSS) + " bytes"}
}

// exactly writes a time to the millisecond, as the JSON has it.
func exactly(d time.Duration) string { return d.Truncate(time.Millisecond).String() }

// count groups a number's digits in threes.
func count(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return count(n) + " " + many
}

// share rounds down, so that it says 100% only of all.
func share(part, whole int) string {
	if whole == 0 {
		return unknown
	}
	return strconv.FormatFloat(float64(part*1000/whole)/10, 'f', -1, 64) + "%"
}

// longPeriod is the number of days beyond which a date needs its year.
const longPeriod = 300

func dateWithYear(d breaker.Date) string { return d.Start().Format("2 Jan 2006") }

func shortDate(d breaker.Date) string { return d.Start().Format("2 Jan") }

func longDate(d breaker.Date) string { return d.Start().Format("Mon 2 Jan 2006") }
