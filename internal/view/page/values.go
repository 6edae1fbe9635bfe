package page

import (
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"cb/internal/breaker"
	"cb/internal/view/report"
)

const unknown = "–"

// value shows a figure, and a nought or a dash faintly.
func value(text string) g.Node {
	return h.Span(g.If(text == "0" || text == unknown, h.Class("quiet")), g.Text(text))
}

func duration(d time.Duration, known bool) string {
	if !known {
		return unknown
	}
	return report.Length(d)
}

func size(u breaker.Usage) string {
	if !u.Known() {
		return unknown
	}
	number, prefix := report.Size(u.MaxRSS)
	return number + " " + prefix + "iB"
}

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

func moment(t time.Time) string { return t.UTC().Format("Mon 2 Jan 2006, 15:04") }
