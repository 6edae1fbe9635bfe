package wire

import (
	"encoding/binary"
	"fmt"
)

// Tag names a field for good. The fields of a value are listed, and stored, in rising
// order of their tags. A tag is never given a second meaning.
type Tag uint32

// A field begins with a varint: its tag, shifted left by two, and this bit if a length and that
// many bytes follow. Without it, a varint does. The other bit means nothing.
const sizedBit = 1

// Fields is the body of a value. It writes the fields that it is shown, or reads into them.
// A field that is absent reads as zero, and one that is not asked for is passed over.
type Fields struct {
	in, out []byte
	reading bool
	err     error
}

// Encode frames the fields as a value to be kept under key. It fails on a field that would not
// read back.
func Encode(key []byte, fields func(*Fields)) ([]byte, error) {
	f := Fields{out: make([]byte, 0, 512)}
	if fields(&f); f.err != nil {
		return nil, f.err
	}
	return Seal(CurrentVersion, key, f.out), nil
}

// Decode fills the fields from a value found under key. Nothing keeps a reference to the value.
func Decode(key, value []byte, fields func(*Fields)) error {
	body, err := unseal(false, key, value)
	if err != nil {
		return err
	}
	f := Fields{in: body, reading: true}
	fields(&f)
	return f.err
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
	for len(f.in) > 0 {
		next, ok := f.peek()
		switch {
		case !ok:
			f.fail(ErrMalformed)
		case next.head>>2 >= uint64(tag):
			return next, next.head>>2 == uint64(tag)
		default:
			f.in = f.in[next.size:]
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
	f.out = binary.AppendUvarint(binary.AppendUvarint(f.out, uint64(tag)<<2|sized), number)
}

// reject fails on a field whose value is not allowed.
func (f *Fields) reject(tag Tag) {
	if f.reading {
		f.fail(ErrMalformed)
	} else {
		f.fail(fmt.Errorf("field %d has a value that cannot be stored", tag))
	}
}

func (f *Fields) fail(err error) {
	f.in = nil
	if f.err == nil {
		f.err = err
	}
}

// Struct codes a group of fields as one, which is left out if all are zero.
func (f *Fields) Struct(tag Tag, fields func(*Fields)) { f.group(tag, fields, false) }

// Variant is Struct for a group whose presence has a meaning, even with no fields.
func (f *Fields) Variant(tag Tag, fields func(*Fields)) { f.group(tag, fields, true) }

func (f *Fields) group(tag Tag, fields func(*Fields), evenIfEmpty bool) {
	inner := Fields{reading: f.reading}
	if f.reading {
		next, found := f.take(tag, sizedBit)
		if !found {
			return
		}
		inner.in = next.payload
	}
	fields(&inner)
	if inner.err != nil {
		f.fail(inner.err)
	} else if !f.reading && (len(inner.out) > 0 || evenIfEmpty) {
		f.put(tag, sizedBit, uint64(len(inner.out)))
		f.out = append(f.out, inner.out...)
	}
}

// List codes each item as a group of fields under the same tag.
func List[T any](f *Fields, tag Tag, list *[]T, fields func(*Fields, *T)) {
	for i := 0; i < len(*list) || f.reading && f.Has(tag); i++ {
		if f.reading {
			*list = append(*list, *new(T))
		}
		item := &(*list)[i]
		f.Variant(tag, func(f *Fields) { fields(f, item) })
	}
}
