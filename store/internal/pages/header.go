package pages

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
)

// What a file can turn out to be, when it is not a sound store.
var (
	ErrBlank   = errors.New("nothing was ever committed to the file")
	ErrForeign = errors.New("the file is not cb's, and was left alone")
	ErrDamaged = errors.New("the file is damaged")
)

// Damagef gives ErrDamaged with its cause.
func Damagef(format string, args ...any) error {
	return fmt.Errorf("%w (%s)", ErrDamaged, fmt.Sprintf(format, args...))
}

// meta is one of the two headers of a bbolt file.
type meta struct {
	hasMagic, valid bool
	version         uint32
	pageSize        int
	root, freelist  uint64 // page numbers
	pages           uint64 // how many are in use or free
	txid            uint64
	raw             [64]byte
}

const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2
	minPageSize = 512
	noFreelist  = 1<<64 - 1 // in place of its page number, if bbolt was told not to store it
)

func readMeta(r io.ReaderAt, offset int64) (meta, error) {
	var page [pageHeaderSize + 64]byte
	if _, err := r.ReadAt(page[:], offset); err != nil && err != io.EOF {
		return meta{}, err
	}
	b, order := page[pageHeaderSize:], binary.NativeEndian
	m := meta{
		hasMagic: order.Uint32(b) == boltMagic,
		version:  order.Uint32(b[4:]),
		pageSize: int(order.Uint32(b[8:])),
		root:     order.Uint64(b[16:]),
		freelist: order.Uint64(b[32:]),
		pages:    order.Uint64(b[40:]),
		txid:     order.Uint64(b[48:]),
		raw:      [64]byte(b),
	}
	m.valid = m.hasMagic && order.Uint64(b[56:]) == checksum(b[:56])
	return m, nil
}

func checksum(header []byte) uint64 {
	sum := fnv.New64a()
	sum.Write(header)
	return sum.Sum64()
}

// currentMeta picks the header that bbolt will use: the newer of those that are valid.
func currentMeta(r io.ReaderAt, fileSize int64) (meta, error) {
	if fileSize == 0 {
		return meta{}, ErrBlank
	}
	first, err := readMeta(r, 0)
	if err != nil {
		return meta{}, err
	}
	m, err := secondMeta(r, first)
	if err != nil {
		return meta{}, err
	}
	hasMagic := first.hasMagic || m.hasMagic
	if !m.valid || first.valid && first.txid >= m.txid {
		m = first
	}
	switch {
	case !hasMagic, m.valid && m.version != boltVersion:
		return m, ErrForeign
	case !m.valid:
		return m, Damagef("no header is valid")
	case first.valid && m.txid <= 1:
		// The first commit overwrites the first header. Until then the file is a
		// creation that was cut short, however little of it is there.
		return m, ErrBlank
	case m.pageSize < minPageSize || m.pages > uint64(fileSize)/uint64(m.pageSize) || m.txid <= 1:
		return m, Damagef("it is cut short")
	}
	return m, nil
}

// secondMeta reads the header on the second page. Only a header knows the size of a page,
// so if the first is bad, this tries the sizes that bbolt would.
func secondMeta(r io.ReaderAt, first meta) (best meta, _ error) {
	if first.valid {
		return readMeta(r, int64(first.pageSize))
	}
	for size := 1 << 10; size <= 1<<24; size *= 2 {
		m, err := readMeta(r, int64(size))
		if err != nil || m.valid && m.pageSize == size {
			return m, err
		}
		best.hasMagic = best.hasMagic || m.hasMagic && m.pageSize == size
	}
	return best, nil
}

// Writer is an open file that is to be changed.
type Writer interface {
	io.ReaderAt
	io.WriterAt
	Sync() error
	Truncate(size int64) error
}

// CopyHeader follows a commit, and writes the new header over the older one. bbolt falls back on
// the other header when one is damaged, and would silently undo the commit.
//
// The copy needs no sync: until it is on disk, the file is as bbolt left it.
func CopyHeader(w Writer) error {
	m, err := currentMeta(w, math.MaxInt64)
	if err != nil {
		return err
	}
	return m.write(w, (m.txid+1)%2)
}

// commit makes what has been written durable, and then points both headers to it, one at a time.
func (m *meta) commit(w Writer) error {
	for range 2 {
		if err := w.Sync(); err != nil {
			return err
		}
		m.txid++
		if err := m.write(w, m.txid%2); err != nil {
			return err
		}
	}
	return w.Sync()
}

func (m *meta) write(w Writer, id uint64) error {
	_, err := w.WriteAt(m.encode(id), int64(id)*int64(m.pageSize))
	return err
}

// encode gives the header as page 0 or page 1.
func (m *meta) encode(id uint64) page {
	order, b := binary.NativeEndian, m.raw
	order.PutUint64(b[16:], m.root)
	order.PutUint64(b[32:], m.freelist)
	order.PutUint64(b[40:], m.pages)
	order.PutUint64(b[48:], m.txid)
	order.PutUint64(b[56:], checksum(b[:56]))
	return append(appendPageHeader(nil, id, metaPage, 0, 0), b[:]...)
}
