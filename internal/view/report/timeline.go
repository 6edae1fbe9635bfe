package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/view/spill"
)

// Timeline takes the entries of circuits in any order, and writes them oldest first.
type Timeline struct {
	sorter spill.Sorter
	render func(owner, circuit string, e *breaker.Entry) ([]byte, error)
	write  func() error
}

// newTimeline is given the way to make a temporary file, for when there are very many entries.
func newTimeline(temporary func() (*os.File, error)) *Timeline {
	return &Timeline{sorter: spill.Sorter{Limit: 12 << 20, Create: temporary}}
}

// Add takes an entry.
func (t *Timeline) Add(owner, circuit string, e *breaker.Entry) error {
	line, err := t.render(owner, circuit, e)
	if err != nil {
		return err
	}
	return t.sorter.Add(e.Time.UnixNano(), line)
}

// Close writes the entries.
func (t *Timeline) Close() error { return t.write() }

// TimelineJSON writes an array.
func TimelineJSON(w io.Writer, temporary func() (*os.File, error)) *Timeline {
	t := newTimeline(temporary)
	t.render = func(owner, circuit string, e *breaker.Entry) ([]byte, error) {
		return marshal(entryOf(owner, circuit, e))
	}
	t.write = func() error {
		out := newArray(w)
		if err := t.sorter.Each(out.addLine); err != nil {
			return err
		}
		return out.Close()
	}
	return t
}

// The columns of a timeline's table.
const (
	timeColumn = iota
	circuitColumn
	userColumn
	outcomeColumn
	exitColumn
	tookColumn
	hostColumn
	noteColumn
)

var timelineHeader = []string{"TIME", "CIRCUIT", "USER", "OUTCOME", "EXIT", "TOOK", "HOST", "NOTE"}

// Timeline writes a table, or nothing if there are no entries. For one circuit it leaves the
// name out. For many it leaves the host out if that is the same throughout.
func (v View) Timeline(oneCircuit bool, temporary func() (*os.File, error)) *Timeline {
	var layout table
	var firstHost string
	oneHost, hasOwners := true, false

	t := newTimeline(temporary)
	t.render = func(owner, circuit string, e *breaker.Entry) ([]byte, error) {
		texts := []string{human.Clock(e.Time), human.Safe(circuit), human.Safe(owner), human.Safe(string(e.Outcome)), "", "", human.Safe(e.Host), human.Safe(note(e))}
		if e.Ran() {
			texts[exitColumn], texts[tookColumn] = strconv.Itoa(e.ExitCode), human.Length(e.Duration)
		}
		firstHost = cmp.Or(firstHost, e.Host)
		oneHost, hasOwners = oneHost && e.Host == firstHost, owner != ""
		layout.measure(cells(texts...))
		return []byte(strings.Join(texts, "\x00")), nil
	}
	t.write = func() error {
		if layout.widths == nil {
			return nil
		}
		const widestName = 26 // enough for most names from cb -c; a longer one pushes only its own row to the right
		layout.measure(cells(timelineHeader...))
		layout.widths[circuitColumn] = min(layout.widths[circuitColumn], widestName)
		rows := timelineRows{View: v, out: bufio.NewWriter(v.W)}
		rows.dropped = map[int]bool{circuitColumn: oneCircuit, userColumn: !hasOwners, hostColumn: oneHost && !oneCircuit}
		rows.widths = dropColumns(layout.widths, rows.dropped)
		exit := len(dropColumns(timelineHeader[:exitColumn], rows.dropped))
		rows.right = map[int]bool{exit: true, exit + 1: true}

		rows.writeEntry(cells(timelineHeader...))
		err := t.sorter.Each(func(line []byte) {
			row := cells(strings.Split(string(line), "\x00")...)
			outcome := &row[outcomeColumn]
			outcome.text = v.paint(colours[markOf(breaker.Outcome(outcome.text))], outcome.text)
			rows.writeEntry(row)
		})
		return cmp.Or(err, rows.out.Flush())
	}
	return t
}

type timelineRows struct {
	View
	table
	out     *bufio.Writer
	dropped map[int]bool // the columns that are left out
}

// writeEntry puts a note that the terminal has no room for under its row.
func (t *timelineRows) writeEntry(row []cell) {
	note := row[noteColumn]
	row = dropColumns(row, t.dropped)
	rest, end := row[:len(row)-1], note.width
	for i, c := range rest {
		end += max(c.width, t.widths[i]) + gap
	}
	if t.Width == 0 || note.width == 0 || end <= t.Width {
		t.writeRow(t.out, row)
		return
	}
	t.writeRow(t.out, rest)
	indent := t.widths[timeColumn] + 2*gap
	for _, part := range t.wrap(note.text, indent) {
		t.out.WriteString(strings.Repeat(" ", indent) + part + "\n")
	}
}

func dropColumns[T any](row []T, dropped map[int]bool) (kept []T) {
	for column, value := range row {
		if !dropped[column] {
			kept = append(kept, value)
		}
	}
	return kept
}

// NoEntries says what an empty timeline was asked for. A since of 0 is no limit.
func NoEntries(onlyFailures bool, since time.Duration) string {
	text := "no history"
	if onlyFailures {
		text = "no failures"
	}
	if since > 0 {
		text += " in the last " + human.Length(since)
	}
	return text
}

func note(e *breaker.Entry) string {
	var parts []string
	if e.Reason != "" {
		parts = append(parts, reasonAndCause(*e))
	}
	if e.Count > 1 {
		parts = append(parts, fmt.Sprintf("%d calls over %s", e.Count, human.Length(e.Time.Sub(e.Since))))
	}
	if e.Attempts > 1 {
		parts = append(parts, human.Plural(e.Attempts, "attempt"))
	}
	if e.Late {
		parts = append(parts, "late")
	}
	if e.Step != "" {
		parts = append(parts, e.Step)
	}
	switch {
	case e.Observed && e.Change == breaker.Opened:
		parts = append(parts, failing)
	case e.Observed && e.Change == breaker.TrialFailed:
		parts = append(parts, "still "+failing)
	case e.Change != breaker.Unchanged:
		parts = append(parts, string(e.Change))
	}
	return strings.Join(parts, ", ")
}

func reasonAndCause(e breaker.Entry) string {
	if e.Cause == "" {
		return e.Reason
	}
	return e.Reason + " (" + e.Cause + ")"
}
