package e2e

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// rowsOfJSON decodes an array of objects.
func rowsOfJSON(t testing.TB, text []byte) (rows []map[string]any) {
	must(t, json.Unmarshal(text, &rows))
	return rows
}

func TestAServerOfTheFirstReleaseOpensWhole(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	dump, err := txtar.ParseFile(top + "testdata/format-1-server.txtar")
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
		got := rowsOfJSON(t, r.cb(strings.Fields(printed.Name+" --json")...).exits(0).stdout.Bytes())
		want := rowsOfJSON(t, printed.Data)
		equal(t, "rows of "+printed.Name, len(got), len(want))
		for i := range min(len(got), len(want)) {
			for field, value := range want[i] {
				equal(t, fmt.Sprint(printed.Name, ", row ", i, ", ", field), reflect.DeepEqual(got[i][field], value), true)
			}
		}
	}
	equal(t, "the keys after reading", keys(), before)

	r.cb("run", "-n", "héld", "true").exits(skipped).says(1, "disks")
	r.cb("run", "-n", "open", "true").exits(skipped)
	r.cb("run", "-n", "open", "true").exits(0).says(1, "recovered", "3 skips")
	r.sh("for i in $(seq 100); do cb run -n busy true; done").exits(0).says(0)
	equal(t, "failures from before the upgrade", len(rowsOfJSON(t, r.cb("history", "busy", "--failed", "--json").exits(0).stdout.Bytes())), 4)
}
