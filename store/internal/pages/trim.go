package pages

import (
	"encoding/binary"
	"slices"
)

// Trim takes the free pages at the end out of use, which bbolt never does, so that the caller can
// cut them off. The File is out of date afterwards.
//
// It commits as bbolt does: a new list of free pages goes into pages that are free, and only
// when that is on disk does a header point to it. So a kill or a power cut loses nothing.
func (p *File) Trim(w Writer) error {
	m, freelist := p.trimmed()
	if freelist == nil {
		return nil
	}
	if _, err := w.WriteAt(freelist, int64(m.freelist)*int64(p.size)); err != nil {
		return err
	}
	return m.commit(w)
}

// trimmed gives the header and the list of free pages that Trim is to write. The list is
// nil if the free pages are too scattered to hold it.
func (p *File) trimmed() (m meta, freelist page) {
	unused := slices.Clone(p.free)
	for i := range p.freelistPages {
		unused = append(unused, p.meta.freelist+i)
	}
	slices.Sort(unused)
	end := p.count
	for i := len(unused) - 1; i >= 0 && unused[i] == end-1; i-- {
		end--
	}
	for i, first := range p.free {
		listed, _ := slices.BinarySearch(unused, max(end, first))
		length := (pageHeaderSize+8*(1+listed))/p.size + 1
		after := first + uint64(length)
		if i+length <= len(p.free) && p.free[i+length-1] == after-1 {
			m = p.meta
			m.freelist, m.pages = first, max(end, after)
			free := slices.DeleteFunc(unused[:listed], func(id uint64) bool { return first <= id && id < after })
			return m, p.encodeFreelist(first, length, free)
		}
	}
	return m, nil
}

// encodeFreelist gives a list that takes up length pages, from the one numbered id.
func (p *File) encodeFreelist(id uint64, length int, free []uint64) page {
	order := binary.NativeEndian
	pg := appendPageHeader(make([]byte, 0, length*p.size), id, freelistPage, min(len(free), longList), length-1)
	if len(free) >= longList {
		pg = order.AppendUint64(pg, uint64(len(free)))
	}
	for _, id := range free {
		pg = order.AppendUint64(pg, id)
	}
	return pg[:cap(pg)]
}

func appendPageHeader(b []byte, id uint64, kind uint16, count, overflow int) []byte {
	order := binary.NativeEndian
	b = order.AppendUint64(b, id)
	b = order.AppendUint16(b, kind)
	b = order.AppendUint16(b, uint16(count))
	return order.AppendUint32(b, uint32(overflow))
}
