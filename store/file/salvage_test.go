package file

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/pages"
	"cb/store/internal/wire"
	"cb/store/storetest"
)

// richFile has values of every kind, in circuits whose names look like cb's own keys.
func richFile(t *testing.T) string {
	path, at := newPath(t), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	s := Open(path, store.Options{Clock: func() time.Time { at = at.Add(time.Hour); return at }})
	for i := range 96 {
		name, outcome := []string{"victim", formatKey, "ended ", "other"}[i%4], []breaker.Outcome{breaker.Failure, breaker.Success}[i/4%2]
		v, err := s.Query(t.Context(), store.Query{Name: name, Run: &breaker.Run{ID: 1, Circuit: name}})
		must(t, err)
		_, err = s.Apply(t.Context(), store.Change{
			Name: name, Op: storetest.Result(outcome, 0), Registration: v.Registration,
			Output: &store.KeptOutput{Outcome: outcome, Text: fmt.Sprint("output ", i, ".", strings.Repeat("x", 100*i))},
		})
		must(t, err)
	}
	return path
}

// spoil changes a text wherever it stands in a file.
func spoil(t *testing.T, path string, text []byte) {
	must(t, os.WriteFile(path, bytes.ReplaceAll(read(t, path), text, bytes.Repeat([]byte("?"), len(text))), 0o600))
}

func TestEveryValueTellsItsBucket(t *testing.T) {
	files, err := filepath.Glob("../../testdata/*.db")
	must(t, err)
	more, err := filepath.Glob("../../testdata/releases/*/*.db")
	must(t, err)
	seen := map[string]bool{}
	for _, path := range append(slices.Concat(files, more), richFile(t)) {
		values, _ := dump(t, path)
		for place, value := range values {
			want, key, _ := strings.Cut(place, "/")
			got, _ := placeOf([]byte(key), []byte(value))
			storetest.Equal(t, fmt.Sprintf("the bucket of %q in %s", key, path), got, want)
			seen[got] = true
		}
	}
	storetest.Equal(t, "buckets seen", len(seen), len(buckets))
}

func TestASalvageLosesOnlyWhatWasHit(t *testing.T) {
	sound := richFile(t)
	all, _ := dump(t, sound)
	for _, tt := range []struct{ name, spoilt, lost, warning string }{
		{"an output", "output 92.", outputBucket + "/victim\x00o1", "kept 4 circuits and lost 0 circuits, with 1 value and 0 pages unreadable"},
		{"a record", all[circuitsBucket+"/victim"][:20], "/victim", "kept 3 circuits and lost 1 circuit (victim), with 1 value and 0 pages unreadable"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			path := newPath(t)
			must(t, os.WriteFile(path, read(t, sound), 0o600))
			spoil(t, path, []byte(tt.spoilt))
			before, err := os.Stat(path)
			must(t, err)
			s := open(t, path)
			s.Kept("victim")
			s.All()

			want := maps.Clone(all)
			maps.DeleteFunc(want, func(place, _ string) bool { return strings.Contains(place, tt.lost) })
			got, _ := dump(t, path)
			storetest.Equal(t, "values", len(got), len(want))
			storetest.Equal(t, "the same values", maps.Equal(got, want), true)
			said := strings.Join(s.Warned(), "|")
			storetest.Equal(t, said, len(s.Warned()) == 1 && strings.HasSuffix(said, tt.warning), true)
			after, err := os.Stat(path)
			must(t, err)
			storetest.Equal(t, "the same file", os.SameFile(before, after), true)
		})
	}
}

func TestAReplacedValueDoesNotComeBack(t *testing.T) {
	sound, _ := soundFile(t)
	path := newPath(t)
	must(t, os.WriteFile(path, sound, 0o600))
	firstLeaf := func(data []byte) (pointer int, id uint64) {
		pointer = int(layoutOf(t, data).branch)*pageSize + pageHeaderSize + 8
		return pointer, binary.NativeEndian.Uint64(data[pointer:])
	}
	_, old := firstLeaf(sound)
	open(t, path).MustRun("job0")
	sound = read(t, path)
	pointer, current := firstLeaf(sound)

	for name, damage := range map[string]func([]byte){
		"the new page is gone":             func(data []byte) { clear(data[current*pageSize:][:pageSize]) },
		"the old page lies in its place":   func(data []byte) { copy(data[current*pageSize:], data[old*pageSize:][:pageSize]) },
		"the branch points to the old one": func(data []byte) { binary.NativeEndian.PutUint64(data[pointer:], old) },
	} {
		damaged := slices.Clone(sound)
		damage(damaged)
		must(t, os.WriteFile(path, damaged, 0o600))
		s := open(t, path)
		storetest.Equal(t, name+": its successes", s.Circuit("job0").Totals.Successes, 0)
		storetest.Equal(t, name+": those on another page", s.Circuit("job9").Totals.Successes, 4)
	}
}

func TestEitherHeaderCanBeLostWithoutTheLastChange(t *testing.T) {
	for header := range 2 {
		path := newPath(t)
		s := open(t, path)
		s.MustRun("a", "a")
		data := read(t, path)
		clear(data[header*pageSize:][:pageSize])
		must(t, os.WriteFile(path, data, 0o600))
		s.MustRun("a")
		storetest.Equal(t, "successes", s.Circuit("a").Totals.Successes, 3)
	}
}

func TestTheChangeAfterDamageComesWithTheSalvage(t *testing.T) {
	path := richFile(t)
	spoil(t, path, []byte("output 92."))
	var warning string
	s := Open(path, store.Options{
		Warn: func(err error) { warning = err.Error() },
		AfterDamage: func(summary string) store.Change {
			return store.Change{Name: "-damage", Op: &breaker.Finish{Result: breaker.Judged{Outcome: breaker.Failure, LastError: summary}}}
		},
	})
	_, err := s.Outputs(t.Context(), "victim")
	must(t, err)
	storetest.Equal(t, "what is stored", open(t, path).Circuit("-damage").LastError, warning)
	storetest.Equal(t, "circuits", len(open(t, path).All()), 5)
}

func TestTheDamagedFileOfANewerCbIsLeftAlone(t *testing.T) {
	path := richFile(t)
	editBolt(t, path, nil, func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), wire.Seal(wire.CurrentVersion+1, []byte(formatKey), nil))
	})
	data := read(t, path)
	clear(data[layoutOf(t, data).freelist*pageSize:][:pageSize])
	must(t, os.WriteFile(path, data, 0o600))
	failsWith(t, open(t, path).Run(t.Context(), "a"), "newer cb")
	storetest.Equal(t, "unchanged", bytes.Equal(read(t, path), data), true)
}

func TestAPageThatCannotBeReadIsNotToldAsNoLoss(t *testing.T) {
	s := stock{remains: &pages.Remains{Unreadable: 1}}
	if got := s.String(); !strings.Contains(got, "lost an unknown number of circuits") {
		t.Errorf("the warning says %q", got)
	}
}
