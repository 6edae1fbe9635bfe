package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cb/internal/human"
)

// CrontabLine is a job of a crontab, or another line that has a problem.
type CrontabLine struct {
	File     string
	Number   int
	Text     string
	Problems []CrontabProblem

	// These are a job's.
	Schedule, User, Command string
	Circuit                 string
	HasCircuit              bool // even if its name is not known
	Next                    time.Time
	Unwatched               string // why the watchdog leaves it out
}

// CrontabProblem is a mistake in the bytes of a line from Start up to End.
type CrontabProblem struct {
	Kind, Message, Remedy string
	Start, End            int
	Mended                string // the whole line
}

type crontabLineJSON struct {
	File     string               `json:"file"`
	Line     int                  `json:"line"`
	Schedule *string              `json:"schedule"`
	User     *string              `json:"user"`
	Command  *string              `json:"command"`
	Circuit  *string              `json:"circuit"`
	Next     *string              `json:"next"`
	Problems []crontabProblemJSON `json:"problems"`
}

type crontabProblemJSON struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// CrontabJSON writes the lines as an array.
func CrontabJSON(w io.Writer, lines []CrontabLine) error {
	return writeArray(w, lines, func(l *CrontabLine) any {
		problems := []crontabProblemJSON{}
		for _, p := range l.Problems {
			problems = append(problems, crontabProblemJSON{p.Kind, p.sentence()})
		}
		return crontabLineJSON{l.File, l.Number, OrNull(l.Schedule), OrNull(l.User), OrNull(l.Command), OrNull(l.Circuit), OrNull(human.Stamp(l.Next)), problems}
	})
}

func (p CrontabProblem) sentence() string {
	if p.Remedy == "" {
		return p.Message
	}
	return p.Message + "; " + p.Remedy
}

// Crontab writes a row for each line, and its problems under it, in 80 columns. Only a long
// name runs past them, so that it can be copied.
func (v View) Crontab(lines []CrontabLine, withFiles bool) error {
	const width, margin, maxCircuit = 80, "      ", 32
	v.Width = width
	heading := cells("LINE", "NEXT", "CIRCUIT", "COMMAND")
	t := table{right: map[int]bool{0: true}, breaks: true}
	t.measure(heading)
	for i := range lines {
		t.add(lines[i].row())
	}
	t.widths[2] = min(t.widths[2], maxCircuit)
	room := width - t.widths[0] - t.widths[1] - t.widths[2] - 3*gap
	out := bufio.NewWriter(v.W)
	note := func(colour, label, text string) {
		for i, line := range v.wrap(human.Safe(label+": "+text), len(margin)) {
			if i == 0 {
				line = v.paint(colour, label+":") + line[len(label)+1:]
			}
			out.WriteString(margin + line + "\n")
		}
	}
	for i, l := range lines {
		if i == 0 || l.File != lines[i-1].File {
			if withFiles {
				fmt.Fprintf(out, "%s%s:\n", strings.Repeat("\n", min(i, 1)), human.Safe(l.File))
			}
			t.writeRow(out, heading)
		}
		t.writeRow(out, append(t.rows[i], plain(clipEnd(untab(cmp.Or(l.Command, l.Text)), room))))
		if l.HasCircuit && l.Unwatched != "" {
			note(faint, "not watched", l.Unwatched)
		}
		for _, p := range l.Problems {
			note(red, p.Kind, p.sentence())
			const room = width - len(margin) - gap
			shown, marks := excerpt(l.Text, p.Start, p.End, room)
			fmt.Fprintf(out, "%s  %s\n%s  %s\n", margin, shown, margin, v.paint(red, marks))
			if p.Mended != "" {
				fmt.Fprintf(out, "%s%s\n%s  %s\n", margin, v.paint(green, "mended:"), margin, mendedPart(l.Text, p.Mended, room))
			}
		}
	}
	return out.Flush()
}

func (l *CrontabLine) row() []cell {
	next, circuit := "-", "-"
	if !l.Next.IsZero() {
		next = l.Next.Format("2006-01-02 15:04")
	} else if l.Schedule == "@reboot" {
		next = "at boot"
	}
	if l.HasCircuit {
		circuit = cmp.Or(l.Circuit, "?")
	}
	return cells(strconv.Itoa(l.Number), next, circuit)
}

func untab(text string) string { return strings.ReplaceAll(text, "\t", " ") }

// excerpt gives as much of a line around a place as fits, and marks to put under it.
func excerpt(line string, start, end, room int) (shown, marks string) {
	line = untab(line)
	after := min(plain(clipEnd(line[start:], room)).width, room/2)
	before := clipStart(line[:start], room-max(after, 1))
	indent := plain(before).width
	rest := clipEnd(line[start:], room-indent)
	marked := min(plain(clipEnd(line[start:end], room)).width, plain(rest).width)
	return before + rest, strings.Repeat(" ", indent) + strings.Repeat("^", max(marked, 1))
}

// mendedPart gives as much of a mended line as fits, from where it begins to differ.
func mendedPart(line, mended string, room int) string {
	same := 0
	for at := range mended {
		if !strings.HasPrefix(line, mended[:at]) {
			break
		}
		same = at
	}
	mended = untab(mended)
	const leastBefore = 12
	before := clipStart(mended[:same], max(room-plain(mended[same:]).width, leastBefore))
	return before + clipEnd(mended[same:], room-plain(before).width)
}

const ellipsis = "..."

// clipEnd makes text safe, and cuts off the end that does not fit in so many columns.
func clipEnd(text string, room int) string {
	fits, used := 0, 0
	for at := 0; at < len(text); {
		_, size := utf8.DecodeRuneInString(text[at:])
		if used += plain(text[at : at+size]).width; used > room {
			return human.Safe(text[:fits]) + ellipsis
		}
		if at += size; used <= room-len(ellipsis) {
			fits = at
		}
	}
	return human.Safe(text)
}

// clipStart is clipEnd, for the start.
func clipStart(text string, room int) string {
	fits, used := len(text), 0
	for at := len(text); at > 0; {
		_, size := utf8.DecodeLastRuneInString(text[:at])
		if used += plain(text[at-size : at]).width; used > room {
			return ellipsis + human.Safe(text[fits:])
		}
		if at -= size; used <= room-len(ellipsis) {
			fits = at
		}
	}
	return human.Safe(text)
}
