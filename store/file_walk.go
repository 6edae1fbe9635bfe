package store

import (
	"bytes"
	"encoding/binary"
)

// span is the keys from first to last. The zero span is all keys.
type span struct{ first, last []byte }

// walkBucket is walk from the top of one of cb's buckets.
func (p *pages) walkBucket(name string, keys span, visit func(element) error) error {
	header := p.buckets[name]
	if len(header) < bucketHeaderSize {
		return damagef("bucket %s is missing", name)
	}
	root, inline := binary.NativeEndian.Uint64(header), page(header[bucketHeaderSize:])
	switch {
	case root != 0 && len(inline) == 0:
		return p.walk(root, nil, keys, visit)
	case root == 0 && len(inline) >= pageHeaderSize && inline.id() == 0 && inline.kind() == leafPage:
		return p.walk(0, inline, keys, visit)
	}
	return damagef("bucket %s has a bad header", name)
}

// walk checks the way from a root, or from a page that is already at hand, to
// every leaf that covers the span, and visits all that those leaves hold.
func (p *pages) walk(root uint64, inline page, keys span, visit func(element) error) error {
	w := walker{pages: p, keys: keys, visit: visit}
	if inline != nil {
		return w.enter(inline, nil, 0)
	}
	return w.descend(element{child: root}, 0)
}

type walker struct {
	*pages
	keys    span
	visit   func(element) error
	reached []byte // the highest key seen in a leaf
}

func (w *walker) descend(parent element, depth int) error {
	const maxDepth = 32 // only a loop goes deeper
	if depth > maxDepth {
		return damagef("the pages form a loop")
	}
	pg, err := w.read(parent.child, maxTreePage)
	if err != nil {
		return err
	}
	return w.enter(pg, parent.key, depth)
}

// enter walks a page, which must begin with the key that its parent has for it.
func (w *walker) enter(pg page, firstKey []byte, depth int) error {
	elements, ok := w.elements(pg)
	if !ok || firstKey != nil && (len(elements) == 0 || !bytes.Equal(elements[0].key, firstKey)) {
		return damagef("page %d is malformed", pg.id())
	}
	for i, e := range elements {
		var err error
		switch {
		case pg.kind() == leafPage && bytes.Compare(e.key, w.reached) <= 0:
			err = damagef("page %d is out of order", pg.id())
		case pg.kind() == leafPage:
			w.reached, err = e.key, w.visit(e)
		case w.keys.last != nil && bytes.Compare(w.reached, w.keys.last) >= 0:
			// Only a leaf can prove that the span is over. Going by the keys of a
			// damaged branch, a circuit would seem not to exist.
			return nil
		case i+1 == len(elements) || bytes.Compare(elements[i+1].key, w.keys.first) > 0:
			err = w.descend(e, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
