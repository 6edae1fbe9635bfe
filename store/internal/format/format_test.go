package format

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/internal/wire"
)

var must = testbed.Must

// filled gives every field a value of its own, so that a field that is added to a type
// and not to the format fails the tests.
func filled[T any]() *T {
	v := new(T)
	fill(reflect.ValueOf(v).Elem(), new(int))
	return v
}

func fill(v reflect.Value, n *int) {
	*n = *n%200 + 1
	if at, isTime := v.Addr().Interface().(*time.Time); isTime {
		*at = time.Unix(1e9, int64(*n)).UTC()
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString("é" + string(rune('0'+*n)))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Uint64:
		v.SetUint(1<<63 + uint64(*n))
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(*n))
	case reflect.Float64:
		v.SetFloat(float64(*n) / 3)
	case reflect.Struct:
		for field, value := range v.Fields() {
			isFoundOut := v.Type() == reflect.TypeFor[breaker.Run]() && (field.Name == "State" || field.Name == "Step")
			if !isFoundOut {
				fill(value, n)
			}
		}
	default:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			fill(v.Index(i), n)
		}
	}
}

func same(t *testing.T, got, want any, err error) {
	t.Helper()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
}

func allOps() []breaker.Op {
	return []breaker.Op{
		filled[breaker.Request](), filled[breaker.Finish](), filled[breaker.Loss](), filled[breaker.Reset](), filled[breaker.PutOnHold](),
		filled[breaker.Resume](), filled[breaker.Delivery](), filled[breaker.DropAlerts](), filled[breaker.HookRan](), filled[breaker.Pinged](),
		&breaker.Pinged{}, filled[breaker.SetSchedule](), filled[breaker.RemoveSchedule](), filled[breaker.Review](),
		filled[breaker.Mute](), filled[breaker.Complain](), filled[breaker.Relay](),
		filled[breaker.RecordTimer](), filled[breaker.RemoveTimer](), filled[breaker.SaveCursor](),
	}
}

func TestEveryFieldComesBack(t *testing.T) {
	c := filled[breaker.Circuit]()
	value, err := EncodeCircuit(c)
	must(t, err)
	circuit, err := DecodeCircuit(c.Name, value)
	same(t, &circuit, c, err)

	value, err = EncodeRun(filled[breaker.Run]())
	must(t, err)
	run, err := DecodeRun(value)
	same(t, &run, filled[breaker.Run](), err)

	value, err = EncodeOutput(nil, filled[store.KeptOutput]())
	must(t, err)
	output, err := DecodeOutput(nil, value)
	same(t, &output, filled[store.KeptOutput](), err)

	for _, want := range allOps() {
		value, err = EncodeOp("a", want)
		must(t, err)
		op, err := DecodeOp("a", value)
		same(t, op, want, err)
	}
}

// FuzzRecord gives its input a true checksum, to reach the fields behind it. Whatever
// decodes must be safe to apply ops to, and must read back as it was.
func FuzzRecord(f *testing.F) {
	body := func(value []byte, _ error) []byte { return value[1 : len(value)-4] }
	for _, op := range allOps() {
		f.Add(false, body(EncodeCircuit(filled[breaker.Circuit]())), body(EncodeOp("a", op)))
	}
	f.Add(true, make([]byte, 58), []byte{})
	f.Fuzz(func(t *testing.T, first bool, record, change []byte) {
		version := map[bool]byte{true: wire.PositionalVersion, false: wire.CurrentVersion}[first]
		_, _ = DecodeRun(wire.Seal(wire.CurrentVersion, runKey, change))
		c, err := DecodeCircuit("a", wire.Seal(version, []byte("a"), record))
		if errors.Is(err, wire.ErrCorrupt) {
			t.Fatal("a value whose checksum holds is taken for damage")
		} else if err != nil {
			return
		}
		if value, err := EncodeCircuit(&c); err == nil || !first {
			again, err := DecodeCircuit("a", value)
			same(t, again, c, err)
		}
		ops := allOps()
		if op, err := DecodeOp("a", wire.Seal(wire.CurrentVersion, []byte("a"), change)); err == nil {
			ops = append(ops, op)
		}
		for _, op := range ops {
			ev := c.Apply(op, time.Unix(1.8e9, 0))
			positions, _ := EncodeEntries("a", ev.Logged)
			_, err := DecodeHistory(&ev.Circuit, positions, nil)
			must(t, err)
		}
	})
}
