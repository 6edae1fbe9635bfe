package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	bolt "go.etcd.io/bbolt"

	"cb/internal/testbed"
	"cb/internal/wire"
	"cb/store"
)

var manyCircuits = flag.Int("circuits", 100_000, "how many BenchmarkScale has")

// BenchmarkScale works on a store of many circuits with full histories, and in the end
// forgets all but one while a held job keeps calling.
func BenchmarkScale(b *testing.B) {
	for _, kind := range []string{"file", "redis"} {
		b.Run(kind, func(b *testing.B) {
			r := newRig(b)
			job := r.needs("true")
			few, many := r.path("few.db"), r.path("state.db")
			if model := r.modelCircuit(); kind == "file" {
				r.fillFile(model)
			} else {
				server := testbed.StartRedis(b)
				few, many = server.URL()+"?db=1", server.URL()
				r.fillServer(server, model)
			}
			r = r.with("CB_STORE=" + many)
			run := "cb run --require-store -n job000500 "
			ratio := func() float64 {
				ms := r.medians(450, map[string]string{"few": run + "--store " + few + " " + job, "many": run + job})
				return ms["many"] / ms["few"]
			}
			figures := map[string]float64{"run/few": ratio()}
			for name, args := range map[string]string{
				"status": "status", "json": "status --json", "prometheus": "status --prometheus", "ps": "ps", "alerts": "alerts",
				"failures": "history --failed", "timeline": "history --json", "forget-one": "forget job000007",
			} {
				figures[name+"-ms"], figures[name+"-MiB"] = r.measure(args, func() {})
			}

			r.cb("hold", "job000500").exits(0)
			var slowest time.Duration
			figures["forget-all-ms"], figures["forget-all-MiB"] = r.measure("forget --idle 1ms", func() {
				began := time.Now()
				r.sh(run + job).exits(skipped)
				slowest = max(slowest, time.Since(began))
			})
			r.cb("resume", "job000500").exits(0)
			equal(b, "circuits left", len(r.circuits()), 1)
			figures["slowest-call-ms"], figures["run-after/few"] = slowest.Seconds()*1000, ratio()
			publish(b, figures)
		})
	}
}

// measure runs cb once with no output, and calls meanwhile over and over. The memory is the
// most that was seen of cb's own, which leaves out the pages of files that it has mapped.
func (r *rig) measure(args string, meanwhile func()) (ms, mib float64) {
	p := r.command(append([]string{"cb"}, strings.Fields(args)...)...)
	p.Stdout, p.Stderr = nil, nil
	began, ended := time.Now(), make(chan time.Duration, 1)
	p.begin()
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
		code := p.wait()
		equal(r, "exit code of "+args, code, 0)
		ended <- time.Since(began)
	}()
	for ; len(ended) == 0; time.Sleep(10 * time.Millisecond) {
		meanwhile()
	}
	mib = <-peak
	return (<-ended).Seconds() * 1000, mib
}

// model is the stored values of a circuit with a full history. Ten million real runs would
// take a day, so the other circuits are copies of this one.
type model struct {
	record  []byte
	slots   []string // sorted
	entries [][]byte
}

func (r *rig) modelCircuit() (m model) {
	for range store.HistoryLimit {
		r.cb("run", "-n", "model", "true").exits(0)
	}
	r.inFile(func(circuits, history *bolt.Bucket) {
		m.record = bytes.Clone(circuits.Get([]byte("model")))
		must(r, history.ForEach(func(key, value []byte) error {
			m.slots, m.entries = append(m.slots, string(key[len("model\x00"):])), append(m.entries, bytes.Clone(value))
			return nil
		}))
	})
	return m
}

func (r *rig) inFile(edit func(circuits, history *bolt.Bucket)) {
	db, err := bolt.Open(r.path("state.db"), 0, nil)
	must(r, err)
	defer db.Close()
	must(r, db.Update(func(tx *bolt.Tx) error {
		edit(tx.Bucket([]byte("cb.circuits")), tx.Bucket([]byte("cb.history")))
		return nil
	}))
}

// rekeyed gives a value the checksum that it needs under another key.
func rekeyed(key string, value []byte) []byte {
	return wire.Seal(value[0], []byte(key), value[1:len(value)-4])
}

func inBatches(each func(names []string)) {
	names := make([]string, *manyCircuits)
	for i := range names {
		names[i] = fmt.Sprintf("job%06d", i)
	}
	for batch := range slices.Chunk(names, 1000) {
		each(batch)
	}
}

func (r *rig) fillFile(m model) {
	inBatches(func(names []string) {
		r.inFile(func(circuits, history *bolt.Bucket) {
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

func (r *rig) fillServer(server *testbed.Redis, m model) {
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: server.Socket, ReadTimeout: time.Minute})
	defer client.Close()
	inBatches(func(names []string) {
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
