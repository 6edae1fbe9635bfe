package wire

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"
)

var key = []byte("key")

type item struct {
	count, added int
	unknown      string
}

// sample has the fields of two releases. Those named added are the newer one's.
type sample struct {
	text, added string
	count       int
	on          bool
	length      time.Duration
	share       float64
	at          time.Time
	times       []time.Time
	items       []item
	vital       int
}

func (s *sample) fields(newer bool) func(*Fields) {
	return func(f *Fields) {
		f.String(1, &s.text)
		if newer {
			f.String(2, &s.added)
		}
		f.Below(3, &s.count, 1000)
		f.Bool(4, &s.on)
		f.Duration(5, &s.length)
		f.Float(6, &s.share)
		f.Time(7, &s.at)
		f.Times(8, &s.times)
		List(f, 9, &s.items, func(i *item) *string { return &i.unknown }, func(f *Fields, i *item) {
			if f.Count(1, &i.count); newer {
				f.Count(2, &i.added)
			}
		})
		if newer {
			f.Count(10|Vital, &s.vital)
		}
	}
}

func full() sample {
	at := time.Unix(1e9, 1).UTC()
	return sample{
		text: "é\x00", added: "new", count: 999, on: true, length: time.Hour, share: 0.6, at: at,
		times: []time.Time{at, {}, at.Add(-time.Hour)}, items: []item{{}, {count: 1, added: 2}},
	}
}

func encode(t *testing.T, unknown string, fields func(*Fields)) []byte {
	t.Helper()
	value, err := Encode(key, unknown, fields)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestRoundTrip(t *testing.T) {
	for _, want := range []sample{{}, full()} {
		var got sample
		if unknown, err := Decode(key, encode(t, "", want.fields(true)), got.fields(true)); err != nil || unknown != "" || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %q, %v; want %+v", got, unknown, err, want)
		}
	}
}

func TestAnOlderReleaseKeepsWhatItDoesNotKnow(t *testing.T) {
	written, older := full(), sample{}
	unknown, err := Decode(key, encode(t, "", written.fields(true)), older.fields(false))
	if err != nil {
		t.Fatal(err)
	}
	older.count, written.count = 7, 7
	if got, want := encode(t, unknown, older.fields(false)), encode(t, "", written.fields(true)); !bytes.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestABadValueIsNotEncoded(t *testing.T) {
	for _, s := range []sample{
		{count: 1000}, {count: -1}, {length: -1}, {share: math.NaN()}, {share: -1}, {items: []item{{count: -1}}},
		{at: time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)},
	} {
		if value, err := Encode(key, "", s.fields(true)); err == nil || value != nil {
			t.Errorf("%+v gives %q, %v", s, value, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	refuse := func(why string, value []byte, want error) {
		t.Helper()
		if _, err := Decode(key, value, new(sample).fields(false)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", why, err, want)
		}
	}
	refuse("a newer version", Seal(TaggedVersion+1, key, nil), ErrNewer)
	refuse("a vital field", encode(t, "", (&sample{vital: 1}).fields(true)), ErrNewer)
	refuse("version 0", Seal(0, key, nil), ErrMalformed)
	refuse("another key", Seal(TaggedVersion, []byte("other"), nil), ErrCorrupt)
	refuse("a number out of range", encode(t, "", func(f *Fields) { f.Count(3, new(1000)) }), ErrMalformed)
	refuse("a field of another kind", encode(t, "", func(f *Fields) { f.Count(9, new(1)) }), ErrMalformed)
	refuse("a length past the end", Seal(TaggedVersion, key, []byte{1<<2 | sizedBit, 100}), ErrMalformed)

	good := full()
	value := encode(t, "", good.fields(true))
	for bit := range 8 * len(value) {
		flipped := slices.Clone(value)
		flipped[bit/8] ^= 1 << (bit % 8)
		refuse("a flipped bit", flipped, ErrCorrupt)
		refuse("a cut", value[:bit/8], ErrCorrupt)
	}
}

func TestPositionalValuesHaveExactlyTheirFields(t *testing.T) {
	text := func(v *string) func(*Positional) { return func(p *Positional) { p.String(v) } }
	var got string
	if err := DecodePositional(key, EncodePositional(key, text(new("é"))), text(&got)); err != nil || got != "é" {
		t.Errorf("got %q, %v", got, err)
	}
	for why, body := range map[string]string{"a length past the end": "\x09a", "a field too many": "\x01a\x00"} {
		if err := DecodePositional(key, Seal(PositionalVersion, key, []byte(body)), text(&got)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", why, err)
		}
	}
}
