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
const DayLegend = `  . success  x failure  - only skipped or ignored
  in an outage:  # failure  o missed time  = neither`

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
	if s.OutageCount > 0 {
		outages = fmt.Sprintf("%d (%s)", s.OutageCount, human.Span(s.OutageTime))
	}
	if total.Successes > 0 {
		mean = briefLength(past.Mean(total))
	}
	if total.Usage.Known() {
		number, prefix := Size(total.Usage.MaxRSS)
		memory = number + prefix
	}
	row := summaryRow{
		rank: s.Rank(), calendar: s.Calendar(), problem: s.NeedsAttention(), attention: Attention(s),
		cells: cells(s.Circuit.Name, s.Circuit.Owner, strconv.Itoa(past.Runs(total)), strconv.Itoa(total.Failures), strconv.Itoa(total.Skips), outages, mean, memory),
	}
	for _, n := range s.Notes {
		row.notes = append(row.notes, FullName(s.Circuit)+": "+Note(n))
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
	header := cells("NAME", "USER", "RUNS", "FAILS", "SKIPS", "OUTAGES", "MEAN", "MEM")
	const user, widestUser = 1, 8
	hasUsers := slices.ContainsFunc(t.rows, func(row summaryRow) bool { return row.cells[user].width > 0 })
	if !hasUsers {
		header = slices.Delete(header, user, user+1)
		for i := range t.rows {
			t.rows[i].cells = slices.Delete(t.rows[i].cells, user, user+1)
		}
	}
	layout := table{right: map[int]bool{}, breaks: true}
	for column := 1; column < len(header); column++ {
		layout.right[column] = !hasUsers || column != user
	}
	layout.measure(header)
	period := t.last.Period.UpTo(t.last.Circuit.Now)
	drawn := past.Period{First: period.Last, Last: period.Last}
	for _, row := range t.rows {
		layout.measure(row.cells)
		drawn.First = min(drawn.First, row.calendar.First)
	}
	if hasUsers {
		layout.widths[user] = min(layout.widths[user], widestUser)
	}

	// Names and the strip share what the figures leave. A name that does not fit gets a line of its own.
	const shortStrip, shortName = 8, 16
	room := summaryWidth - gap
	for _, width := range layout.widths[1:] {
		room -= width + gap
	}
	strip := past.NewStrip(drawn, max(room-min(layout.widths[0], shortName), shortStrip))
	layout.widths[0] = max(min(layout.widths[0], room-max(strip.Steps(), len("DAYS"))), len("NAME"))
	layout.widths = append(layout.widths, strip.Steps())

	layout.writeRow(out, append(header, plain("DAYS")))
	for _, row := range t.rows {
		layout.writeRow(out, append(row.cells, t.dayStrip(row.calendar, strip)))
		if row.problem {
			t.writeFolded(out, "  ! ", row.attention, red)
		} else if row.attention != "" {
			t.writeFolded(out, "    ", row.attention, cyan)
		}
	}
	t.writeLegend(out, period, strip)
}

func (t *summaryTable) writeLegend(out *bufio.Writer, period past.Period, strip past.Strip) {
	step, last := "a day", Date(period.Last)
	if strip.Step > 1 {
		step = human.Plural(strip.Step, "day")
	}
	if period.Last == breaker.DateOf(t.last.Circuit.Now) {
		last = "today"
	}
	fmt.Fprintf(out, "\nSince %s (UTC). In DAYS a mark is %s, and %s is last:\n%s\n", Date(period.First), step, last, DayLegend)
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
		past.Failed: v.paint(yellow, "x"), past.Lasting: v.paint(red, "="), past.Missed: v.paint(red, "o"), past.Failing: v.paint(red, "#"),
	}
	var text strings.Builder
	for step := range strip.Steps() {
		text.WriteString(marks[calendar.Worst(strip.Days(step))])
	}
	if trimmed := strings.TrimRight(text.String(), " "); trimmed != "" {
		return cell{trimmed, strip.Steps()}
	}
	return cell{}
}

// writeOutages gives each outage a line, and more if what went wrong needs them.
func writeOutages(out *bufio.Writer, s *past.Summary) {
	if len(s.Outages) == 0 {
		return
	}
	const minute = "2006-01-02 15:04"
	layout, longest := table{right: map[int]bool{2: true}}, s.Longest()
	layout.add(cells("BEGAN", "ENDED", "LASTED"))
	causes := []string{"WHAT WENT WRONG"}
	for i := range s.Outages {
		o := &s.Outages[i]
		ended, cause := "ongoing", WhatWentWrong(o)
		if !o.Closed.IsZero() {
			ended = o.Closed.Local().Format(minute)
		}
		if o.EndedBy == breaker.EventReset {
			cause += "; reset"
		}
		if i == longest {
			cause += "; the longest"
		}
		layout.add(cells(o.Opened.Local().Format(minute+" MST"), ended, human.Length(o.Length(s.Circuit.Now))))
		causes = append(causes, human.Safe(cause))
	}
	room := summaryWidth
	for _, width := range layout.widths {
		room -= width + gap
	}
	layout.widths = append(layout.widths, room)
	out.WriteByte('\n')
	for i, row := range layout.rows {
		for _, line := range human.Wrap(causes[i], room) {
			layout.writeRow(out, append(row, plain(line)))
			row = cells("", "", "")
		}
	}
	if unlisted := s.OutageCount - len(s.Outages); unlisted > 0 {
		fmt.Fprintf(out, "and %s, counted above and no longer listed\n", human.Plural(unlisted, "short outage"))
	}
}
