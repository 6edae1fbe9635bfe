package example

import (
	"math"
	"math/rand/v2"
	"reflect"
	"time"
)

// OddText would do harm in a terminal, a page, a metric or a shell that took it for more than text.
const OddText = "\x1b[2J\n<script>\"\\ $(touch /tmp/harm)"

// Forge changes a few parts of what a pointer leads to, into values that no store would have given.
func Forge(dice *rand.Rand, value any) {
	for range 1 + dice.IntN(4) {
		all := parts(dice, reflect.ValueOf(value).Elem())
		switch part := all[dice.IntN(len(all))]; {
		case part.Type() == reflect.TypeFor[time.Time]():
			part.Set(reflect.ValueOf(time.Date(oneOf(dice, 1, 2, 1969, 2300, 9999), 1, 1, 0, 0, 0, 0, time.UTC)))
		case part.CanInt():
			part.SetInt(oneOf[int64](dice, 0, 1, -1, 999, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64))
		case part.CanUint():
			part.SetUint(oneOf[uint64](dice, 0, math.MaxUint64))
		case part.CanFloat():
			part.SetFloat(oneOf(dice, 0, -1, 1e30))
		case part.Kind() == reflect.Bool:
			part.SetBool(!part.Bool())
		case part.Kind() == reflect.String:
			part.SetString(oneOf(dice, "", OddText, OddText))
		case part.Kind() == reflect.Slice && dice.IntN(2) == 0:
			part.Set(reflect.Append(part, reflect.Zero(part.Type().Elem())))
		default:
			part.SetZero()
		}
	}
}

// parts lists a value and all that is in it. Of a slice it takes one element, so that a long one does not drown the rest.
func parts(dice *rand.Rand, v reflect.Value) []reflect.Value {
	if !v.CanSet() {
		return nil
	}
	all := []reflect.Value{v}
	switch v.Kind() {
	case reflect.Pointer:
		all = append(all, parts(dice, v.Elem())...)
	case reflect.Struct:
		for _, field := range v.Fields() {
			all = append(all, parts(dice, field)...)
		}
	case reflect.Slice, reflect.Array:
		if v.Len() > 0 {
			all = append(all, parts(dice, v.Index(dice.IntN(v.Len())))...)
		}
	default:
	}
	return all
}

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }
