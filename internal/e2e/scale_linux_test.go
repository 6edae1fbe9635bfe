package e2e

import (
	"bytes"
	endian "encoding/binary"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	bolt "go.etcd.io/bbolt"

	"cb/internal/testbed"
	"cb/store"
)

func BenchmarkScale(b *testing.B) {
	for _, kind := range []string{"file", "redis"} {
		for _, size := range []int{1000, 10000} {
			b.Run(fmt.Sprint(kind, "/", size), func(b *testing.B) {
				r := newRig(b)
				job := r.needs("true")
				few, many := r.path("few.db"), r.path("state.db")
				if record, entries := r.fullCircuit(); kind == "file" {
					r.fillFile(size, record, entries)
				} else {
					server := testbed.StartRedis(b)
					few, many = server.URL()+"?db=1", server.URL()
					r.fillServer(server, size, record, entries)
				}
				run := "run --require-store -n job00500 --store "
				ms := r.medians(450, map[string]string{"few": "cb " + run + few + " " + job, "many": "cb " + run + many + " " + job})
				status := "cb status --store " + many
				figures := r.medians(9, map[string]string{"status-ms": status, "json-ms": status + " --json", "prometheus-ms": status + " --prometheus"})
				figures["run/few"], figures["run-MiB"] = ms["many"]/ms["few"], r.peak(run+many+" "+job)
				publish(b, figures)
			})
		}
	}
}

// fullCircuit gives the stored values of a circuit with a full history. A million
// real runs would take hours, so the other circuits are copies of this one.
func (r *rig) fullCircuit() (record []byte, entries [][]byte) {
	for range store.HistoryLimit {
		r.cb("run", "-n", "model", "true").exits(0)
	}
	r.inFile(func(circuits, history *bolt.Bucket) {
		record = bytes.Clone(circuits.Get([]byte("model")))
		for slot := range store.HistoryLimit {
			entries = append(entries, bytes.Clone(history.Get(slotKey("model", slot))))
		}
	})
	return record, entries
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

func slotKey(name string, slot int) []byte { return append([]byte(name), 0, byte(slot)) }

// rekeyed gives a value the checksum that it needs under another key.
func rekeyed(key, value []byte) []byte {
	body := slices.Clip(value[:len(value)-crc32.Size])
	return endian.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(slices.Concat(key, body)))
}

func (r *rig) fillFile(size int, record []byte, entries [][]byte) {
	for first := 0; first < size; first += 100 {
		r.inFile(func(circuits, history *bolt.Bucket) {
			for i := first; i < first+100; i++ {
				name := fmt.Sprintf("job%05d", i)
				must(r, circuits.Put([]byte(name), rekeyed([]byte(name), record)))
				for slot, entry := range entries {
					must(r, history.Put(slotKey(name, slot), rekeyed(slotKey(name, slot), entry)))
				}
			}
		})
	}
}

func (r *rig) fillServer(server *testbed.Redis, size int, record []byte, entries [][]byte) {
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: server.Socket})
	defer client.Close()
	for i := range size {
		name := fmt.Sprintf("job%05d", i)
		var ring []any
		for slot, entry := range entries {
			ring = append(ring, slot, rekeyed(slotKey(name, slot), entry))
		}
		must(r, client.HSet(r.Context(), "cb:history*"+name, ring...).Err())
		must(r, client.Set(r.Context(), "cb:circuit*"+name, rekeyed([]byte(name), record), 0).Err())
		must(r, client.SAdd(r.Context(), "cb:index*", name).Err())
	}
}

func BenchmarkServer(b *testing.B) {
	r := newRig(b)
	job, port := r.needs("true"), testbed.FreePort(b)
	server := testbed.StartRedis(b, "--port", port, "--appendonly", "yes")
	onServer := healthyRun + "--store redis://127.0.0.1:" + port + " " + job
	ms := r.medians(600, map[string]string{"file": healthyRun + job, "server": onServer})

	info := func(field string) float64 {
		text := server.Do("info", "everything").(string)
		n, err := strconv.ParseFloat(regexp.MustCompile(`\n` + field + `([\d.]+)`).FindStringSubmatch(text)[1], 64)
		must(b, err)
		return n
	}
	busy := func() float64 { return info("used_cpu_sys:") + info("used_cpu_user:") }
	crowd := func(circuits int) (microseconds, saves float64) {
		const runs = 3200
		var timers []func() time.Duration
		for i := range circuits {
			timers = append(timers, r.timer(fmt.Sprintf("cb run --require-store -n job%d --store redis://127.0.0.1:%s %s", i, port, job)))
		}
		cpu, calls := busy(), info("cmdstat_eval:calls=")
		burst(runs, timers...)
		return (busy() - cpu) / runs * 1e6, (info("cmdstat_eval:calls=") - calls) / runs
	}
	apart, _ := crowd(16)
	together, saves := crowd(1)
	publish(b, map[string]float64{
		"run/file": ms["server"] / ms["file"], "apart-µs/run": apart, "together-µs/run": together, "together-saves/run": saves,
		"bytes/circuit": float64(server.Do("memory", "usage", "cb:circuit*up").(int64) + server.Do("memory", "usage", "cb:history*up").(int64)),
		"trips":         float64(r.roundTrips(server, "") - 1), "no-overlap-trips": float64(r.roundTrips(server, "--no-overlap") - 1),
	})
}
