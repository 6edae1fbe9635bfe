package redis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/store/storetest"
)

func TestArgumentsComeBackFromLuaUnchanged(t *testing.T) {
	t.Parallel()
	type args struct {
		Yes, No bool
		Life    time.Duration
		Bytes   []byte
		Runs    []runName
	}
	type result struct {
		Yes, No      bool
		Microseconds int
		Bytes        []byte
		ID           string
	}
	long := []byte(strings.Repeat("\x00\xff", 40_000))
	const echo = "local a = cmsgpack.unpack(ARGV[1]) return {a.Yes, a.No, a.Life, a.Bytes, a.Runs[2].ID}"
	reply := testbed.StartRedis(t).Do("EVAL", echo, 0, pack(args{true, false, time.Hour, long, []runName{{}, {"a", "é"}}}))
	var got result
	testbed.Must(t, unpack(reply, &got))
	storetest.Equal(t, "unchanged", fmt.Sprint(got) == fmt.Sprint(result{true, false, 3_600_000_000, long, "é"}), true)
}

func TestAReplyOfAnotherShapeIsAnError(t *testing.T) {
	for _, reply := range []any{"OK", int64(1), []any{"OK"}, []any{int64(1), int64(1)}, []any{[]any{}}} {
		storetest.Equal(t, fmt.Sprint(reply), unpack(reply, new(owned)), errOddReply)
	}
}
