package report

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/view/past"
)

// DayLegend explains the strip of days.
const DayLegend = ". success  x failure  # outage  - only skipped or ignored"

const summaryWidth = 80

// Summaries writes a row for each circuit, the worst first, in 80 columns. The outages follow
// if there is only one circuit, and then the notes.
func (v View) Summaries() SummaryPrinter {
	v.Width = summaryWidth
	return &summaryTable{View: v}
}

type summaryTable struct {
	View
	rows []summaryRow
	last *past.Summary
}

// summaryRow is as little of a summary as the table needs, since there may be many.
type summaryRow struct {
	rank      past.Rank
	cells     []cell
	calendar  past.Calendar
	problem   bool
	attention string
	notes     []string
}

func (t *summaryTable) Add(s *past.Summary) error {
	total := &s.Total
	outages, mean, memory := "0", "-", "-"
	if len(s.Outages) > 0 {
		outages = fmt.Sprintf("%d (%s)", len(s.Outages), human.Span(s.OutageTime))
	}
	if total.Successes > 0 {
		mean = briefLength(past.Mean(total))
	}
	if total.Usage.Known() {
		number, prefix := Size(total.Usage.MaxRSS)
		memory = number + prefix
	}
	row := summaryRow{
		rank: s.Rank(), calendar: s.Calendar(), problem: s.Problem != breaker.NoProblem, attention: Attention(s),
		cells: cells(s.Circuit.Name, strconv.Itoa(past.Runs(total)), strconv.Itoa(total.Failures), strconv.Itoa(total.Skips), outages, mean, memory),
	}
	for _, n := range s.Notes {
		row.notes = append(row.notes, s.Circuit.Name+": "+Note(n))
	}
	t.rows, t.last = append(t.rows, row), s
	return nil
}

// briefLength is span for a time that may well be under a few seconds.
func briefLength(d time.Duration) string {
	if d < 10*time.Second {
		return human.Length(d)
	}
	return human.Span(d)
}

func (t *summaryTable) Close() error {
	if len(t.rows) == 0 {
		return nil
	}
	slices.SortFunc(t.rows, func(a, b summaryRow) int { return past.WorstFirst(a.rank, b.rank) })
	out := bufio.NewWriter(t.W)
	t.writeRows(out)
	if len(t.rows) == 1 {
		writeOutages(out, t.last)
	}
	heading := "\nNotes:\n"
	for _, row := range t.rows {
		for _, note := range row.notes {
			out.WriteString(heading)
			heading = ""
			t.writeFolded(out, "  ", note, "")
		}
	}
	return out.Flush()
}

func (t *summaryTable) writeRows(out *bufio.Writer) {
	header := cells("NAME", "RUNS", "FAILS", "SKIPS", "OUTAGES", "MEAN", "MEM")
	layout := table{right: map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true, 6: true}, breaks: true}
	layout.measure(header)
	today := breaker.DateOf(t.last.Circuit.Now)
	first := today
	for _, row := range t.rows {
		layout.measure(row.cells)
		first = min(first, row.calendar.First)
	}

	// Names and the strip share what the figures leave. A name that does not fit gets a line of its own.
	const shortStrip, shortName = 8, 16
	room := summaryWidth - gap
	for _, width := range layout.widths[1:] {
		room -= width + gap
	}
	strip := past.NewStrip(first, today, max(room-min(layout.widths[0], shortName), shortStrip))
	layout.widths[0] = max(min(layout.widths[0], room-max(strip.Len(), len("DAYS"))), len("NAME"))
	layout.widths = append(layout.widths, strip.Len())

	layout.writeRow(out, append(header, plain("DAYS")))
	for _, row := range t.rows {
		layout.writeRow(out, append(row.cells, t.dayStrip(row.calendar, strip)))
		if row.problem {
			t.writeFolded(out, "  ! ", row.attention, red)
		} else if row.attention != "" {
			t.writeFolded(out, "    ", row.attention, cyan)
		}
	}
	step := "a day"
	if strip.Step > 1 {
		step = human.Plural(strip.Step, "day")
	}
	fmt.Fprintf(out, "\nSince %s (UTC). In DAYS a mark is %s, and today is last:\n  %s\n", Date(t.last.From), step, DayLegend)
}

// writeFolded writes text after a lead, and indents the lines that follow the first.
func (t *summaryTable) writeFolded(out *bufio.Writer, lead, text, colour string) {
	const indent = "    "
	for _, line := range t.wrap(human.Safe(text), len(indent)) {
		if line = lead + line; colour != "" {
			line = t.paint(colour, line)
		}
		out.WriteString(line + "\n")
		lead = indent
	}
}

func (v View) dayStrip(calendar past.Calendar, strip past.Strip) cell {
	marks := [...]string{
		past.NoCalls: " ", past.NoResult: v.paint(faint, "-"), past.Succeeded: v.paint(green, "."),
		past.Failed: v.paint(yellow, "x"), past.InOutage: v.paint(red, "#"),
	}
	var text strings.Builder
	for step := range strip.Len() {
		text.WriteString(marks[calendar.Worst(strip.Dates(step))])
	}
	if trimmed := strings.TrimRight(text.String(), " "); trimmed != "" {
		return cell{trimmed, strip.Len()}
	}
	return cell{}
}

func writeOutages(out *bufio.Writer, s *past.Summary) {
	if len(s.Outages) == 0 {
		return
	}
	layout := table{right: map[int]bool{1: true, 3: true}}
	layout.add(cells("OPENED", "LASTED", "END", "EXIT", "REASON"))
	for i := range s.Outages {
		o, code := &s.Outages[i], "-"
		if o.HasExitCode {
			code = strconv.Itoa(o.ExitCode)
		}
		layout.add(cells(o.Opened.Local().Format("2006-01-02 15:04 MST"), human.Length(past.Length(o, s.Circuit.Now)), OutageEnd(o), code, o.Reason))
	}
	out.WriteByte('\n')
	for _, row := range layout.rows {
		layout.writeRow(out, row)
	}
}
