package report

import (
	"bufio"
	"math"
	"strconv"

	"cb/internal/breaker"
	"cb/internal/human"
)

// Printer takes circuits one at a time, so that a large store need not be in memory. Some
// of the output may wait for Close.
type Printer interface {
	Add(*breaker.Snapshot) error
	Close() error
}

// Table writes a line for each circuit, in 80 columns or all that a terminal has. A name that does not fit
// gets a line of its own, since a name that is cut short cannot be typed.
func (v View) Table() Printer { return &statusTable{View: v} }

type statusTable struct {
	View
	lines []statusLine
}

type statusLine struct {
	name, owner, lastRun, nextTry, recent, state string
	failures, skips                              int
}

func (t *statusTable) Add(c *breaker.Snapshot) error {
	s := c.Status(c.Now)
	t.lines = append(t.lines, statusLine{c.Name, c.Owner, briefLastRun(c), briefNextTry(c, s), marks(c.Recent), State(&c.Circuit, c.Now), c.Failures, s.Skipped})
	return nil
}

func (t *statusTable) cells(l *statusLine) []cell {
	row := []cell{plain(l.name), t.state(l.state), plain(strconv.Itoa(l.failures)), plain(l.lastRun), plain(l.nextTry), plain(strconv.Itoa(l.skips))}
	return owned(row, l.owner, l.owner)
}

func (t *statusTable) Close() error {
	if len(t.lines) == 0 {
		return nil
	}
	const shortStrip, longStrip = 10, 20
	screen := max(t.Width, 80)
	if t.Width == 0 && t.lines[0].owner != "" {
		screen = math.MaxInt32 // with the user's column few names would fit, and grep needs whole rows
	}
	layout := table{right: numbers(t.lines[0].owner, 2, 5), breaks: true}
	header := owned(cells("NAME", "STATE", "FAILS", "LAST RUN", "NEXT TRY", "SKIPS"), t.lines[0].owner, "USER")
	layout.measure(header)
	for i := range t.lines {
		layout.measure(t.cells(&t.lines[i]))
	}
	room := screen - gap
	for _, width := range layout.widths[1:] {
		room -= width + gap
	}
	layout.widths[0] = max(min(layout.widths[0], room-shortStrip), len("NAME"))
	strip := max(min(room-layout.widths[0], longStrip), 0)
	layout.widths = append(layout.widths, strip)

	out := bufio.NewWriter(t.W)
	layout.writeRow(out, append(header, plain("RECENT")))
	for i := range t.lines {
		layout.writeRow(out, append(t.cells(&t.lines[i]), t.strip(t.lines[i].recent, strip)))
	}
	return out.Flush()
}

// briefLastRun tells of the runs in flight, if there are any, and otherwise of the last that ended.
func briefLastRun(c *breaker.Snapshot) string {
	going, lost := c.Count(breaker.Running, breaker.Orphaned), c.Count(breaker.Lost)
	switch {
	case going > 0 && lost > 0:
		return "running, lost"
	case going > 1:
		return strconv.Itoa(going) + " running"
	case going == 1:
		return string(c.Runs[0].State) + " " + human.Span(c.Now.Sub(c.Runs[0].Started))
	case lost > 0:
		return "lost " + human.Relative(c.Runs[lost-1].LastHeartbeat, c.Now)
	case c.LastAttempt.IsZero():
		return "never"
	}
	return human.Relative(c.LastAttempt, c.Now)
}

func briefNextTry(c *breaker.Snapshot, s breaker.Status) string {
	skipsNothing := s.State == breaker.Closed || c.Observed && s.State != breaker.Held
	switch due := c.DueAt(); {
	case c.Mute.Active(c.Now) && s.State != breaker.Held:
		return "muted " + human.Span(c.Mute.End().Sub(c.Now))
	case c.Overdue():
		return "overdue"
	case skipsNothing && due.IsZero():
		return "-"
	case skipsNothing && due.After(c.Now):
		return "due " + human.Relative(due, c.Now)
	case skipsNothing:
		return "due now"
	case !s.RetryAt.IsZero():
		return human.Relative(s.RetryAt, c.Now)
	case s.State == breaker.Held:
		return "on resume"
	case s.SkipsLeft > 0:
		return human.Plural(s.SkipsLeft, "skip")
	case c.Trying():
		return "trying"
	}
	return "now"
}
