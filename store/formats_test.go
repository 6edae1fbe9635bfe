package store_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/file"
	"cb/store/redis"
	"cb/store/storetest"
)

var must = testbed.Must

func TestMain(m *testing.M) {
	storetest.Main(m, func(location string, options store.Options) (store.Store, error) {
		if config.IsURL(location) {
			return redis.Open(location, options)
		}
		return file.Open(location, options), nil
	})
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// copyOf returns the path of a copy of the first file, with the others beside it.
func copyOf(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(dir, name), read(t, "../testdata/"+name), 0o600))
	}
	return filepath.Join(dir, names[0])
}

func inFile(t *testing.T, path string, use func(circuits, history *bolt.Bucket) error) {
	db, err := bolt.Open(path, 0, nil)
	must(t, err)
	defer db.Close()
	must(t, db.Update(func(tx *bolt.Tx) error { return use(tx.Bucket([]byte("cb.circuits")), tx.Bucket([]byte("cb.history"))) }))
}

// onServer puts the values of a file of format 1 on a server, under keys that are spelled out here.
func onServer(t *testing.T, path string) *testbed.Redis {
	r := testbed.StartRedis(t)
	inFile(t, path, func(circuits, history *bolt.Bucket) error {
		must(t, circuits.ForEach(func(name, value []byte) error {
			r.Do("SADD", "cb:index*", name)
			r.Do("SET", "cb:circuit*"+string(name), value)
			return nil
		}))
		return history.ForEach(func(key, value []byte) error {
			r.Do("HSET", "cb:history*"+string(key[:len(key)-2]), int(key[len(key)-1]), value)
			return nil
		})
	})
	return r
}

// asStored leaves out what the upgrade of a record works out, which package format tests.
func asStored(c breaker.Circuit) breaker.Circuit {
	c.Incident, c.LastFailure, c.Stall.Lasting = breaker.Incident{}, breaker.FailedRun{}, false
	c.WaivedUntil, c.Job, c.Observed = time.Time{}, breaker.Job{}, false
	c.Past = breaker.Past{Today: c.Past.Today, Days: c.Past.Days, Outages: c.Past.Outages}
	c.Queues = slices.DeleteFunc(slices.Concat(c.Queues), func(q breaker.Queue) bool { return len(q.Alerts) == 0 })
	for i, q := range c.Queues {
		c.Queues[i].Alerts = slices.Clone(q.Alerts)
		for j := range q.Alerts {
			c.Queues[i].Alerts[j].LastFailure = breaker.FailedRun{}
		}
	}
	c.Queues = append([]breaker.Queue(nil), c.Queues...)
	return c
}

type storedCircuit struct {
	circuit breaker.Circuit
	history []breaker.Entry
}

// format1 is what testdata/format-1.db holds. Neither may ever change.
func format1() []storedCircuit {
	at := func(second int) time.Time { return time.Date(2026, 3, 1, 4, 0, second, 120_000_001, time.UTC) }
	success := breaker.Entry{Time: at(1), Outcome: breaker.Success, Count: 1, Host: "one", Duration: time.Second}
	opening := breaker.Entry{Time: at(2), Outcome: breaker.Failure, Reason: "timeout", Count: 1, Host: "two", ExitCode: 124, Duration: time.Hour, Change: breaker.Opened}
	failedTrial := breaker.Entry{Time: at(3), Outcome: breaker.Failure, Count: 1, Host: "one", ExitCode: 255, Change: breaker.TrialFailed}
	skips := breaker.Entry{Time: at(5), Since: at(4), Outcome: breaker.Skipped, Reason: "open", Count: 2, Host: "one"}
	recovery := breaker.Entry{Time: at(6), Outcome: breaker.Success, Count: 1, Host: "one", Change: breaker.Recovered}
	ignored := breaker.Entry{Time: at(7), Outcome: breaker.Ignored, Reason: "interrupted", Count: 1, Host: "one", ExitCode: 130, Late: true}
	reset := breaker.Entry{Time: at(8), Outcome: breaker.WasReset, Count: 1, Host: "one"}
	held := breaker.Entry{Time: at(9), Outcome: breaker.WasHeld, Reason: "upgrade", Count: 1, Host: "one"}

	stored := []storedCircuit{
		{breaker.Circuit{
			Name: "backup.sh-1a2b3c4d", Command: "./backup.sh 'a b'", Directory: "/srv", Generation: 3, Failures: 1,
			Window: breaker.Window{Len: 1000, Failed: [16]uint64{0: 0b101, 15: 1 << 39}},
			Totals: breaker.Totals{Successes: 1200, Failures: 4, Ignored: 1, Skips: 2, Opens: 1},
		}, []breaker.Entry{success, opening, skips, recovery, ignored, reset}},
		{breaker.Circuit{
			Name: "half-open", Generation: 1, Totals: breaker.Totals{Successes: 1, Failures: 1, Opens: 1},
			Outage: breaker.Outage{Since: at(2), Reason: "1 failure", Passed: []uint64{1 << 63}, WaitFrom: at(2)},
			Trials: []breaker.Trial{{ID: 7, Since: at(6), Limit: time.Minute, Registered: true}, {ID: 8, Since: at(7), Limit: time.Hour}},
		}, []breaker.Entry{opening, success}},
		{breaker.Circuit{Name: "held", Generation: 1, Hold: breaker.Hold{Since: at(9), Reason: "upgrade"}}, []breaker.Entry{success, held}},
		{breaker.Circuit{Name: "held for a time", Generation: 1, Hold: breaker.Hold{Since: at(9), For: time.Hour, Reason: "upgrade"}}, []breaker.Entry{held}},
		{breaker.Circuit{
			Name: "open", Generation: 2, Failures: 4, Skipped: 2, LastExit: 255, LastError: "no route\n\x1b\xff",
			Outage: breaker.Outage{Since: at(2), Reason: "3 failures in a row", FailedTrials: 1, WaitFrom: at(3), Wait: breaker.Cooldown{Time: 2 * time.Minute}},
		}, []breaker.Entry{opening, failedTrial, skips}},
		{breaker.Circuit{
			Name: "open 備份", Generation: 1, Failures: 1, LastExit: 124,
			Outage: breaker.Outage{Since: at(2), Reason: "exit code 124", WaitFrom: at(2), Wait: breaker.Cooldown{Runs: 4}},
		}, []breaker.Entry{opening}},
	}
	for i := range stored {
		c, history := &stored[i].circuit, stored[i].history
		c.Created, c.LastSuccess, c.LastAttempt, c.LastCall = at(0), at(1), at(3), at(5)
		c.Calls = []time.Time{at(0), at(4)}
		for i := range history {
			c.Recent, history[i].Serial = append(c.Recent, history[i].Outcome), i
		}
		c.Entries, c.Inherited, c.Latest = len(history), len(history), history[len(history)-1]
		if c.Latest.Outcome == breaker.Success {
			c.SuccessBegan = c.Latest.Time.Add(-c.Latest.Duration)
		}
	}
	return stored
}

func TestFormat1OpensWholeAndMigratesOneRecordAtATime(t *testing.T) {
	for name, load := range map[string]func(*testing.T) string{
		"file":  func(t *testing.T) string { return copyOf(t, "format-1.db") },
		"redis": func(t *testing.T) string { return onServer(t, copyOf(t, "format-1.db")).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			s, want := storetest.Open(t, load(t)), format1()
			compare := func() {
				t.Helper()
				var got []storedCircuit
				for _, c := range s.All() {
					got = append(got, storedCircuit{asStored(c), s.History(c.Name).Entries})
				}
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("got  %+v\nwant %+v", got, want)
				}
			}
			compare()
			for i := range want { // an op that changes as little as can be
				s.Do(store.Change{Name: want[i].circuit.Name, Op: &breaker.Pinged{Failed: true}})
				want[i].circuit = asStored(want[i].circuit.Apply(&breaker.Pinged{Failed: true}, time.Now()).Circuit)
				compare()
			}

			s.Do(store.Change{Name: "open", Op: &breaker.Request{Caller: breaker.Caller{Host: "one"}, Force: true, Overlap: "another"}})
			s.MustRun(slices.Repeat([]string{"open"}, store.HistoryLimit)...)
			storetest.Equal(t, "old failures after a hundred more runs", slices.Equal(s.History("open").Failures, want[4].history[:2]), true)
			storetest.Equal(t, "warnings", len(s.Warned()), 0)
		})
	}
}
