// Package pages reads a bbolt file and checks it on the way, before bbolt sees it.
//
// bbolt trusts what it finds: a wild size is a fatal out-of-memory error, a loop a fatal
// stack overflow, and a stale page number an old state brought back. No recover helps
// with those. Only the pages that a call needs are read, so the cost stays flat.
//
// It also does what bbolt cannot: it salvages a damaged file, and it shortens or replaces
// a file's contents in place.
package pages

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
)

// File is a bbolt file that nobody is changing.
type File struct {
	file     io.ReaderAt
	size     int // of a page
	count    uint64
	free     []uint64          // sorted
	buckets  map[string][]byte // each bucket's value in the root
	margins  map[edge]bool     // those that have been checked
	branches map[uint64]node   // those that have been read, since every search passes through some
	leaves   map[uint64]node   // the last that were checked for spans with margins, which overlap
	spare    []page            // to read into

	meta          meta
	freelistPages uint64 // how many the list of free pages takes up

	// Unlisted says that the file has no list of free pages. bbolt then makes one when
	// it opens the file for writing, for which it reads every page.
	Unlisted bool
}

// Open checks all that bbolt reads on opening: the header, the list of buckets and the
// list of free pages. It gives ErrForeign unless the file has one of the buckets.
func Open(r io.ReaderAt, fileSize int64, buckets ...string) (*File, error) {
	m, err := currentMeta(r, fileSize)
	if err != nil {
		return nil, err
	}
	p := &File{file: r, meta: m, size: m.pageSize, count: m.pages, buckets: map[string][]byte{}, branches: map[uint64]node{}, leaves: map[uint64]node{}, Unlisted: m.freelist == noFreelist}
	w := walker{File: p, visit: func(e element) error {
		if e.isBucket {
			p.buckets[string(e.key)] = bytes.Clone(e.value)
		}
		return nil
	}}
	if err := w.descend(element{child: m.root}, 0); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(buckets, p.Has) {
		return nil, ErrForeign
	}
	if p.Unlisted {
		return p, nil
	}
	return p, p.readFreelist(m.freelist, m.root)
}

// Has reports whether the file has a bucket.
func (p *File) Has(bucket string) bool { return p.buckets[bucket] != nil }

// Buckets counts the buckets at the top of the file.
func (p *File) Buckets() int { return len(p.buckets) }

// Room gives the bytes that the pages take, and how many of them are free.
func (p *File) Room() (total, free int64) {
	return int64(p.count) * int64(p.size), int64(len(p.free)) * int64(p.size)
}

// The layout of bbolt's pages.
const (
	pageHeaderSize   = 16 // number (8), kind (2), count (2), overflow (4)
	elementSize      = 16
	bucketHeaderSize = 16 // root page (8), sequence (8); a root of 0 means that the page follows

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10

	longList = 0xFFFF // as the count of a list of free pages, says that the real count comes first

	maxTreePage = 8 << 20 // more than a few of cb's largest records, or of anyone's bucket names
)

// page is a page with its overflow, at least a header long.
type page []byte

func (p page) id() uint64       { return binary.NativeEndian.Uint64(p) }
func (p page) kind() uint16     { return binary.NativeEndian.Uint16(p[8:]) }
func (p page) count() int       { return int(binary.NativeEndian.Uint16(p[10:])) }
func (p page) overflow() uint64 { return uint64(binary.NativeEndian.Uint32(p[12:])) }

// element is a key with a value, in a leaf, or with a child, in a branch.
type element struct {
	key, value []byte
	isBucket   bool
	child      uint64
}

// read fetches a page that is in use and is at most limit bytes long.
func (p *File) read(id uint64, limit int) (page, error) {
	if id < 2 || id >= p.count {
		return nil, Damagef("page %d is out of range", id)
	}
	var pg page
	if last := len(p.spare) - 1; last >= 0 {
		pg, p.spare = p.spare[last], p.spare[:last]
	}
	pg = slices.Grow(pg[:0], p.size)[:p.size]
	if _, err := p.file.ReadAt(pg, int64(id)*int64(p.size)); err != nil {
		return nil, err
	}
	extra := int(pg.overflow()) * p.size
	if last := id + pg.overflow(); pg.id() != id || last >= p.count || extra > limit || p.anyFree(id, last) {
		return nil, Damagef("page %d has a bad header", id)
	}
	pg = slices.Grow(pg, extra)[:p.size+extra]
	_, err := p.file.ReadAt(pg[p.size:], int64(id+1)*int64(p.size))
	return pg, err
}

// recycle takes back a page that nothing refers to any more.
func (p *File) recycle(pg page) { p.spare = append(p.spare, pg) }

func (p *File) anyFree(first, last uint64) bool {
	i, _ := slices.BinarySearch(p.free, first)
	return i < len(p.free) && p.free[i] <= last
}

// readFreelist loads the free pages, among which the root cannot be.
func (p *File) readFreelist(id, root uint64) error {
	pg, err := p.read(id, 8*int(p.count)+p.size)
	if err != nil {
		return err
	}
	defer p.recycle(pg)
	ids, n := pg[pageHeaderSize:], uint64(pg.count())
	if n == longList {
		ids, n = ids[8:], binary.NativeEndian.Uint64(ids)
	}
	if pg.kind() != freelistPage || n > uint64(len(ids)/8) {
		return Damagef("the list of free pages has a bad header")
	}
	// bbolt leaves zeros after the list. With too small a count, old pages would seem to be in use.
	if rest := ids[8*n:]; len(rest) >= 8 && binary.NativeEndian.Uint64(rest) != 0 {
		return Damagef("the list of free pages is longer than it says")
	}
	p.free, p.freelistPages = make([]uint64, n), 1+pg.overflow()
	previous := uint64(1)
	for i := range p.free {
		p.free[i] = binary.NativeEndian.Uint64(ids[8*i:])
		if p.free[i] <= previous || p.free[i] >= p.count {
			return Damagef("the list of free pages is out of order")
		}
		previous = p.free[i]
	}
	if p.anyFree(id, id+pg.overflow()) || p.anyFree(root, root) {
		return Damagef("a page in use is listed as free")
	}
	return nil
}

// elements splits a branch or a leaf. bbolt packs keys and values without gaps,
// in rising order, into as few pages as will hold them; anything else is damage.
func (p *File) elements(pg page) ([]element, bool) {
	leaf, end := pg.kind() == leafPage, pageHeaderSize+pg.count()*elementSize
	if !leaf && (pg.kind() != branchPage || pg.count() == 0) || end > len(pg) {
		return nil, false
	}
	elements := make([]element, pg.count())
	var previous []byte
	for i := range elements {
		e, at := &elements[i], pageHeaderSize+i*elementSize
		word := func(n int) int { return int(binary.NativeEndian.Uint32(pg[at+4*n:])) }
		var offset, keySize, valueSize int
		if leaf {
			e.isBucket, offset, keySize, valueSize = word(0)&1 != 0, word(1), word(2), word(3)
		} else {
			offset, keySize, e.child = word(0), word(1), binary.NativeEndian.Uint64(pg[at+8:])
		}
		if at+offset != end || keySize+valueSize > len(pg)-end {
			return nil, false
		}
		e.key, e.value = pg[end:][:keySize], pg[end+keySize:][:valueSize]
		if bytes.Compare(e.key, previous) <= 0 {
			return nil, false
		}
		previous, end = e.key, end+keySize+valueSize
	}
	return elements, int(pg.overflow()) <= end/p.size
}
