package wire

import (
	"encoding/binary"
	"fmt"
)

// Tag names a field for good. The fields of a value are listed, and stored, in rising
// order of their tags. A tag is never given a second meaning.
type Tag uint32

// Vital is added to the tag of a field that a reader must understand. A release that
// does not know such a field gives ErrNewer, where it would pass over any other. A zero
// is not stored, so a vital field stops older readers only where it is in use.
const Vital Tag = 1 << 31

// A field begins with a varint: its tag, shifted left by two, and these bits.
const (
	sizedBit = 1 // a length and that many bytes follow; without it, a varint does
	vitalBit = 2
)

// Fields is the body of version 2. It writes the fields that it is shown, or reads
// into them. A field that is absent reads as zero.
//
// Fields that the listing does not mention are moved from in to out as their turn
// comes. Reading thus collects the unknown ones, and writing merges them back.
type Fields struct {
	in, out []byte
	reading bool
	err     error
}

// Encode frames the fields as a value to be kept under key, together with the unknown
// ones that Decode found. It fails on a field that would not read back.
func Encode(key []byte, unknown string, fields func(*Fields)) ([]byte, error) {
	f := Fields{in: []byte(unknown), out: make([]byte, 0, 512)}
	fields(&f)
	f.finish()
	if f.err != nil {
		return nil, f.err
	}
	return Seal(TaggedVersion, key, f.out), nil
}

// Decode fills the fields from a value found under key, and returns the unknown ones.
// Nothing keeps a reference to the value.
func Decode(key, value []byte, fields func(*Fields)) (unknown string, err error) {
	body, err := unseal(TaggedVersion, key, value)
	if err != nil {
		return "", err
	}
	f := Fields{in: body, reading: true}
	fields(&f)
	f.finish()
	return string(f.out), f.err
}

// Reading reports whether the fields are being filled.
func (f *Fields) Reading() bool { return f.reading }

// Has reports whether a value that is being read has the field.
func (f *Fields) Has(tag Tag) bool {
	_, found := f.seek(tag)
	return found
}

// field is the first one in Fields.in.
type field struct {
	head    uint64
	number  uint64
	payload []byte
	size    int
}

func (f *Fields) peek() (next field, ok bool) {
	head, headSize := binary.Uvarint(f.in)
	number, numberSize := binary.Uvarint(f.in[max(headSize, 0):])
	if headSize <= 0 || numberSize <= 0 {
		return next, false
	}
	next = field{head: head, number: number, size: headSize + numberSize}
	if head&sizedBit != 0 {
		if number > uint64(len(f.in)-next.size) {
			return next, false
		}
		next.payload = f.in[next.size:][:number]
		next.size += int(number)
	}
	return next, true
}

// seek passes over the fields before tag, and gives the next one if it has that tag.
func (f *Fields) seek(tag Tag) (next field, found bool) {
	return f.passBefore(uint64(tag &^ Vital))
}

func (f *Fields) finish() { f.passBefore(1 << 63) }

func (f *Fields) passBefore(tag uint64) (next field, found bool) {
	for previous := uint64(0); len(f.in) > 0; previous = next.head >> 2 {
		var ok bool
		next, ok = f.peek()
		switch {
		case !ok || next.head>>2 < previous:
			f.fail(ErrMalformed)
		case next.head>>2 >= tag:
			return next, next.head>>2 == tag
		case next.head&vitalBit != 0:
			f.fail(ErrNewer)
		default:
			f.out, f.in = append(f.out, f.in[:next.size]...), f.in[next.size:]
		}
	}
	return field{}, false
}

// take reads the field with that tag, if it is there.
func (f *Fields) take(tag Tag, sized uint64) (next field, found bool) {
	next, found = f.seek(tag)
	if !found {
		return field{}, false
	}
	if next.head&sizedBit != sized {
		f.reject(tag)
		return field{}, false
	}
	f.in = f.in[next.size:]
	return next, true
}

// put writes the beginning of a field: its tag, and its number or length.
func (f *Fields) put(tag Tag, sized, number uint64) {
	f.seek(tag)
	head := uint64(tag&^Vital)<<2 | sized
	if tag&Vital != 0 {
		head |= vitalBit
	}
	f.out = binary.AppendUvarint(binary.AppendUvarint(f.out, head), number)
}

// reject fails on a field whose value is not allowed.
func (f *Fields) reject(tag Tag) {
	if f.reading {
		f.fail(ErrMalformed)
	} else {
		f.fail(fmt.Errorf("field %d has a value that cannot be stored", tag&^Vital))
	}
}

func (f *Fields) fail(err error) {
	f.in = nil
	if f.err == nil {
		f.err = err
	}
}

// Struct codes a group of fields as one, which is left out if all are zero. Its
// unknown fields are kept in the string.
func (f *Fields) Struct(tag Tag, unknown *string, fields func(*Fields)) {
	f.group(tag, unknown, fields, false)
}

// Variant is Struct for a group whose presence has a meaning, even with no fields.
func (f *Fields) Variant(tag Tag, fields func(*Fields)) { f.group(tag, new(string), fields, true) }

func (f *Fields) group(tag Tag, unknown *string, fields func(*Fields), evenIfEmpty bool) {
	inner := Fields{in: []byte(*unknown), reading: f.reading}
	if f.reading {
		next, found := f.take(tag, sizedBit)
		if !found {
			return
		}
		inner.in = next.payload
	}
	fields(&inner)
	inner.finish()
	switch {
	case inner.err != nil:
		f.fail(inner.err)
	case f.reading:
		*unknown = string(inner.out)
	case len(inner.out) > 0 || evenIfEmpty:
		f.put(tag, sizedBit, uint64(len(inner.out)))
		f.out = append(f.out, inner.out...)
	}
}

// List codes each item as a group of fields under the same tag. The first function
// says where an item keeps its unknown fields.
func List[T any](f *Fields, tag Tag, list *[]T, unknown func(*T) *string, fields func(*Fields, *T)) {
	for i := 0; i < len(*list) || f.reading && f.Has(tag); i++ {
		if f.reading {
			*list = append(*list, *new(T))
		}
		item := &(*list)[i]
		f.group(tag, unknown(item), func(f *Fields) { fields(f, item) }, true)
	}
}
