package report

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"cb/internal/human"
)

// cell is text that is safe for a terminal, with the columns that it takes there.
type cell struct {
	text  string
	width int
}

func plain(text string) cell {
	text = human.Safe(text)
	return cell{text, human.Width(text)}
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i] = plain(text)
	}
	return row
}

// owned puts a cell for the user after a row's first, if the row is from a view of a whole host.
func owned(row []cell, owner, text string) []cell {
	if owner == "" {
		return row
	}
	return slices.Insert(row, 1, plain(text))
}

// numbers gives the columns that are aligned to the right, which owned may have moved.
func numbers(owner string, columns ...int) map[int]bool {
	right := map[int]bool{}
	for _, column := range columns {
		right[column+min(len(owner), 1)] = true
	}
	return right
}

// table lines up rows of cells. text/tabwriter counts characters, and so is wrong
// for wide scripts and for colours.
type table struct {
	rows   [][]cell
	widths []int
	right  map[int]bool // the columns of numbers
	breaks bool         // after a cell that is wider than its column, go on below it
}

const gap = 2

func (t *table) add(row []cell) {
	t.rows = append(t.rows, row)
	t.measure(row)
}

func (t *table) measure(row []cell) {
	for i, c := range row {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], c.width)
	}
}

func (t *table) write(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, row := range t.rows {
		t.writeRow(out, row)
	}
	return out.Flush()
}

func (t *table) writeRow(out *bufio.Writer, row []cell) {
	start, at := 0, 0
	for i, c := range row {
		begin := start
		if t.right[i] {
			begin += t.widths[i] - c.width
		}
		if crowded := at > 0 && at+gap > begin; crowded && t.breaks {
			out.WriteByte('\n')
			at = 0
		} else if crowded {
			begin = at + gap
		}
		if c.width > 0 {
			out.WriteString(strings.Repeat(" ", begin-at))
			out.WriteString(c.text)
			at = begin + c.width
		}
		start += t.widths[i] + gap
	}
	out.WriteByte('\n')
}

// Columns writes rows of text in columns, none of which is padded beyond maxWidth.
func Columns(w io.Writer, maxWidth int, rows [][]string) error {
	var t table
	for _, row := range rows {
		t.add(cells(row...))
	}
	for i := range t.widths {
		t.widths[i] = min(t.widths[i], maxWidth)
	}
	return t.write(w)
}
