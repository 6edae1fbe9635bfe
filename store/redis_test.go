package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/testbed"
	"cb/internal/wire"
)

func TestURLs(t *testing.T) {
	for location, want := range map[string]string{
		"redis://host":                           "tcp host:6379 : 0 cb: redis://host",
		" REDIS://u:p%40ss@host:7/2?prefix=a*: ": "tcp host:7 u:p@ss 2 a*: redis://host:7/2?prefix=a*:",
		"rediss://:p@ss@[::1]?prefix=":           "tcp [::1]:6379 :p@ss 0  rediss://[::1]?prefix=",
		"unix://u:pass@/run/redis?db=3":          "unix /run/redis u:pass 3 cb: unix:///run/redis?db=3",
	} {
		s := open(t, location).Store.(*server)
		o := s.options
		equal(t, location, fmt.Sprintf("%s %s %s:%s %d %s %s", o.Network, o.Addr, o.Username, o.Password, o.DB, s.prefix, s), want)
	}
}

func TestMalformedURLsAreRefusedWithoutAQuote(t *testing.T) {
	for _, location := range []string{
		"redis://", "redis://:secret@", "redis:secret", "redis:/:secret@host", "http://:secret@host", "unix://secret", "unix://:secret@",
		"redis://:secret%zz@host", "redis://:secret#@host", "redis://secret:1#2@host", "redis://secret:1/2@host", "redis://secret:1?prefix=@host",
		"redis://host:99999", "redis://host/secret", "redis://host?db=-1", "redis://host?password=secret", "redis://host?prefix=a&prefix=secret",
	} {
		if _, err := Open(location, Options{}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", location, err)
		}
	}
}

func TestPrefixesAndDatabasesShareNothing(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	r.Do("SET", "theirs", "x")
	queries := []string{"", "?db=1", "?prefix=cb:team:", "?prefix=cb:circuit*", "?prefix=cb:circuit", "?prefix=c*", "?prefix="}
	for i, query := range queries {
		open(t, r.URL()+query).mustRun("index", "team:index", fmt.Sprint("own", i))
	}
	for i, query := range queries {
		s := open(t, r.URL()+query)
		equal(t, query, s.names(), fmt.Sprint("index own", i, " team:index"))
		equal(t, "successes", s.list("index")[0].Totals.Successes, 1)
		_, err := s.Delete(t.Context(), strings.Fields(s.names()), always)
		must(t, err)
	}
	equal(t, "keys left", fmt.Sprint(r.Do("KEYS", "*")), "[theirs]")
}

func TestARecordThatDoesNotReadIsReportedAndKept(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s := open(t, r.URL())
	s.mustRun("bad", "good")
	for value, words := range map[string]string{
		"":        "corrupt",
		"garbage": "corrupt",
		string(wire.Seal(formatVersion+1, []byte("bad"), nil)): "newer cb",
	} {
		r.Do("SET", "cb:circuit*bad", value)
		failsWith(t, s.run(t.Context(), "bad"), words)
		_, err := s.Delete(t.Context(), []string{"bad"}, always)
		failsWith(t, err, words)
		l, err := s.List(t.Context())
		failsWith(t, err, words)
		equal(t, "circuits that still list", len(l.Circuits), 1)
		equal(t, "the record", r.Do("GET", "cb:circuit*bad"), any(value))
	}
}

func TestAServerThatCannotSaveFailsEvenALook(t *testing.T) {
	t.Parallel()
	for words, fault := range map[string]func(*testbed.Redis){
		"READONLY":        func(r *testbed.Redis) { r.Do("REPLICAOF", "127.0.0.1", testbed.FreePort(t)) },
		"OOM":             func(r *testbed.Redis) { r.Do("CONFIG", "SET", "maxmemory", "1") },
		"NOAUTH":          func(r *testbed.Redis) { r.Do("CONFIG", "SET", "requirepass", "secret") },
		"refused":         (*testbed.Redis).Stop,
		"does not answer": (*testbed.Redis).Freeze,
	} {
		r := testbed.StartRedis(t)
		fault(r)
		ctx := t.Context()
		if words == "does not answer" {
			ctx = briefly(t)
		}
		failsWith(t, open(t, r.URL()).Update(ctx, "a", look), words)
	}
}

func TestARestartedServerIsDialledAgain(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s := open(t, r.URL())
	s.mustRun("a")
	r.Stop()
	r.Start()
	s.mustRun("b")
	equal(t, "circuits", s.names(), "b")
}

func TestAChangeDuringADeleteIsTestedAgain(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s, other := open(t, r.URL()), open(t, r.URL())
	s.mustRun("a")
	deleted, err := s.Delete(t.Context(), []string{"a"}, func(c *breaker.Circuit, _ time.Time) bool {
		other.mustRun("a")
		return c.Entries == 1
	})
	must(t, err)
	equal(t, "deleted", len(deleted), 0)
	equal(t, "circuits", s.names(), "a")
}

func TestALostLeaseWarnsOnceAndSparesTheNewOwner(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s := open(t, r.URL())
	must(t, s.Acquire(t.Context(), "stolen"))
	must(t, s.Acquire(t.Context(), "gone"))
	if life := r.Do("PTTL", "cb:lease*gone").(int64); life <= 0 || life > 15_000 {
		t.Errorf("a lease outlives its owner by %d ms", life)
	}
	r.Do("SET", "cb:lease*stolen", "theirs")
	r.Do("DEL", "cb:lease*gone")
	testbed.Until(t, "both renewals warn", func() bool { return len(s.warned()) == 2 })
	equal(t, "the lease that nobody took is taken again", r.Do("EXISTS", "cb:lease*gone"), any(int64(1)))

	s.Release(t.Context())
	equal(t, "leases left", fmt.Sprint(r.Do("KEYS", "cb:lease*")), "[cb:lease*stolen]")
	equal(t, "owner", r.Do("GET", "cb:lease*stolen"), any("theirs"))
	equal(t, "warnings", len(s.warned()), 2)
}
