package wire

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"
)

var key = []byte("key")

type item struct{ count int }

type sample struct {
	text   string
	count  int
	on     bool
	length time.Duration
	share  float64
	at     time.Time
	times  []time.Time
	items  []item
}

func (s *sample) fields(f *Fields) {
	f.String(1, &s.text)
	f.Below(3, &s.count, 1000)
	f.Bool(4, &s.on)
	f.Duration(5, &s.length)
	f.Float(6, &s.share)
	f.Time(7, &s.at)
	f.Times(8, &s.times)
	List(f, 9, &s.items, func(f *Fields, i *item) { f.Count(1, &i.count) })
}

func full() sample {
	at := time.Unix(1e9, 1).UTC()
	return sample{
		text: "é\x00", count: 999, on: true, length: time.Hour, share: 0.6, at: at,
		times: []time.Time{at, {}, at.Add(-time.Hour)}, items: []item{{}, {count: 1}},
	}
}

func encode(t *testing.T, fields func(*Fields)) []byte {
	t.Helper()
	value, err := Encode(key, fields)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestRoundTrip(t *testing.T) {
	for _, want := range []sample{{}, full()} {
		var got sample
		if err := Decode(key, encode(t, want.fields), got.fields); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestAFieldThatIsNotAskedForIsPassedOver(t *testing.T) {
	written, count := full(), 0
	if err := Decode(key, encode(t, written.fields), func(f *Fields) { f.Count(3, &count) }); err != nil || count != written.count {
		t.Errorf("got %d, %v", count, err)
	}
}

func TestABadValueIsNotEncoded(t *testing.T) {
	for _, s := range []sample{
		{count: 1000}, {count: -1}, {length: -1}, {share: math.NaN()}, {share: -1}, {items: []item{{count: -1}}},
		{at: time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)},
	} {
		if value, err := Encode(key, s.fields); err == nil || value != nil {
			t.Errorf("%+v gives %q, %v", s, value, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	refuse := func(why string, value []byte, want error) {
		t.Helper()
		if err := Decode(key, value, new(sample).fields); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", why, err, want)
		}
	}
	refuse("a newer version", Seal(CurrentVersion+1, key, nil), ErrNewer)
	refuse("version 0", Seal(0, key, nil), ErrMalformed)
	refuse("another key", Seal(CurrentVersion, []byte("other"), nil), ErrCorrupt)
	refuse("a number out of range", encode(t, func(f *Fields) { f.Count(3, new(1000)) }), ErrMalformed)
	refuse("a field of another kind", encode(t, func(f *Fields) { f.Count(9, new(1)) }), ErrMalformed)
	refuse("a length past the end", Seal(CurrentVersion, key, []byte{1<<2 | sizedBit, 100}), ErrMalformed)

	good := full()
	value := encode(t, good.fields)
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
	if err := DecodePositional(key, Seal(PositionalVersion, key, []byte("\x02é")), text(&got)); err != nil || got != "é" {
		t.Errorf("got %q, %v", got, err)
	}
	for why, body := range map[string]string{"a length past the end": "\x09a", "a field too many": "\x01a\x00"} {
		if err := DecodePositional(key, Seal(PositionalVersion, key, []byte(body)), text(&got)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", why, err)
		}
	}
}
