package report

import (
	"io"
	"strings"

	"cb/internal/breaker"
	"cb/internal/human"
)

// View writes for people.
type View struct {
	W      io.Writer
	Colour bool
	Width  int // of the terminal; 0 for a file or a pipe, where an entry stays on one line for grep
}

// wrap breaks text into lines that fit the terminal after so many columns.
func (v View) wrap(text string, indent int) []string {
	const narrowest = 20
	if v.Width-indent < narrowest {
		return []string{text}
	}
	return human.Wrap(text, v.Width-indent)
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

var stateColours = map[string]string{
	string(breaker.Closed): green, string(breaker.Open): red, string(breaker.HalfOpen): yellow, string(breaker.Held): cyan, failing: red,
}

func (v View) state(word string) cell { return cell{v.paint(stateColours[word], word), len(word)} }

// Legend explains the strip of recent outcomes.
const Legend = ". success  x failure  ? ignored  - skips  h held  m muted  r reset  + resumed"

// marks gives a character for each outcome.
func marks(outcomes []breaker.Outcome) string {
	text := make([]byte, len(outcomes))
	for i, outcome := range outcomes {
		text[i] = markOf(outcome)
	}
	return string(text)
}

// strip draws the last marks, newest on the right. It reads without colour.
func (v View) strip(marks string, width int) cell {
	marks = marks[max(len(marks)-width, 0):]
	if !v.Colour {
		return cell{marks, len(marks)}
	}
	var text strings.Builder
	for i := range len(marks) {
		text.WriteString(v.paint(colours[marks[i]], marks[i:i+1]))
	}
	return cell{text.String(), len(marks)}
}

var colours = [128]string{'.': green, 'x': red, '-': yellow, 'h': cyan, 'm': cyan, 'r': cyan, '+': cyan, '?': faint}

func markOf(o breaker.Outcome) byte {
	switch o {
	case breaker.Success:
		return '.'
	case breaker.Failure:
		return 'x'
	case breaker.Skipped:
		return '-'
	case breaker.WasHeld:
		return 'h'
	case breaker.WasMuted:
		return 'm'
	case breaker.WasReset:
		return 'r'
	case breaker.WasResumed:
		return '+'
	default:
		return '?'
	}
}
