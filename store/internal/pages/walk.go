package pages

import (
	"bytes"
	"encoding/binary"

	"cb/store/internal/wire"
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
	return p.Walk(bucket, keys, func(key, value []byte, _ int64) error {
		if visit == nil {
			return nil
		}
		return visit(key, value)
	})
}

// Walk is Each for a caller that moves pages. With the first key that it shows from below
// a page, reach is at least the offset at which that page ends. With other keys it is 0.
func (p *File) Walk(bucket string, keys Span, visit func(key, value []byte, reach int64) error) error {
	const mostLeaves = 256
	if len(p.leaves) > mostLeaves {
		clear(p.leaves)
	}
	w := walker{File: p, keys: keys}
	w.visit = func(e element) error {
		if e.isBucket || !w.isChecked && !wire.Intact(e.key, e.value) {
			return Damagef("a value in %s does not match its checksum", bucket)
		}
		if bytes.Compare(e.key, keys.First) < 0 || keys.Last != nil && bytes.Compare(e.key, keys.Last) > 0 {
			return nil
		}
		reach := w.reach
		w.reach = 0
		return visit(e.key, e.value, reach)
	}
	header := p.buckets[bucket]
	if len(header) < bucketHeaderSize {
		return Damagef("bucket %s is missing", bucket)
	}
	root, inline := binary.NativeEndian.Uint64(header), page(header[bucketHeaderSize:])
	switch {
	case root != 0 && len(inline) == 0:
		return w.descend(element{child: root}, 0)
	case root == 0 && len(inline) >= pageHeaderSize && inline.id() == 0 && inline.kind() == leafPage:
		return w.enter(p.parse(inline), nil, 0)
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
	reach   int64  // where the furthest page ends, of those read since a key was last shown

	isChecked bool // the checksums on the current leaf are known to hold
}

func (w *walker) descend(parent element, depth int) error {
	const maxDepth = 32 // only a loop goes deeper
	if depth > maxDepth {
		return Damagef("the pages form a loop")
	}
	n, isKnown := w.branches[parent.child]
	if !isKnown {
		n, isKnown = w.leaves[parent.child]
	}
	if w.isChecked = isKnown; !isKnown {
		pg, err := w.read(parent.child, maxTreePage)
		if err != nil {
			return err
		}
		if n = w.parse(pg); pg.kind() == branchPage {
			w.branches[parent.child] = n
		} else if w.keys.Margin == 0 {
			defer w.recycle(pg)
		}
	}
	w.reach = max(w.reach, int64(n.id())*int64(w.size)+int64(len(n.page)))
	err := w.enter(n, parent.key, depth)
	if err == nil && n.kind() == leafPage && w.keys.Margin > 0 {
		w.leaves[parent.child] = n
	}
	return err
}

// node is a page with its elements.
type node struct {
	page
	elements []element
	sound    bool
}

func (p *File) parse(pg page) node {
	elements, sound := p.elements(pg)
	return node{pg, elements, sound}
}

// enter walks a page, which must begin with the key that its parent has for it.
func (w *walker) enter(pg node, firstKey []byte, depth int) error {
	elements := pg.elements
	if !pg.sound || firstKey != nil && (len(elements) == 0 || !bytes.Equal(elements[0].key, firstKey)) {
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
	endsBefore := func(i int) bool { return i+1 < len(children) && bytes.Compare(children[i+1].key, w.keys.First) <= 0 }
	for i, margin := 0, w.keys.Margin; i < len(children); i++ {
		// Only a leaf can prove that the span is over. Going by the keys of a damaged
		// branch, a circuit would seem not to exist.
		isAfter := w.keys.Last != nil && bytes.Compare(w.reached, w.keys.Last) >= 0
		if isAfter && margin == 0 {
			return nil
		} else if isAfter {
			margin--
		}
		if endsBefore(i + w.keys.Margin) {
			continue
		}
		if (isAfter || endsBefore(i)) && w.seenAsMargin(edge{children[i].child, isAfter}) {
			continue
		}
		if err := w.descend(children[i], depth+1); err != nil {
			return err
		}
	}
	return nil
}

// edge is the first or the last pages below a page.
type edge struct {
	page  uint64
	first bool
}

// seenAsMargin reports whether it has been asked about an edge before. Spans that lie side
// by side share most of their margins.
func (p *File) seenAsMargin(e edge) bool {
	if p.margins == nil {
		p.margins = map[edge]bool{}
	}
	seen := p.margins[e]
	p.margins[e] = true
	return seen
}
