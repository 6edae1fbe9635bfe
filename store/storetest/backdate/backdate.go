// Package backdate applies ops to a real store as if at other times, so that a test can give
// a circuit a year. Nothing in the product imports it.
package backdate

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/test/testbed"
	"cb/internal/test/testbed/example"
	"cb/store"
	"cb/store/file"
	"cb/store/internal/format"
	"cb/store/redis"
)

var must = testbed.Must

// Apply takes the steps in the state file or on the server at a location.
func Apply(t testing.TB, location, name string, steps []example.Step) {
	t.Helper()
	var now time.Time
	options := store.Options{Warn: func(err error) { t.Error(err) }, Clock: func() time.Time { return now }}
	if !config.IsURL(location) {
		s := file.Open(location, options)
		for _, step := range steps {
			now = step.At
			_, err := s.Apply(t.Context(), store.Change{Name: name, Op: step.Op})
			must(t, err)
		}
		return
	}
	Log(t, location, name, steps)
	s, err := redis.Open(location, options)
	must(t, err)
	defer s.Close()
	_, err = s.Apply(t.Context(), store.Change{Name: name, Op: &breaker.Request{CanWait: true, Force: true}}) // it changes nothing, and saves the log
	must(t, err)
}

// Log leaves the steps in a server's log, as callers do that are killed before they save.
func Log(t testing.TB, url, name string, steps []example.Step) {
	t.Helper()
	var log []byte
	for _, step := range steps {
		op, err := format.EncodeOp(name, step.Op)
		must(t, err)
		log = fmt.Appendf(log, "%016x%016d%08d%s", rand.Uint64(), step.At.UnixMicro(), len(op), op)
	}
	options, err := goredis.ParseURL(url)
	must(t, err)
	client := goredis.NewClient(options)
	defer client.Close()
	must(t, client.Append(t.Context(), "cb:log*"+name, string(log)).Err())
	must(t, client.SAdd(t.Context(), "cb:index*", name).Err())
}
