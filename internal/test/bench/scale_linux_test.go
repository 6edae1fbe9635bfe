package bench

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	bolt "go.etcd.io/bbolt"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
	"cb/store"
)

var manyCircuits = flag.Int("circuits", 100_000, "how many BenchmarkScale and BenchmarkLargeWatchdog have")

// BenchmarkScale works on a store of many circuits with full histories, and in the end
// forgets all but one while a held job keeps calling.
func BenchmarkScale(b *testing.B) {
	for _, kind := range []string{"file", "redis"} {
		b.Run(kind, func(b *testing.B) {
			r := rig.New(b)
			job := r.Needs("true")
			few, many := r.Path("few.db"), r.Path("state.db")
			if model := modelCircuit(r, store.HistoryLimit, ""); kind == "file" {
				fillFile(r, model, *manyCircuits)
			} else {
				server := testbed.StartRedis(b)
				few, many = server.URL()+"?db=1", server.URL()
				fillServer(r, server, model, *manyCircuits)
			}
			r = r.With("CB_STORE=" + many)
			run := "cb run --require-store -n job000500 "
			ratio := func() float64 {
				ms := medians(r, 450, map[string]string{"few": run + "--store " + few + " " + job, "many": run + job})
				return ms["many"] / ms["few"]
			}
			figures := map[string]float64{"run/few": ratio()}
			for name, args := range map[string]string{
				"status": "status", "json": "status --json", "prometheus": "status --prometheus", "ps": "ps", "alerts": "alerts",
				"failures": "history --failed", "timeline": "history --json", "forget-one": "forget job000007",
			} {
				figures[name+"-ms"], figures[name+"-MiB"] = measure(r, args, func() {})
			}

			r.CB("hold", "job000500").Exits(0)
			var slowest float64
			figures["forget-all-ms"], figures["forget-all-MiB"] = measure(r, "forget --idle 1ms", noteSlowest(r, run+job, rig.Skipped, &slowest))
			r.CB("resume", "job000500").Exits(0)
			rig.Equal(b, "circuits left", len(r.Circuits()), 1)
			figures["slowest-call-ms"], figures["run-after/few"] = slowest, ratio()
			publish(b, figures)
		})
	}
}

// measure runs cb once with no output, and calls meanwhile over and over. The memory is the
// most that was seen of cb's own, which leaves out the pages of files that it has mapped.
func measure(r *rig.Rig, args string, meanwhile func()) (ms, mib float64) {
	p := r.Command(append([]string{"cb"}, strings.Fields(args)...)...)
	p.Stdout, p.Stderr = nil, nil
	began, ended := time.Now(), make(chan time.Duration, 1)
	p.Begin()
	peak := make(chan float64)
	go func() {
		most, own := 0.0, regexp.MustCompile(`RssAnon:\s+(\d+)`)
		for ; len(ended) == 0; time.Sleep(2 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
			if match := own.FindSubmatch(status); match != nil {
				kib, _ := strconv.ParseFloat(string(match[1]), 64)
				most = max(most, kib/1024)
			}
		}
		peak <- most
	}()
	go func() {
		code := p.ExitCode()
		rig.Equal(r, "exit code of "+args, code, 0)
		ended <- time.Since(began)
	}()
	for ; len(ended) == 0; time.Sleep(10 * time.Millisecond) {
		meanwhile()
	}
	mib = <-peak
	return (<-ended).Seconds() * 1000, mib
}

// noteSlowest gives a function that runs a script, and keeps the longest time that it has taken.
func noteSlowest(r *rig.Rig, script string, code int, ms *float64) func() {
	return func() {
		began := time.Now()
		r.Sh(script).Exits(code)
		*ms = max(*ms, time.Since(began).Seconds()*1000)
	}
}

// model is the stored values of a circuit and its history. Ten million real runs would
// take a day, so the other circuits are copies of this one.
type model struct {
	record  []byte
	slots   []string // sorted
	entries [][]byte
}

func modelCircuit(r *rig.Rig, runs int, flags string) (m model) {
	for range runs {
		r.Sh("cb run -n model " + flags + " true").Exits(0)
	}
	inFile(r, func(circuits, history *bolt.Bucket) {
		m.record = bytes.Clone(circuits.Get([]byte("model")))
		must(r, history.ForEach(func(key, value []byte) error {
			m.slots, m.entries = append(m.slots, string(key[len("model\x00"):])), append(m.entries, bytes.Clone(value))
			return nil
		}))
	})
	return m
}

func inFile(r *rig.Rig, edit func(circuits, history *bolt.Bucket)) {
	db, err := bolt.Open(r.Path("state.db"), 0, nil)
	must(r, err)
	defer db.Close()
	must(r, db.Update(func(tx *bolt.Tx) error {
		edit(tx.Bucket([]byte("cb.circuits")), tx.Bucket([]byte("cb.history")))
		return nil
	}))
}

// rekeyed gives a value the checksum that it needs under another key.
func rekeyed(key string, value []byte) []byte {
	body := slices.Clip(value[:len(value)-crc32.Size])
	return binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(append([]byte(key), body...)))
}

func inBatches(copies int, each func(names []string)) {
	names := make([]string, copies)
	for i := range names {
		names[i] = fmt.Sprintf("job%06d", i)
	}
	for batch := range slices.Chunk(names, 1000) {
		each(batch)
	}
}

func fillFile(r *rig.Rig, m model, copies int) {
	inBatches(copies, func(names []string) {
		inFile(r, func(circuits, history *bolt.Bucket) {
			must(r, circuits.Delete([]byte("model")))
			for _, slot := range m.slots {
				must(r, history.Delete([]byte("model\x00"+slot)))
			}
			for _, name := range names {
				must(r, circuits.Put([]byte(name), rekeyed(name, m.record)))
				for i, slot := range m.slots {
					key := name + "\x00" + slot
					if err := history.Put([]byte(key), rekeyed(key, m.entries[i])); err != nil {
						r.Fatal(err)
					}
				}
			}
		})
	})
}

func fillServer(r *rig.Rig, server *testbed.Redis, m model, copies int) {
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: server.Socket, ReadTimeout: time.Minute})
	defer client.Close()
	inBatches(copies, func(names []string) {
		pipe := client.Pipeline()
		for _, name := range names {
			var ring []any
			for i, slot := range m.slots {
				ring = append(ring, slot, rekeyed(name+"\x00"+slot, m.entries[i]))
			}
			pipe.HSet(r.Context(), "cb:history*"+name, ring...)
			pipe.Set(r.Context(), "cb:circuit*"+name, rekeyed(name, m.record), 0)
			pipe.SAdd(r.Context(), "cb:index*", name)
		}
		_, err := pipe.Exec(r.Context())
		must(r, err)
	})
}
