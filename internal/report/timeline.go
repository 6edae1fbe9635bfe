package report

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"cb/internal/breaker"
	"cb/internal/spill"
)

// Timeline takes the entries of circuits in any order, and writes them oldest first.
type Timeline struct {
	sorter spill.Sorter
	render func(circuit string, e *breaker.Entry) ([]byte, error)
	write  func() error
}

// newTimeline is given the way to make a temporary file, for when there are very many entries.
func newTimeline(temporary func() (*os.File, error)) *Timeline {
	return &Timeline{sorter: spill.Sorter{Limit: 12 << 20, Create: temporary}}
}

// Add takes an entry.
func (t *Timeline) Add(circuit string, e *breaker.Entry) error {
	line, err := t.render(circuit, e)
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
	t.render = func(circuit string, e *breaker.Entry) ([]byte, error) { return marshal(entryOf(circuit, e)) }
	t.write = func() error {
		out := newArray(w)
		if err := t.sorter.Each(out.addLine); err != nil {
			return err
		}
		return out.Close()
	}
	return t
}

// Timeline writes a table. For one circuit it leaves the name out. For many it leaves the
// host out if that is the same throughout, so that most lines fit 80 columns.
func (v View) Timeline(oneCircuit bool, temporary func() (*os.File, error)) *Timeline {
	const circuitColumn, outcomeColumn, hostColumn = 1, 2, 5
	header := []string{"TIME", "CIRCUIT", "OUTCOME", "EXIT", "TOOK", "HOST", "NOTE"}
	var layout table
	var firstHost string
	oneHost := true

	t := newTimeline(temporary)
	layout.measure(cells(header...))
	t.render = func(circuit string, e *breaker.Entry) ([]byte, error) {
		texts := []string{Clock(e.Time), safe(circuit), safe(string(e.Outcome)), "", "", safe(e.Host), safe(note(e))}
		if e.Ran() {
			texts[3], texts[4] = strconv.Itoa(e.ExitCode), length(e.Duration)
		}
		if firstHost == "" {
			firstHost = e.Host
		}
		oneHost = oneHost && e.Host == firstHost
		layout.measure(cells(texts...))
		return []byte(strings.Join(texts, "\x00")), nil
	}
	t.write = func() error {
		dropped := len(header)
		if oneCircuit {
			dropped = circuitColumn
		} else if oneHost {
			dropped = hostColumn
		}
		shown := table{widths: dropColumn(layout.widths, dropped), right: map[int]bool{3: true, 4: true}}
		if dropped == circuitColumn {
			shown.right = map[int]bool{2: true, 3: true}
		}
		out := bufio.NewWriter(v.W)
		shown.writeRow(out, dropColumn(cells(header...), dropped))
		err := t.sorter.Each(func(line []byte) {
			row := cells(strings.Split(string(line), "\x00")...)
			outcome := &row[outcomeColumn]
			outcome.text = v.paint(colours[markOf(breaker.Outcome(outcome.text))], outcome.text)
			shown.writeRow(out, dropColumn(row, dropped))
		})
		if err != nil {
			return err
		}
		return out.Flush()
	}
	return t
}

func dropColumn[T any](row []T, column int) []T {
	return slices.Delete(row, column, min(column+1, len(row)))
}

func note(e *breaker.Entry) string {
	var parts []string
	if e.Reason != "" {
		parts = append(parts, reasonAndCause(*e))
	}
	if e.Count > 1 {
		parts = append(parts, fmt.Sprintf("%d calls over %s", e.Count, length(e.Time.Sub(e.Since))))
	}
	if e.Attempts > 1 {
		parts = append(parts, Plural(e.Attempts, "attempt"))
	}
	if e.Late {
		parts = append(parts, "late")
	}
	if e.Change != breaker.Unchanged {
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
