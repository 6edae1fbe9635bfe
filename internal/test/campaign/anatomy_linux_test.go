package campaign

import (
	"encoding/binary"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

	"cb/internal/breaker"
	"cb/internal/test/testbed/rig"
)

const pageSize = 4096

// anatomy is what a sound state file holds and where, as bbolt tells it. It says what a salvage
// of that file owes, by other means than cb uses.
type anatomy struct {
	data     string
	values   map[place]string
	circuits map[string]breaker.Circuit
	leaves   map[string]extent // of each circuit's record
	tree     []extent          // the branches, and the list of buckets
	freelist extent
	free     []bool // for each page
}

type place struct{ bucket, key string }

// extent is the bytes of a page, with its overflow.
type extent struct{ from, to int }

func valuesInFile(r *rig.Rig) map[place]string {
	values := map[place]string{}
	viewPages(r, func(tx *bolt.Tx) error {
		return tx.ForEach(func(bucket []byte, b *bolt.Bucket) error {
			return b.ForEach(func(key, value []byte) error {
				values[place{string(bucket), string(key)}] = string(value)
				return nil
			})
		})
	})
	return values
}

func dissect(r *rig.Rig) *anatomy {
	a := &anatomy{data: r.Read("state.db"), values: valuesInFile(r), circuits: circuitsInFile(r), leaves: map[string]extent{}}
	viewPages(r, func(tx *bolt.Tx) error {
		a.free = make([]bool, tx.Size()/pageSize)
		for id := 2; id < len(a.free); id++ {
			info, err := tx.Page(id)
			must(r, err)
			if a.free[id] = info.Type == "free"; a.free[id] {
				continue
			}
			page := extent{id * pageSize, (id + 1 + info.OverflowCount) * pageSize}
			if info.Type == "freelist" {
				a.freelist = page
			} else if info.Type == "branch" || id == int(tx.Cursor().Bucket().Root()) {
				a.tree = append(a.tree, page)
			}
			for name := range a.circuits {
				if strings.Contains(a.data[page.from:page.to], name+a.values[place{"cb.circuits", name}]) {
					a.leaves[name] = page
				}
			}
			id += info.OverflowCount
		}
		return nil
	})
	rig.Equal(r, "records found", len(a.leaves), len(a.circuits))
	return a
}

func (a *anatomy) isWhole(damaged string, e extent) bool {
	return e.to <= len(damaged) && damaged[e.from:e.to] == a.data[e.from:e.to]
}

// knowsItsLastChange reports whether a header is left that has the latest commit. In a release's
// file only one of them has it.
func (a *anatomy) knowsItsLastChange(damaged string) bool {
	first, second := extent{16, 80}, extent{pageSize + 16, pageSize + 80}
	if a.data[first.from:first.to] != a.data[second.from:second.to] {
		return a.isWhole(damaged, first) && a.isWhole(damaged, second)
	}
	return a.isWhole(damaged, first) || a.isWhole(damaged, second)
}

// misleads reports whether damage has made the number of a free page into that of one in use, or
// the reverse. The tree and the list of free pages then contradict each other.
func (a *anatomy) misleads(damaged string, e extent) bool {
	for at := e.from + 16; at+8 <= min(e.to, len(damaged)); at++ {
		was, is := binary.NativeEndian.Uint64([]byte(a.data[at:at+8])), binary.NativeEndian.Uint64([]byte(damaged[at:at+8]))
		if min(was, is) >= 2 && max(was, is) < uint64(len(a.free)) && a.free[was] != a.free[is] {
			return true
		}
	}
	return false
}

// mustKeep reports whether a circuit's own page is whole, and the tree or the list of free pages
// still shows that it is in use.
func (a *anatomy) mustKeep(damaged, name string) bool {
	leaf, exists := a.leaves[name]
	if !exists || !a.isWhole(damaged, leaf) || !a.knowsItsLastChange(damaged) {
		return false
	}
	hit := slices.DeleteFunc(slices.Clone(a.tree), func(e extent) bool { return a.isWhole(damaged, e) })
	if !a.isWhole(damaged, a.freelist) {
		return len(hit) == 0 && !a.misleads(damaged, a.freelist)
	}
	return !slices.ContainsFunc(hit, func(e extent) bool { return a.misleads(damaged, e) })
}

// checkSalvage holds the state file to what the damaged one owed, but for a circuit that has been called since.
func (a *anatomy) checkSalvage(r *rig.Rig, damaged, called string) {
	checkPages(r)
	values := valuesInFile(r)
	for at, value := range values {
		name, _, _ := strings.Cut(at.key, "\x00")
		isNew := name == called || name == "-damage" || at.bucket == "cb.meta"
		if !isNew && value != a.values[at] && a.knowsItsLastChange(damaged) {
			r.Errorf("%q has a value that is not its last", at)
		}
	}
	for name := range a.circuits {
		if _, kept := values[place{"cb.circuits", name}]; !kept && a.mustKeep(damaged, name) {
			r.Errorf("%s is lost, though its page was whole", name)
		}
	}
}
