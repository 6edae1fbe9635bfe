package wire

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"
)

type sample struct {
	text   string
	count  int
	on     bool
	length time.Duration
	times  []time.Time
}

func (s *sample) fields(c *Codec) {
	c.String(&s.text)
	c.Below(&s.count, 1000)
	c.Bool(&s.on)
	c.Duration(&s.length)
	List(c, &s.times, c.Time)
}

func TestRoundTrip(t *testing.T) {
	for _, want := range []sample{{}, {"é\x00", 999, true, time.Hour, []time.Time{{}, time.Unix(1e9, 1).UTC()}}} {
		var got sample
		if err := Decode(1, []byte("key"), Encode(1, []byte("key"), want.fields), got.fields); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	key, good := []byte("key"), &sample{text: "text"}
	number := func(n uint64) func(*Codec) { return func(c *Codec) { c.Uint64(&n) } }
	refuse := func(why string, value []byte, want error) {
		t.Helper()
		if err := Decode(1, key, value, new(sample).fields); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", why, err, want)
		}
	}
	refuse("a newer version", Encode(2, key, number(7)), ErrNewer)
	refuse("version 0", Encode(0, key, good.fields), ErrCorrupt)
	refuse("another key", Encode(1, []byte("other"), good.fields), ErrCorrupt)
	refuse("a number out of range", Encode(1, key, (&sample{count: 1000}).fields), ErrCorrupt)
	refuse("a length past the end", Encode(1, key, number(1<<40)), ErrCorrupt)
	refuse("a field too many", Encode(1, key, func(c *Codec) { good.fields(c); number(0)(c) }), ErrCorrupt)

	value := Encode(1, key, good.fields)
	for bit := range 8 * len(value) {
		flipped := slices.Clone(value)
		flipped[bit/8] ^= 1 << (bit % 8)
		refuse("a flipped bit", flipped, ErrCorrupt)
		refuse("a cut", value[:bit/8], ErrCorrupt)
	}
}
