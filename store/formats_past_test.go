package store_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/storetest"
)

// withPast is what a JSON file in testdata says that the state file of the same name holds. Neither may ever change.
//
// format-2-past.db has what format 2 gained after format-2.db: days, outages, schedules, misses, usage,
// users and more. The cb binary wrote it, apart from the first three days of the circuit "aged",
// which the file store wrote with its clock set back. format-2-misses.db has the alerts of a job that
// hangs and of a line that is gone, and an outage that is only observed.
type withPast struct {
	Circuits  []breaker.Circuit
	Histories []store.History
	Outputs   [][]store.KeptOutput
	Pasts     []store.Past
	Runs      []breaker.Run
}

func readWithPast(t *testing.T, path string) withPast {
	s := storetest.Open(t, path)
	all := withPast{Runs: s.Registered("")}
	for _, c := range s.All() {
		all.Circuits = append(all.Circuits, asStored(c))
		all.Histories = append(all.Histories, s.History(c.Name))
		all.Outputs = append(all.Outputs, s.Kept(c.Name))
		all.Pasts = append(all.Pasts, s.Past(&c, store.DayLimit))
	}
	storetest.Equal(t, "warnings", len(s.Warned()), 0)
	return all
}

func TestFormat2OpensWhole(t *testing.T) {
	opensWhole(t, "format-2", "format-2.db.runs")
	opensWhole(t, "format-2-past")
	opensWhole(t, "format-2-misses")
}

func opensWhole(t *testing.T, name string, beside ...string) {
	var want withPast
	// The JSON has the fields of that time, and some have been renamed or retired since.
	renamed := strings.NewReplacer(`"Routes"`, `"Queues"`, `"Marked"`, `"Registered"`).Replace(string(read(t, "../testdata/"+name+".json")))
	must(t, json.Unmarshal([]byte(renamed), &want))
	for i, c := range want.Circuits {
		want.Circuits[i] = asStored(c)
	}
	if want.Pasts == nil {
		want.Pasts = make([]store.Past, len(want.Circuits))
	}
	path := copyOf(t, append([]string{name + ".db"}, beside...)...)
	compare := func() {
		t.Helper()
		if got := readWithPast(t, path); !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %+v\nwant %+v", got, want)
		}
	}
	compare()
	storetest.Equal(t, "the file is unchanged by reading", bytes.Equal(read(t, path), read(t, "../testdata/"+name+".db")), true)

	s := storetest.Open(t, path)
	for i, c := range want.Circuits { // a record that is saved again loses nothing
		op := &breaker.Pinged{Failed: !c.PingFailing}
		ev := s.Do(store.Change{Name: c.Name, Op: op})
		want.Circuits[i] = asStored(c.Apply(op, ev.Now).Circuit)
	}
	compare()
}
