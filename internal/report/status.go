package report

import (
	"io"
	"strconv"
	"time"

	"cb/internal/breaker"
)

// View writes circuits for people.
type View struct {
	W      io.Writer
	Now    time.Time
	Colour bool
}

// Table writes a line for each circuit, in 80 columns. A name that does not fit
// gets a line of its own, since a name that is cut short cannot be typed.
func (v View) Table(circuits []breaker.Circuit) error {
	const screen, shortStrip, longStrip = 80, 10, 20
	t := table{right: map[int]bool{2: true, 5: true}, wrap: true}
	t.add(cells("NAME", "STATE", "FAILS", "LAST RUN", "NEXT TRY", "SKIPS"))
	for i := range circuits {
		c := &circuits[i]
		s, lastRun := c.Status(v.Now), "never"
		if !c.LastAttempt.IsZero() {
			lastRun = relative(c.LastAttempt, v.Now)
		}
		t.add([]cell{
			plain(c.Name), v.state(s.State), plain(strconv.Itoa(c.Failures)),
			plain(lastRun), plain(v.briefNextTry(c, s)), plain(strconv.Itoa(s.Skipped)),
		})
	}

	room := screen - gap
	for _, width := range t.widths[1:] {
		room -= width + gap
	}
	t.widths[0] = max(min(t.widths[0], room-shortStrip), len("NAME"))
	strip := max(min(room-t.widths[0], longStrip), 0)
	t.widths, t.rows[0] = append(t.widths, strip), append(t.rows[0], plain("RECENT"))
	for i := range circuits {
		t.rows[i+1] = append(t.rows[i+1], v.strip(circuits[i].Recent, strip))
	}
	return t.write(v.W)
}

func (v View) briefNextTry(c *breaker.Circuit, s breaker.Status) string {
	switch {
	case s.State == breaker.Closed:
		return "-"
	case !s.RetryAt.IsZero():
		return relative(s.RetryAt, v.Now)
	case s.State == breaker.Held:
		return "on reset"
	case s.SkipsLeft > 0:
		return plural(s.SkipsLeft, "skip")
	case c.Refusal(v.Now) == breaker.SkipTrial:
		return "trying"
	}
	return "now"
}

// The colours, as a terminal's codes.
const (
	green  = "32"
	red    = "31"
	yellow = "33"
	cyan   = "36"
	faint  = "2"
)

func (v View) paint(colour, text string) string {
	if !v.Colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

func (v View) state(s breaker.State) cell {
	colour := map[breaker.State]string{breaker.Closed: green, breaker.Open: red, breaker.HalfOpen: yellow, breaker.Held: cyan}[s]
	return cell{v.paint(colour, string(s)), len(s)}
}

// Legend explains the strip of recent outcomes.
const Legend = ". success   x failure   ? ignored   - skips   h held   r reset"

// strip draws the last outcomes, newest on the right. It reads without colour.
func (v View) strip(recent []breaker.Outcome, width int) cell {
	recent = recent[max(len(recent)-width, 0):]
	var text []byte
	for _, outcome := range recent {
		mark, colour := markOf(outcome)
		text = append(text, v.paint(colour, mark)...)
	}
	return cell{string(text), len(recent)}
}

func markOf(o breaker.Outcome) (mark, colour string) {
	switch o {
	case breaker.Success:
		return ".", green
	case breaker.Failure:
		return "x", red
	case breaker.Skipped:
		return "-", yellow
	case breaker.WasHeld:
		return "h", cyan
	case breaker.WasReset:
		return "r", cyan
	default:
		return "?", faint
	}
}
