package redis

import (
	"encoding/binary"
	"errors"
	"reflect"
	"time"
)

// The kinds of MessagePack that a script's arguments need. Lua on a server can read no other
// format that is safe for bytes.
const (
	packFalse  = 0xc2
	packTrue   = 0xc3
	packInt    = 0xd3
	packString = 0xdb
	packList   = 0xdd
	packTable  = 0xdf
)

// pack encodes a script's arguments. A struct becomes a table with the names of its fields, and
// a time.Duration becomes microseconds.
func pack(args any) []byte { return appendValue(nil, reflect.ValueOf(args)) }

func appendValue(out []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.Bool && v.Bool():
		return append(out, packTrue)
	case kind == reflect.Bool:
		return append(out, packFalse)
	case v.Type() == reflect.TypeFor[time.Duration]():
		return binary.BigEndian.AppendUint64(append(out, packInt), uint64(time.Duration(v.Int()).Microseconds()))
	case kind == reflect.String:
		return appendString(out, v.String())
	case v.Type() == reflect.TypeFor[[]byte]():
		return append(appendHead(out, packString, v.Len()), v.Bytes()...)
	case kind == reflect.Slice:
		out = appendHead(out, packList, v.Len())
		for i := range v.Len() {
			out = appendValue(out, v.Index(i))
		}
		return out
	default:
		out = appendHead(out, packTable, v.NumField())
		for i := range v.NumField() {
			out = appendValue(appendString(out, v.Type().Field(i).Name), v.Field(i))
		}
		return out
	}
}

func appendString(out []byte, text string) []byte {
	return append(appendHead(out, packString, len(text)), text...)
}

func appendHead(out []byte, kind byte, size int) []byte {
	return binary.BigEndian.AppendUint32(append(out, kind), uint32(size))
}

var errOddReply = errors.New("the server's reply is not what cb's script returns")

// unpack fills a result from a script's reply. What is missing from the reply, or is Lua's
// false, stays zero.
func unpack(reply, result any) error { return fill(reflect.ValueOf(result).Elem(), reply) }

func fill(v reflect.Value, reply any) error {
	number, isNumber := reply.(int64)
	text, isText := reply.(string)
	list, isList := reply.([]any)
	switch kind, wantsBytes := v.Kind(), v.Type() == reflect.TypeFor[[]byte](); {
	case reply == nil:
	case isNumber && kind == reflect.Bool:
		v.SetBool(number == 1)
	case isNumber && kind == reflect.Int:
		v.SetInt(number)
	case isText && kind == reflect.String:
		v.SetString(text)
	case isText && wantsBytes:
		v.SetBytes([]byte(text))
	case isList && kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(list), len(list)))
		return fillEach(v.Index, list)
	case isList && kind == reflect.Struct && len(list) <= v.NumField():
		return fillEach(v.Field, list)
	default:
		return errOddReply
	}
	return nil
}

func fillEach(part func(int) reflect.Value, list []any) error {
	for i, item := range list {
		if err := fill(part(i), item); err != nil {
			return err
		}
	}
	return nil
}
