package redis

import (
	"fmt"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"cb/internal/test/testbed"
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
