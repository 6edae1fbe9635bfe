package pages

import (
	"encoding/binary"
	"io"
)

// Replace gives a damaged file the contents of p. It stays the same file, and after a kill or a
// power cut at any moment it holds either all that it did, or all of p.
//
// For that p is first written past the end of the old pages, and the headers are pointed at it.
// Only then is it written to the front. An error means that the file still holds the old pages.
func (p *File) Replace(w Writer, old *Remains) error {
	size, _ := p.Room()
	m := p.meta
	if old.file != nil {
		m.txid = max(m.txid, old.file.meta.txid)
	}
	m.txid += m.txid % 2 // so the second header goes first, and is in place if the size of a page changes
	shift := uint64((max(old.Size, size) + int64(p.size) - 1) / int64(p.size))
	far := m
	far.root, far.pages, far.freelist = m.root+shift, m.pages+shift, noFreelist // so bbolt will find all old pages free
	if err := p.copyPages(w, shift); err != nil {
		return err
	}
	if err := far.commit(w); err != nil {
		return err
	}
	// The rest only saves room.
	if m.txid = far.txid; p.copyPages(w, 0) == nil && m.commit(w) == nil {
		_ = w.Truncate(size)
	}
	return nil
}

// copyPages writes all pages but the headers, so many places further on.
func (p *File) copyPages(w io.WriterAt, shift uint64) error {
	for id := uint64(2); id < p.count; {
		pg := make(page, p.size) // a free page is blanked
		if !p.anyFree(id, id) {
			var err error
			if pg, err = p.read(id, max(maxTreePage, 8*int(p.count)+p.size)); err != nil {
				return err
			}
			p.renumber(pg, shift)
		}
		if _, err := w.WriteAt(pg, int64(id+shift)*int64(p.size)); err != nil {
			return err
		}
		id += uint64(len(pg) / p.size)
	}
	return nil
}

// renumber adds to a page's own number, and to those of its children and buckets.
func (p *File) renumber(pg page, shift uint64) {
	add := func(number []byte) {
		if id := binary.NativeEndian.Uint64(number); id != 0 { // an inline bucket has no root
			binary.NativeEndian.PutUint64(number, id+shift)
		}
	}
	add(pg)
	elements, _ := p.elements(pg)
	for i, e := range elements {
		if pg.kind() == branchPage {
			add(pg[pageHeaderSize+i*elementSize+8:])
		} else if e.isBucket {
			add(e.value)
		}
	}
}
