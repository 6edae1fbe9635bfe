package bench

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/internal/test/testbed/example"
	"cb/internal/test/testbed/rig"
	"cb/store/storetest/backdate"
)

const reportedCircuits = 1000

// BenchmarkReport works on circuits that have been called on each of 400 days.
func BenchmarkReport(b *testing.B) {
	for _, kind := range []string{"file", "redis"} {
		b.Run(kind, func(b *testing.B) {
			r, figures := rig.New(b), map[string]float64{}
			old, young := r.Path("state.db"), r.Path("young.db")
			if kind == "redis" {
				old = testbed.StartRedis(b).URL()
				young = old + "?db=1"
			}
			// Both circuits have the same calls, and so a full history, but the young one had them in a day.
			steps := callsEvery(12 * time.Hour)
			backdate.Apply(b, old, "job0000", steps)
			backdate.Apply(b, young, "job0000", callsEvery(time.Millisecond))
			if kind == "file" {
				figures["days-KiB"] = (roomUsed(b, old) - roomUsed(b, young)) / 1024
			}
			run := "cb run --require-store -n job0000 --store "
			ms := medians(r, 450, map[string]string{"old": run + old + " " + r.Needs("true"), "young": run + young + " " + r.Needs("true")})
			figures["run/young"] = ms["old"] / ms["young"]

			if kind == "file" {
				copyCircuit(b, old)
			} else {
				for i := 1; i < reportedCircuits; i++ {
					backdate.Apply(b, old, fmt.Sprintf("job%04d", i), steps)
				}
			}
			r = r.With("CB_STORE=" + old)
			for _, days := range []string{"7d", "30d", "100d", "400d"} {
				for name, flag := range map[string]string{"table": "", "json": " --json", "html": " --html"} {
					figures[name+"-"+days+"-ms"], figures[name+"-"+days+"-MiB"] = measure(r, "report --since "+days+flag, func() {})
				}
			}
			publish(b, figures)
		})
	}
}

// callsEvery gives 800 calls that end now, with a failure now and then.
func callsEvery(interval time.Duration) []example.Step {
	c, now := example.New("job", 3), time.Now().UTC()
	for left := 2 * breaker.KeptDays; left > 0; left-- {
		result := example.Success(time.Minute + time.Duration(left)*time.Millisecond)
		if left%25 == 0 {
			result = example.Failure(1)
		}
		result.Usage = breaker.Usage{CPU: 20 * time.Second, MaxRSS: 200 << 20}
		c.Call(now.Add(-time.Duration(left)*interval), result)
	}
	return c.Steps
}

func editFile(b *testing.B, path string, edit func(name []byte, bucket *bolt.Bucket) error) {
	db, err := bolt.Open(path, 0, nil)
	must(b, err)
	defer db.Close()
	must(b, db.Update(func(tx *bolt.Tx) error { return tx.ForEach(edit) }))
}

// roomUsed is the bytes in a state file's pages that are not free.
func roomUsed(b *testing.B, path string) (size float64) {
	editFile(b, path, func(_ []byte, bucket *bolt.Bucket) error {
		stats := bucket.Stats()
		size += float64(stats.LeafAlloc + stats.BranchAlloc)
		return nil
	})
	return size
}

// copyCircuit gives the only circuit of a state file its many names.
func copyCircuit(b *testing.B, path string) {
	editFile(b, path, func(_ []byte, bucket *bolt.Bucket) error {
		var suffixes []string
		var values [][]byte
		must(b, bucket.ForEach(func(key, value []byte) error {
			if suffix, found := strings.CutPrefix(string(key), "job0000"); found {
				suffixes, values = append(suffixes, suffix), append(values, bytes.Clone(value))
			}
			return nil
		}))
		for i := 1; i < reportedCircuits; i++ {
			for j, suffix := range suffixes {
				key := fmt.Sprintf("job%04d%s", i, suffix)
				if err := bucket.Put([]byte(key), rekeyed(key, values[j])); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
