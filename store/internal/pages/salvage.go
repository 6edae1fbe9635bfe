package pages

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"cb/store/internal/wire"
)

// Remains is what can be trusted in a damaged file.
//
// A checksum proves that a value is whole, but not that it is the latest: a free page still
// holds what was last written to it. Two things say which pages are in use, the tree and the
// list of free pages. If one of them is damaged, the other decides. A leaf on which they
// disagree is given up.
type Remains struct {
	file     *File
	leaves   []uint64        // that are in use
	seen     map[uint64]bool // the pages that are accounted for
	listGood bool            // nothing speaks against the list of free pages

	Size       int64 // of the pages, used or free, by the header; 0 if no header is valid
	Unreadable int   // pages that were to be in use, and gave nothing
}

// Salvage finds the leaves of a file that are still in use. It fails only if the file cannot be read.
func Salvage(r io.ReaderAt, fileSize int64) (*Remains, error) {
	m, err := currentMeta(r, fileSize)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	if !m.valid || m.pageSize < minPageSize {
		return &Remains{Unreadable: int((fileSize + minDiskPage - 1) / minDiskPage)}, nil
	}
	p := &File{file: padded{r}, meta: m, size: m.pageSize, count: m.pages}
	s := &Remains{file: p, seen: map[uint64]bool{}, Size: int64(m.pages) * int64(m.pageSize)}
	switch err := p.readFreelist(m.freelist, m.root); {
	case err == nil:
		s.listGood = true
	case errors.Is(err, ErrDamaged):
		p.free = nil
	default:
		return nil, err
	}
	if err := s.follow(element{child: m.root}); err != nil {
		return nil, err
	}
	if !s.listGood {
		return s, nil
	}
	return s, s.adoptStrays()
}

// minDiskPage is the unit in which a loss is counted when no header gives the size of a page.
const minDiskPage = 4096

// padded reads zeros past the end of a file that was cut short.
type padded struct{ io.ReaderAt }

func (r padded) ReadAt(data []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(data, offset)
	if err == io.EOF {
		clear(data[n:])
		return len(data), nil
	}
	return n, err
}

func (p *File) readPages(id, n uint64) (page, error) {
	pg := make(page, int(n)*p.size)
	_, err := p.file.ReadAt(pg, int64(id)*int64(p.size))
	return pg, err
}

// readLoosely is read for a page that may be damaged. It gives nil for a page that does not bear
// its own number, since that may be a copy of any other.
func (p *File) readLoosely(id uint64) (page, error) {
	if id < 2 || id >= p.count {
		return nil, nil
	}
	pg, err := p.readPages(id, 1)
	if err != nil || pg.id() != id {
		return nil, err
	}
	if extra := pg.overflow(); extra > 0 {
		return p.readPages(id, min(1+extra, p.count-id, uint64(1+maxTreePage/p.size)))
	}
	return pg, nil
}

// follow goes down the tree from a page. An old branch does no harm, since only its children
// that are not free count.
func (s *Remains) follow(parent element) error {
	id := parent.child
	if s.seen[id] {
		return nil
	}
	pg, err := s.file.readLoosely(id)
	if err != nil {
		return err
	}
	elements, sound := s.file.looseElements(pg)
	if len(elements) == 0 && !sound || parent.key != nil && (len(elements) == 0 || !bytes.Equal(elements[0].key, parent.key)) {
		s.Unreadable++
		return nil
	}
	s.account(pg, sound)
	if s.file.anyFree(id, id) || sound && s.file.anyFree(id, id+pg.overflow()) {
		s.listGood = false
	}
	switch {
	case pg.kind() == branchPage:
	case s.file.anyFree(id, id):
		s.Unreadable++
		return nil
	default:
		s.leaves = append(s.leaves, id)
		elements = bucketRoots(elements)
	}
	for _, e := range elements {
		if err := s.follow(e); err != nil {
			return err
		}
	}
	return nil
}

func bucketRoots(elements []element) (roots []element) {
	for _, e := range elements {
		if len(e.value) == bucketHeaderSize && !wire.Intact(e.key, e.value) {
			roots = append(roots, element{child: binary.NativeEndian.Uint64(e.value)})
		}
	}
	return roots
}

// account notes a page as seen, with its overflow if that can be believed.
func (s *Remains) account(pg page, sound bool) {
	s.seen[pg.id()] = true
	for i := uint64(1); sound && i <= pg.overflow(); i++ {
		s.seen[pg.id()+i] = true
	}
}

// adoptStrays takes the leaves that are not free, and that the tree no longer leads to.
// It then knows exactly which pages gave nothing.
func (s *Remains) adoptStrays() error {
	p := s.file
	var strays []uint64
	s.Unreadable = 0
	for id := uint64(2); id < p.count; id++ {
		if s.seen[id] || p.anyFree(id, id) || id >= p.meta.freelist && id < p.meta.freelist+p.freelistPages {
			continue
		}
		pg, err := p.readLoosely(id)
		if err != nil {
			return err
		}
		elements, sound := p.looseElements(pg)
		if len(elements) == 0 && !sound {
			s.Unreadable++
			continue
		}
		if s.account(pg, sound); pg.kind() != branchPage {
			strays = append(strays, id)
		}
	}
	s.leaves = slices.Concat(strays, s.leaves)
	return nil
}

// looseElements is elements for a page that may be damaged, or nil. Of a leaf that is not sound
// it gives an element for each entry of its table, which is empty if the entry points off the page.
func (p *File) looseElements(pg page) (_ []element, sound bool) {
	if len(pg) < pageHeaderSize {
		return nil, false
	}
	if elements, ok := p.elements(pg); ok {
		return elements, true
	} else if pg.kind() == branchPage {
		return nil, false
	}
	var elements []element
	count, tableEnd := 0, min(len(pg), p.size)
	for at := pageHeaderSize; at+elementSize <= tableEnd; at += elementSize {
		word := func(n int) int64 { return int64(binary.NativeEndian.Uint32(pg[at+4*n:])) }
		e, start := element{isBucket: word(0)&1 != 0}, int64(at)+word(1)
		if start >= int64(at+elementSize) && word(2) > 0 && start+word(2)+word(3) <= int64(len(pg)) {
			e.key, e.value = pg[start:][:word(2)], pg[start+word(2):][:word(3)]
			count = len(elements) + 1
		}
		if wire.Intact(e.key, e.value) { // the table ends before the first key
			tableEnd = min(tableEnd, int(start))
		}
		elements = append(elements, e)
	}
	if pg.count() <= len(elements) {
		count = max(count, pg.count())
	}
	return elements[:count], false
}

// Each shows visit what the leaves hold, with a nil value where the checksum fails, and then the
// key may be anything. Buckets are not told apart, since a leaf may have lost the way to its own.
// Should a key come twice, the later value is the better one.
func (s *Remains) Each(visit func(key, value []byte) error) error {
	for _, id := range s.leaves {
		pg, err := s.file.readLoosely(id)
		if err != nil {
			return err
		}
		if err := s.eachIn(pg, false, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Remains) eachIn(pg page, inline bool, visit func(key, value []byte) error) (err error) {
	elements, _ := s.file.looseElements(pg)
	for _, e := range elements {
		hasNoRoot := len(e.value) > bucketHeaderSize && binary.NativeEndian.Uint64(e.value) == 0
		switch {
		case wire.Intact(e.key, e.value):
			err = visit(e.key, e.value)
		case inline || !e.isBucket && !hasNoRoot:
			err = visit(e.key, nil)
		case len(e.value) > bucketHeaderSize:
			err = s.eachIn(e.value[bucketHeaderSize:], true, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
