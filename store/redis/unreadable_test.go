package redis

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/internal/wire"
	"cb/store/storetest"
)

func TestUnreadableValues(t *testing.T) {
	t.Parallel()
	// spoil empties the spoiled circuit's key of a kind, and gives the command that key.
	spoil := func(kind, command string, args ...any) func(*testing.T, string) {
		return func(t *testing.T, url string) {
			server := goredis.NewClient(&goredis.Options{Network: "unix", Addr: strings.TrimPrefix(url, "unix://")})
			defer server.Close()
			key := "cb:" + kind + "*" + storetest.Spoiled
			testbed.Must(t, server.Del(t.Context(), key).Err())
			testbed.Must(t, server.Do(t.Context(), append([]any{command, key}, args...)...).Err())
		}
	}
	newer := wire.Seal(wire.CurrentVersion+1, []byte(storetest.Spoiled), nil)
	newerOp := fmt.Sprintf("%s%0*d%0*d%s", idText(1), stampSize, 1, lengthSize, len(newer), newer)
	faults := map[string]storetest.Fault{
		"an empty record":  {Spoil: spoil("circuit", "SET", "")},
		"a corrupt record": {Spoil: spoil("circuit", "SET", "junk")},
		"a corrupt log":    {Spoil: spoil("log", "SET", "junk")},
		"a corrupt entry":  {Spoil: spoil("history", "HSET", "h0", "junk")},
		"a corrupt outage": {Spoil: spoil("outages0", "HSET", "0", "junk")},
		"a corrupt output": {Spoil: spoil("output", "HSET", "f0", "junk")},
		"a newer record":   {Spoil: spoil("circuit", "SET", newer), Newer: true},
		"a newer op waits": {Spoil: spoil("log", "SET", newerOp), Newer: true},
	}
	for _, kind := range []string{"circuit", "log", "history", "outages0", "output"} {
		faults["a list for "+kind] = storetest.Fault{Spoil: spoil(kind, "RPUSH", "junk")}
	}
	storetest.RunFaults(t, func(t *testing.T) string { return testbed.StartRedis(t).URL() }, faults)
}

// What only serves the keeping of a circuit is begun afresh, and costs no result.
func TestAKeyOfTheWrongTypeThatIsWrittenToIsReplaced(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s := storetest.Open(t, r.URL())
	s.MustRun("a")
	for _, key := range []string{"history*a", "output*a", "kept*a", "runs*a", "runs*"} {
		r.Do("DEL", "cb:"+key)
		r.Do("RPUSH", "cb:"+key, "junk")
	}
	storetest.Equal(t, "runs at first", len(s.Registered("")), 0)
	view, err := s.Query(t.Context(), store.Query{Name: "a", Run: &breaker.Run{ID: 1, Circuit: "a"}})
	testbed.Must(t, cmp.Or(err, view.Unwritable))
	storetest.Equal(t, "runs", len(s.Registered("")), 1)
	s.Do(store.Change{Name: "a", Op: storetest.Result(breaker.Success, 0), Output: &store.KeptOutput{}, Registration: view.Registration})
	got := [3]int{len(s.History("a").Entries), len(s.Kept("a")), len(s.Registered(""))}
	storetest.Equal(t, "entries, outputs and runs", got, [3]int{1, 1, 0})
}

func TestAnUnreadableRegistrationHidesNoOther(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s := storetest.Open(t, r.URL())
	for id := range uint64(4) {
		_, err := s.Query(t.Context(), store.Query{Name: "a", Run: &breaker.Run{ID: id, Circuit: "a"}})
		testbed.Must(t, err)
	}
	r.Do("SET", "cb:run*"+idText(1), "junk")
	r.Do("APPEND", "cb:run*"+idText(2), "junk")
	r.Do("DEL", "cb:run*"+idText(3))
	r.Do("RPUSH", "cb:run*"+idText(3), "junk")
	storetest.Equal(t, "runs", len(s.Registered("")), 1)
	_, err := s.Query(t.Context(), store.Query{Name: "a"})
	testbed.Must(t, err)
}
