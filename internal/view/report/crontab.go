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

	"cb/internal/cron/crontab"
	"cb/internal/cron/jobs"
	"cb/internal/human"
)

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

// CrontabJSON writes an array of the jobs, and of the other lines that have a problem.
func CrontabJSON(w io.Writer, crontabs []*jobs.Crontab, now time.Time) error {
	out := newArray(w)
	for _, tab := range crontabs {
		for line, job := range tab.Listed() {
			row := crontabLineJSON{File: tab.Name, Line: line.Number, Problems: []crontabProblemJSON{}}
			if job != nil {
				row.Schedule, row.User, row.Command = OrNull(job.Times), OrNull(job.Owner), OrNull(job.Command)
				row.Circuit, row.Next = OrNull(cmp.Or(job.Circuits...)), OrNull(human.Stamp(job.Next(now)))
			}
			for _, p := range line.Problems {
				row.Problems = append(row.Problems, crontabProblemJSON{string(p.Kind), problemSentence(p)})
			}
			if err := out.add(row); err != nil {
				return err
			}
		}
	}
	return out.Close()
}

func problemSentence(p crontab.Problem) string {
	if p.Remedy == "" {
		return p.Message
	}
	return p.Message + "; " + p.Remedy
}

// Crontab writes a row for each line, and its problems under it, in 80 columns. Only a long
// name runs past them, so that it can be copied.
func (v View) Crontab(crontabs []*jobs.Crontab, now time.Time) error {
	const width, margin, maxCircuit = 80, "      ", 32
	v.Width = width
	heading := cells("LINE", "NEXT", "CIRCUIT", "COMMAND")
	t := table{right: map[int]bool{0: true}, breaks: true}
	t.measure(heading)
	for _, tab := range crontabs {
		for line, job := range tab.Listed() {
			t.add(crontabRow(line, job, now))
		}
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
	written := 0
	for _, tab := range crontabs {
		first := written
		for l, job := range tab.Listed() {
			if written == first {
				if len(crontabs) > 1 {
					fmt.Fprintf(out, "%s%s:\n", strings.Repeat("\n", min(written, 1)), human.Safe(tab.Name))
				}
				t.writeRow(out, heading)
			}
			t.writeRow(out, append(t.rows[written], plain(clipEnd(untab(cmp.Or(l.Command, l.Text)), room))))
			written++
			if job != nil && job.HasCircuit && job.WhyNotWatched() != "" {
				note(faint, "not watched", job.WhyNotWatched())
			}
			for _, p := range l.Problems {
				note(red, string(p.Kind), problemSentence(p))
				const room = width - len(margin) - gap
				shown, marks := excerpt(l.Text, p.Start, p.End, room)
				fmt.Fprintf(out, "%s  %s\n%s  %s\n", margin, shown, margin, v.paint(red, marks))
				if p.Mended != "" {
					fmt.Fprintf(out, "%s%s\n%s  %s\n", margin, v.paint(green, "mended:"), margin, mendedPart(l.Text, p.Mended, room))
				}
			}
		}
	}
	return out.Flush()
}

// crontabRow takes a nil job for a line that is none.
func crontabRow(line *crontab.Line, job *jobs.Job, now time.Time) []cell {
	next, circuit := "-", "-"
	if job != nil {
		if at := job.Next(now); !at.IsZero() {
			next = at.Format("2006-01-02 15:04")
		} else if job.AtBoot() {
			next = "at boot"
		}
		if job.HasCircuit {
			circuit = cmp.Or(cmp.Or(job.Circuits...), "?")
		}
	}
	return cells(strconv.Itoa(line.Number), next, circuit)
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
