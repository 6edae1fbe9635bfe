package pages

import (
	"bytes"
	"encoding/binary"

	"cb/internal/wire"
)

// Span is the keys from First to Last. A nil Last is the end, so the zero span is all keys.
type Span struct {
	First, Last []byte

	// Margin also checks so many pages on either side, at every level. Deleting makes
	// bbolt merge pages with their neighbours.
	Margin int
}

// Key is the span of one key.
func Key(key []byte) Span { return Span{First: key, Last: key} }

// Each checks the pages of a bucket that cover a span, and the checksum of every value
// on them. It shows visit the keys within the span, in order. What visit is given lasts
// only until it returns. With a nil visit, Each only checks.
func (p *File) Each(bucket string, keys Span, visit func(key, value []byte) error) error {
	w := walker{File: p, keys: keys, visit: func(e element) error {
		if e.isBucket || !wire.Intact(e.key, e.value) {
			return Damagef("a value in %s does not match its checksum", bucket)
		}
		if visit == nil || bytes.Compare(e.key, keys.First) < 0 || keys.Last != nil && bytes.Compare(e.key, keys.Last) > 0 {
			return nil
		}
		return visit(e.key, e.value)
	}}
	header := p.buckets[bucket]
	if len(header) < bucketHeaderSize {
		return Damagef("bucket %s is missing", bucket)
	}
	root, inline := binary.NativeEndian.Uint64(header), page(header[bucketHeaderSize:])
	switch {
	case root != 0 && len(inline) == 0:
		return w.descend(element{child: root}, 0)
	case root == 0 && len(inline) >= pageHeaderSize && inline.id() == 0 && inline.kind() == leafPage:
		return w.enter(inline, nil, 0)
	}
	return Damagef("bucket %s has a bad header", bucket)
}

// walker checks the way from a root to every leaf that covers a span, and visits all
// that those leaves hold.
type walker struct {
	*File
	keys    Span
	visit   func(element) error
	reached []byte // the highest key seen in a leaf
}

func (w *walker) descend(parent element, depth int) error {
	const maxDepth = 32 // only a loop goes deeper
	if depth > maxDepth {
		return Damagef("the pages form a loop")
	}
	pg, err := w.read(parent.child, maxTreePage)
	if err != nil {
		return err
	}
	defer w.recycle(pg)
	return w.enter(pg, parent.key, depth)
}

// enter walks a page, which must begin with the key that its parent has for it.
func (w *walker) enter(pg page, firstKey []byte, depth int) error {
	elements, ok := w.elements(pg)
	if !ok || firstKey != nil && (len(elements) == 0 || !bytes.Equal(elements[0].key, firstKey)) {
		return Damagef("page %d is malformed", pg.id())
	}
	if pg.kind() == branchPage {
		return w.branch(elements, depth)
	}
	for _, e := range elements {
		if bytes.Compare(e.key, w.reached) <= 0 {
			return Damagef("page %d is out of order", pg.id())
		}
		w.reached = append(w.reached[:0], e.key...)
		if err := w.visit(e); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) branch(children []element, depth int) error {
	margin := w.keys.Margin
	for i, child := range children {
		// Only a leaf can prove that the span is over. Going by the keys of a damaged
		// branch, a circuit would seem not to exist.
		if w.keys.Last != nil && bytes.Compare(w.reached, w.keys.Last) >= 0 {
			if margin--; margin < 0 {
				return nil
			}
		}
		if next := i + 1 + w.keys.Margin; next < len(children) && bytes.Compare(children[next].key, w.keys.First) <= 0 {
			continue // it ends before the span and its margin begin
		}
		if err := w.descend(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
