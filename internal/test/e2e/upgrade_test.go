package e2e

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"cb/internal/test/testbed/rig"
)

// rowsOfJSON decodes an array of objects.
func rowsOfJSON(t testing.TB, text []byte) (rows []map[string]any) {
	must(t, json.Unmarshal(text, &rows))
	return rows
}

func TestAServerOfTheFirstReleaseOpensWhole(t *testing.T) {
	r := rig.New(t)
	server := r.Redis()
	dump, err := txtar.ParseFile(rig.Top + "testdata/format-1-server.txtar")
	must(t, err)
	for line := range strings.Lines(string(dump.Files[0].Data)) {
		var command []any
		for word := range strings.FieldsSeq(line) {
			command = append(command, word)
		}
		command[len(command)-1], err = hex.DecodeString(command[len(command)-1].(string))
		must(t, err)
		server.Do(command...)
	}

	keys := func() string { return fmt.Sprint(server.Do("dbsize"), server.Do("get", "cb:circuit*busy")) }
	before := keys()
	for _, printed := range dump.Files[1:] {
		got := rowsOfJSON(t, r.CB(strings.Fields(printed.Name+" --json")...).Exits(0).Printed.Bytes())
		want := rowsOfJSON(t, printed.Data)
		rig.Equal(t, "rows of "+printed.Name, len(got), len(want))
		for i := range min(len(got), len(want)) {
			for field, value := range want[i] {
				rig.Equal(t, fmt.Sprint(printed.Name, ", row ", i, ", ", field), reflect.DeepEqual(got[i][field], value), true)
			}
		}
	}
	rig.Equal(t, "the keys after reading", keys(), before)

	r.CB("run", "-n", "héld", "true").Exits(rig.Skipped).Says(1, "disks")
	r.CB("run", "-n", "open", "true").Exits(rig.Skipped)
	r.CB("run", "-n", "open", "true").Exits(0).Says(1, "recovered", "3 skips")
	r.Sh("for i in $(seq 100); do cb run -n busy true; done").Exits(0).Says(0)
	rig.Equal(t, "failures from before the upgrade", len(rowsOfJSON(t, r.CB("history", "busy", "--failed", "--json").Exits(0).Printed.Bytes())), 4)
}
