// Package spill sorts more lines than should be in memory.
package spill

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
)

// Sorter puts lines in the order of their keys. Lines with one key stay in the order in
// which they came. When they outgrow Limit, it sorts what it has into a temporary file, and
// merges those batches in the end.
type Sorter struct {
	Limit  int // in bytes
	Create func() (*os.File, error)

	lines   []line
	size    int
	file    *os.File
	written int64
	batches []*io.SectionReader
}

type line struct {
	key  int64
	text []byte
}

// Add keeps the text, which the caller must not change afterwards.
func (s *Sorter) Add(key int64, text []byte) error {
	const overhead = 48
	s.lines, s.size = append(s.lines, line{key, text}), s.size+len(text)+overhead
	if s.size < s.Limit {
		return nil
	}
	return s.spill()
}

func (s *Sorter) sort() {
	slices.SortStableFunc(s.lines, func(a, b line) int { return cmp.Compare(a.key, b.key) })
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = s.Create(); err != nil {
			return err
		}
	}
	s.sort()
	out, start := bufio.NewWriterSize(s.file, 64<<10), s.written
	var head []byte
	for _, l := range s.lines {
		head = binary.AppendUvarint(binary.AppendVarint(head[:0], l.key), uint64(len(l.text)))
		out.Write(head)
		out.Write(l.text)
		s.written += int64(len(head) + len(l.text))
	}
	clear(s.lines)
	s.lines, s.size, s.batches = s.lines[:0], 0, append(s.batches, io.NewSectionReader(s.file, start, s.written-start))
	return out.Flush()
}

// Each shows visit every line in order, and is called once. A text lasts until visit returns.
func (s *Sorter) Each(visit func(text []byte)) error {
	if s.file == nil {
		s.sort()
		for _, l := range s.lines {
			visit(l.text)
		}
		return nil
	}
	defer s.file.Close()
	if err := s.spill(); err != nil {
		return err
	}
	var open cursors
	for i, batch := range s.batches {
		c := &cursor{batch: i, in: bufio.NewReaderSize(batch, 32<<10)}
		if err := c.next(); err == nil {
			heap.Push(&open, c)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
	}
	for len(open) > 0 {
		visit(open[0].text)
		switch err := open[0].next(); {
		case err == nil:
			heap.Fix(&open, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&open)
		default:
			return err
		}
	}
	return nil
}

// cursor is the next line of a batch.
type cursor struct {
	line
	batch int
	in    *bufio.Reader
}

func (c *cursor) next() (err error) {
	if c.key, err = binary.ReadVarint(c.in); err != nil {
		return err
	}
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return err
	}
	c.text = slices.Grow(c.text[:0], int(size))[:size]
	_, err = io.ReadFull(c.in, c.text)
	return err
}

// cursors is a heap.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h cursors) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].key, h[j].key), cmp.Compare(h[i].batch, h[j].batch)) < 0
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
