package pages

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"cb/store/internal/wire"
)

// withValues makes a file that has branches, values that overflow and an inline bucket.
func withValues(t *testing.T, pageSize, n int, text string) (*os.File, int64) {
	path := filepath.Join(t.TempDir(), "db")
	db, err := bolt.Open(path, 0o600, &bolt.Options{PageSize: pageSize, NoSync: true})
	must(t, err)
	for bucket, n := range map[string]int{"kept": n, "inline": 1} {
		must(t, db.Update(func(tx *bolt.Tx) error {
			b, err := tx.CreateBucket([]byte(bucket))
			must(t, err)
			for i := range n {
				key := fmt.Append(nil, bucket, i)
				must(t, b.Put(key, wire.Seal(wire.CurrentVersion, key, bytes.Repeat([]byte(text), 30*i))))
			}
			return nil
		}))
	}
	must(t, db.Close())
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file, sizeOf(t, file)
}

func sizeOf(t *testing.T, file *os.File) int64 {
	info, err := file.Stat()
	must(t, err)
	return info.Size()
}

func salvaged(t *testing.T, file *os.File) (*Remains, map[string]string) {
	remains, err := Salvage(file, sizeOf(t, file))
	must(t, err)
	values := map[string]string{}
	must(t, remains.Each(func(key, value []byte) error {
		values[string(key)] = string(value)
		return nil
	}))
	return remains, values
}

func TestReplaceLeavesAllOfTheOldOrAllOfTheNewAfterEveryWrite(t *testing.T) {
	for _, old := range []struct{ pageSize, values int }{{4096, 60}, {4096, 20}, {16384, 60}} {
		file, size := withValues(t, old.pageSize, old.values, "old")
		remains, _ := salvaged(t, file)
		must(t, file.Truncate(min(size, remains.Size)*3/4))
		remains, before := salvaged(t, file)
		source, size := withValues(t, 4096, 50, "new")
		_, after := salvaged(t, source)
		p, err := Open(source, size, "kept")
		must(t, err)

		replaced := false
		check := func() {
			_, got := salvaged(t, file)
			if !replaced && maps.Equal(got, before) {
				return
			}
			if replaced = true; !maps.Equal(got, after) || len(got) != 51 {
				t.Fatalf("%+v: the file has %d values, which are neither the old nor the new", old, len(got))
			}
			db, err := bolt.Open(file.Name(), 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
			must(t, err)
			defer db.Close()
			must(t, db.View(func(tx *bolt.Tx) error { return <-tx.Check() }))
		}
		must(t, p.Replace(watched{file, check}, remains))
		check()
		if total, _ := p.Room(); !replaced || sizeOf(t, file) != total {
			t.Errorf("%+v: replaced = %v, in %d bytes", old, replaced, sizeOf(t, file))
		}
	}
}
