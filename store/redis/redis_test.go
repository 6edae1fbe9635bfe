package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/internal/wire"
	"cb/store/storetest"
)

func TestMain(m *testing.M) {
	storetest.Main(m, func(url string, options store.Options) (store.Store, error) { return Open(url, options) })
}

func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) string { return testbed.StartRedis(t).URL() })
}

func TestURLs(t *testing.T) {
	for location, want := range map[string]string{
		"redis://host":                           "[host:6379] :  0 cb: redis://host",
		" REDIS://u:p%40ss@host:7/2?prefix=a*: ": "[host:7] u:p@ss  2 a*: redis://host:7/2?prefix=a*:",
		"rediss://:p@ss@[::1]?prefix=":           "[[::1]:6379] :p@ss  0  rediss://[::1]?prefix=",
		"unix://u:pass@/run/redis?db=3":          "[/run/redis] u:pass  3 cb: unix:///run/redis?db=3",

		"redis+sentinel://u:p@a,[::1]:2/jobs/4?sentinel_username=v&sentinel_password=s+": "[a:26379 [::1]:2] u:p jobs 4 cb: redis+sentinel://a,[::1]:2/jobs/4",
		"rediss+cluster://a:1,b:2?ca=/ca.pem&prefix={x}:":                                "[a:1 b:2] :  0 {x}: rediss+cluster://a:1,b:2?ca=/ca.pem&prefix={x}:",
		"redis+cluster://a": "[a:6379] :  0 cb:{24177cfc} redis+cluster://a",
	} {
		a, err := parseURL(location)
		testbed.Must(t, err)
		storetest.Equal(t, location, fmt.Sprintf("%s %s:%s %s %d %s %s", a.hosts, a.user, a.password, a.master, a.db, a.prefix, a.display), want)
	}
}

var malformedURLs = []string{
	"redis://", "redis://:secret@", "redis:secret", "redis:/:secret@host", "http://:secret@host", "unix://secret", "unix://:secret@",
	"redis://:secret%zz@host", "redis://:secret#@host", "redis://secret:1#2@host", "redis://secret:1/2@host", "redis://secret:1?prefix=@host",
	"redis://host:99999", "redis://host/secret", "redis://host?db=-1", "redis://host?password=secret", "redis://host?prefix=a&prefix=secret",
	"redis://a,secret", "redis+secret://a", "redis+sentinel://:secret@a", "redis+sentinel://a,,b/m?sentinel_password=secret", "redis+cluster://a/1",
	"redis+cluster://a?prefix={}secret", "redis://a?ca=secret", "rediss://a?cert=secret", "redis://a?sentinel_password=secret",
}

func TestMalformedURLsAreRefusedWithoutAQuote(t *testing.T) {
	for _, location := range malformedURLs {
		if _, err := Open(location, store.Options{}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", location, err)
		}
	}
}

// Whatever is typed around a password, it is never shown.
func FuzzStoreURL(f *testing.F) {
	f.Add("redis+sentinel://u:", "@a:1,b:2/m/1?prefix=x")
	f.Add("rediss://:", "@[::1]?ca=a&cert=b&key=c")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "ZqXj"
		a, err := parseURL(before + password + after)
		isPassword := strings.Contains(a.password+a.sentinelPassword, password) && !strings.Contains(before+" "+after, password)
		if err != nil && strings.Contains(err.Error(), password) || err == nil && isPassword && strings.Contains(a.display, password) {
			t.Errorf("it shows as %q, %v", a.display, err)
		}
	})
}

func TestPrefixesAndDatabasesShareNothing(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	r.Do("SET", "theirs", "x")
	queries := []string{"", "?db=1", "?prefix=cb:team:", "?prefix=cb:circuit*", "?prefix=cb:circuit", "?prefix=c*", "?prefix="}
	for i, query := range queries {
		storetest.Open(t, r.URL()+query).MustRun("index", "team:index", fmt.Sprint("own", i))
	}
	for i, query := range queries {
		s := storetest.Open(t, r.URL()+query)
		storetest.Equal(t, query, s.Listed(), fmt.Sprint("index own", i, " team:index"))
		storetest.Equal(t, "successes", s.Circuit("index").Totals.Successes, 1)
		s.Forget(strings.Fields(s.Listed())...)
	}
	storetest.Equal(t, "keys left", fmt.Sprint(r.Do("KEYS", "*")), "[theirs]")
}

func TestARecordThatDoesNotReadIsReportedAndKept(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s := storetest.Open(t, r.URL())
	s.MustRun("bad", "good")
	for value, words := range map[string]string{
		"": "corrupt", "garbage": "corrupt", string(wire.Seal(wire.CurrentVersion+1, []byte("bad"), nil)): "newer cb",
	} {
		r.Do("SET", "cb:circuit*bad", value)
		_, err := s.Query(t.Context(), store.Query{Name: "bad", Run: &breaker.Run{ID: 1, Circuit: "bad"}})
		storetest.FailsWith(t, err, words)
		circuits, err := s.ReadAll(t.Context())
		storetest.FailsWith(t, err, words)
		storetest.Equal(t, "circuits that still list, and registrations", [2]int{len(circuits), len(s.Registered(""))}, [2]int{1, 0})
		storetest.Equal(t, "the record", r.Do("GET", "cb:circuit*bad"), any(value))
	}
}

func TestAServerThatCannotSaveCanStillBeLookedAt(t *testing.T) {
	t.Parallel()
	for words, fault := range map[string][]any{"READONLY": {"REPLICAOF", "127.0.0.1", testbed.FreePort(t)}, "OOM": {"CONFIG", "SET", "maxmemory", "1"}} {
		r := testbed.StartRedis(t)
		s := storetest.Open(t, r.URL())
		s.MustRun("a")
		r.Do(fault...)
		for _, run := range []*breaker.Run{nil, {ID: 1, Circuit: "a"}} {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			view, err := s.Query(ctx, store.Query{Name: "a", Run: run})
			cancel()
			testbed.Must(t, err)
			storetest.FailsWith(t, view.Unwritable, words)
			storetest.Equal(t, "read, and not registered", view.Circuit.Exists() && view.Registration == nil, true)
		}
	}
}

func TestANameThatDoesNotResolveIsTriedAgain(t *testing.T) {
	t.Parallel()
	const host = "no..name" // which a resolver refuses without asking anyone
	for _, url := range []string{"redis://" + host, "redis+sentinel://" + host + "/m", "redis+cluster://" + host} {
		_, err := storetest.Open(t, url).Query(storetest.Briefly(t), store.Query{Name: "a"})
		storetest.Equal(t, url+" is tried until the time is up", errors.Is(err, context.DeadlineExceeded), true)
		_, err = storetest.OpenAs(t, url, true).Names(t.Context())
		storetest.FailsWith(t, err, "no such host")
	}
}

func TestARestartedServerIsDialledAgain(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s := storetest.Open(t, r.URL())
	s.MustRun("a")
	r.Stop()
	r.Start()
	s.MustRun("b")
	storetest.Equal(t, "circuits", s.Listed(), "b")
}

func TestAChangeDuringADeleteIsTestedAgain(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s, other := storetest.Open(t, r.URL()), storetest.Open(t, r.URL())
	s.MustRun("a")
	deleted, err := s.Delete(t.Context(), []string{"a"}, func(c *breaker.Circuit, _ time.Time) bool {
		other.MustRun("a")
		return c.Entries == 1
	})
	testbed.Must(t, err)
	storetest.Equal(t, "deleted", len(deleted), 0)
	storetest.Equal(t, "circuits", s.Listed(), "a")
}

func TestALostLeaseWarnsOnceAndSparesTheNewOwner(t *testing.T) {
	t.Parallel()
	r := testbed.StartRedis(t)
	s := storetest.Open(t, r.URL())
	stolen, err := s.Lock(t.Context(), "stolen")
	testbed.Must(t, err)
	gone, err := s.Lock(t.Context(), "gone")
	testbed.Must(t, err)
	if life := r.Do("PTTL", "cb:lease*gone").(int64); life <= 0 || life > 15_000 {
		t.Errorf("a lease outlives its owner by %d ms", life)
	}
	r.Do("SET", "cb:lease*stolen", "theirs")
	r.Do("DEL", "cb:lease*gone")
	testbed.Until(t, "both renewals warn", func() bool { return len(s.Warned()) == 2 })
	testbed.Until(t, "the lease that nobody took is taken again", func() bool { return r.Do("EXISTS", "cb:lease*gone") == int64(1) })
	storetest.Equal(t, "the check of the stolen one", stolen.Check(t.Context()), store.ErrLeaseLost)
	storetest.Equal(t, "the check of the one that was taken again", gone.Check(t.Context()), store.ErrLeaseLost)

	stolen.Release(t.Context())
	gone.Release(t.Context())
	storetest.Equal(t, "leases left", fmt.Sprint(r.Do("KEYS", "cb:lease*")), "[cb:lease*stolen]")
	storetest.Equal(t, "owner", r.Do("GET", "cb:lease*stolen"), any("theirs"))
	storetest.Equal(t, "warnings", len(s.Warned()), 2)
}
