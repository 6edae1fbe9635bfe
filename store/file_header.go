package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"

	"cb/internal/hint"
	"cb/internal/wire"
)

// What a file can turn out to be, when it is not a sound store.
var (
	errBlank   = errors.New("nothing was ever committed to the file")
	errForeign = errors.New("the file is not cb's, and was left alone")
	errDamaged = errors.New("the file is damaged")
)

func damagef(format string, args ...any) error {
	return fmt.Errorf("%w (%s)", errDamaged, fmt.Sprintf(format, args...))
}

// meta is one of the two headers of a bbolt file.
type meta struct {
	hasMagic, valid bool
	version         uint32
	pageSize        int
	root, freelist  uint64 // page numbers
	pages           uint64 // how many are in use or free
	txid            uint64
}

const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2
	pageSize    = 4096 // of new files, on every machine
)

func readMeta(r io.ReaderAt, offset int64) (meta, error) {
	var page [pageHeaderSize + 64]byte
	if _, err := r.ReadAt(page[:], offset); err != nil && err != io.EOF {
		return meta{}, err
	}
	b, order := page[pageHeaderSize:], binary.NativeEndian
	sum := fnv.New64a()
	sum.Write(b[:56])
	m := meta{
		hasMagic: order.Uint32(b) == boltMagic,
		version:  order.Uint32(b[4:]),
		pageSize: int(order.Uint32(b[8:])),
		root:     order.Uint64(b[16:]),
		freelist: order.Uint64(b[32:]),
		pages:    order.Uint64(b[40:]),
		txid:     order.Uint64(b[48:]),
	}
	m.valid = m.hasMagic && order.Uint64(b[56:]) == sum.Sum64()
	return m, nil
}

// currentMeta picks the header that bbolt will use: the newer of those that are valid.
func currentMeta(r io.ReaderAt, fileSize int64) (meta, error) {
	if fileSize == 0 {
		return meta{}, errBlank
	}
	first, err := readMeta(r, 0)
	if err != nil {
		return meta{}, err
	}
	offset := pageSize
	if first.valid {
		offset = first.pageSize
	}
	m, err := readMeta(r, int64(offset))
	if err != nil {
		return meta{}, err
	}
	hasMagic := first.hasMagic || m.hasMagic
	if !m.valid || first.valid && first.txid >= m.txid {
		m = first
	}
	switch {
	case !hasMagic, m.valid && m.version != boltVersion:
		return m, errForeign
	case !m.valid:
		return m, damagef("no header is valid")
	case first.valid && m.txid <= 1:
		// The first commit overwrites the first header. Until then the file is a
		// creation that was cut short, however little of it is there.
		return m, errBlank
	case m.pageSize < 512 || m.pages > uint64(fileSize)/uint64(m.pageSize) || m.txid <= 1:
		return m, damagef("it is cut short")
	}
	return m, nil
}

// readPages decides whose a file is, without bbolt, which might write to it. It
// checks all that bbolt reads on opening: the header, the list of free pages and
// the list of buckets.
func readPages(r io.ReaderAt, fileSize int64) (*pages, error) {
	m, err := currentMeta(r, fileSize)
	if err != nil {
		return nil, err
	}
	p := &pages{file: r, size: m.pageSize, count: m.pages, buckets: map[string][]byte{}}
	err = p.walk(m.root, nil, span{}, func(e element) error {
		if name := string(e.key); e.isBucket && (name == metaBucket || name == circuitsBucket || name == historyBucket) {
			p.buckets[name] = e.value
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(p.buckets) == 0 {
		return nil, errForeign
	}
	if err := p.checkFormat(); err != nil {
		return nil, err
	}
	if len(p.buckets) < 3 {
		return nil, damagef("a bucket is missing")
	}
	return p, p.readFreelist(m.freelist, m.root)
}

func (p *pages) checkFormat() error {
	key := []byte(formatKey)
	verdict := wire.ErrCorrupt
	err := p.walkBucket(metaBucket, span{key, key}, func(e element) error {
		if string(e.key) == formatKey {
			verdict = wire.DecodePositional(key, e.value, func(*wire.Positional) {})
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case errors.Is(verdict, wire.ErrNewer):
		return hint.With(fmt.Errorf("the file was %w, and was left alone", verdict), "upgrade cb")
	case verdict != nil:
		return damagef("it has no format version")
	}
	return nil
}
