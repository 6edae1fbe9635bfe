package pages

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"cb/internal/test/testbed"
)

var must = testbed.Must

const smallPage, keptBytes = 512, 100 * smallPage

// withGap makes a file that has so many free pages, then a value, and then more free pages.
func withGap(t *testing.T, gap int) *os.File {
	path := filepath.Join(t.TempDir(), "db")
	db, err := bolt.Open(path, 0o600, &bolt.Options{PageSize: smallPage, NoSync: true})
	must(t, err)
	for _, value := range []struct {
		bucket string
		size   int
	}{{"gap", gap * smallPage}, {"kept", keptBytes}, {"end", 4 * keptBytes}} {
		must(t, db.Update(func(tx *bolt.Tx) error {
			b, err := tx.CreateBucket([]byte(value.bucket))
			must(t, err)
			return b.Put([]byte("key"), make([]byte, value.size))
		}))
	}
	must(t, db.Update(func(tx *bolt.Tx) error {
		return errors.Join(tx.DeleteBucket([]byte("gap")), tx.DeleteBucket([]byte("end")))
	}))
	must(t, db.Update(func(tx *bolt.Tx) error { _, err := tx.CreateBucket([]byte("later")); return err }))
	must(t, db.Close())
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

// sound opens a file that both this package and bbolt must find whole.
func sound(t *testing.T, file *os.File) *File {
	t.Helper()
	info, err := file.Stat()
	must(t, err)
	p, err := Open(file, info.Size(), "kept")
	must(t, err)
	db, err := bolt.Open(file.Name(), 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	must(t, err)
	defer db.Close()
	must(t, db.View(func(tx *bolt.Tx) error {
		if got := len(tx.Bucket([]byte("kept")).Get([]byte("key"))); got != keptBytes || tx.Bucket([]byte("later")) == nil {
			t.Errorf("the value has %d bytes, or the last commit is undone", got)
		}
		return <-tx.Check()
	}))
	return p
}

// watched calls check after each write, where a kill could come.
type watched struct {
	*os.File
	check func()
}

func (w watched) WriteAt(data []byte, offset int64) (int, error) {
	defer w.check()
	return w.File.WriteAt(data, offset)
}

func TestTrimLeavesASoundFileAfterEveryWrite(t *testing.T) {
	for _, gap := range []int{10, 55, 60, 65, 1000, longList + 2000} {
		file := withGap(t, gap)
		p := sound(t, file)
		before, _ := p.Room()
		must(t, p.Trim(watched{file, func() { sound(t, file) }}))
		p = sound(t, file)
		total, _ := p.Room()
		if total > before-3*keptBytes {
			t.Errorf("gap %d: %d bytes of pages became %d", gap, before, total)
		}
		must(t, file.Truncate(total))
		sound(t, file)
		for id := range int64(2) {
			m, err := readMeta(file, id*smallPage)
			if err != nil || !m.valid || m.pages != p.count {
				t.Errorf("gap %d: header %d does not fit the file: %+v, %v", gap, id, m, err)
			}
		}
	}
}
