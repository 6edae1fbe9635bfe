package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/internal/testbed"
	"cb/internal/wire"
)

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
			Trials: []breaker.Trial{{ID: 7, Since: at(6), Limit: time.Minute, Leased: true}, {ID: 8, Since: at(7), Limit: time.Hour}},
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
		c.Created, c.LastSuccess, c.SilentSince, c.LastAttempt, c.LastCall = at(0), at(1), at(2), at(3), at(5)
		c.Calls = []time.Time{at(0), at(4)}
		c.Entries, c.Latest = len(history), history[len(history)-1]
		for _, e := range history {
			c.Recent = append(c.Recent, e.Outcome)
		}
	}
	return stored
}

func TestFormat1OpensWhole(t *testing.T) {
	copyOfFile := func(t *testing.T) string {
		path := newPath(t)
		must(t, os.WriteFile(path, read(t, "../testdata/format-1.db"), 0o600))
		return path
	}
	// A server holds the same values as a file, under keys that are spelled out here.
	copyOnServer := func(t *testing.T) string {
		r := testbed.StartRedis(t)
		editBolt(t, copyOfFile(t), nil, func(tx *bolt.Tx) error {
			must(t, tx.Bucket([]byte("cb.circuits")).ForEach(func(name, value []byte) error {
				r.Do("SADD", "cb:index*", name)
				r.Do("SET", "cb:circuit*"+string(name), value)
				return nil
			}))
			return tx.Bucket([]byte("cb.history")).ForEach(func(key, value []byte) error {
				r.Do("HSET", "cb:history*"+string(key[:len(key)-2]), int(key[len(key)-1]), value)
				return nil
			})
		})
		return r.URL()
	}
	for name, load := range map[string]func(*testing.T) string{"file": copyOfFile, "redis": copyOnServer} {
		t.Run(name, func(t *testing.T) {
			s := open(t, load(t))
			var got []storedCircuit
			for _, c := range s.list() {
				got = append(got, storedCircuit{c, s.history(c.Name)})
			}
			if want := format1(); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
			s.mustRun("open")
			equal(t, "entries after one more run", len(s.history("open")), 4)
			equal(t, "warnings", len(s.warned()), 0)
		})
	}
}

// FuzzRecord gives its input a true checksum, to reach the fields behind it.
func FuzzRecord(f *testing.F) {
	for _, stored := range format1() {
		value := encodeCircuit(&stored.circuit)
		f.Add(value[1 : len(value)-4])
	}
	f.Fuzz(func(t *testing.T, fields []byte) {
		value := append([]byte{formatVersion}, fields...)
		value = binary.BigEndian.AppendUint32(value, crc32.ChecksumIEEE(slices.Concat([]byte("a"), value)))
		c, err := decodeCircuit("a", value)
		if err != nil {
			equal(t, "refused as corrupt", errors.Is(err, wire.ErrMalformed), true)
			return
		}
		if again, err := decodeCircuit("a", encodeCircuit(&c)); err != nil || !reflect.DeepEqual(again, c) {
			t.Fatalf("%+v reads back as %+v, %v", c, again, err)
		}
		// Whatever decodes is safe to run on.
		p, now := &breaker.Policy{Threshold: 1, Window: breaker.MaxWindow, Backoff: 2, Successes: 2}, time.Unix(1.8e9, 0)
		c.Skip(p, c.Refusal(now), "host", now)
		c.Record(p, c.Admit(p, 1, now), breaker.Result{ExitCode: len(fields) % 2}, "host", 0, now)
		latestEntry(&c)
	})
}
