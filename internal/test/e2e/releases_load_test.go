package e2e

import (
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// The folders of testdata/releases, which testdata/README.md describes.
const (
	firstRelease    = "0ed7356"
	secondRelease   = "a7ee3ec"
	thirdRelease    = "bef0874"
	olderAfterNewer = "bef0874-then-a7ee3ec"
	thirdFormat     = "format-3"
)

var releases = []string{firstRelease, secondRelease, thirdRelease}

// released is a rig whose store is a copy of one that a release left.
type released struct {
	*rig.Rig
	release  string
	location string
	printed  map[string][]map[string]any // what the release printed, by command
}

// onReleases runs a test on the file and on the server of each release. Reminders are off,
// so that it does not matter how long ago the release ran.
func onReleases(t *testing.T, names []string, test func(*released)) {
	t.Parallel()
	for _, release := range names {
		for _, kind := range []string{"file", "server"} {
			t.Run(release+"/"+kind, func(t *testing.T) {
				r := &released{Rig: rig.New(t), release: release, printed: map[string][]map[string]any{}}
				folder := "testdata/releases/" + release + "/"
				if kind == "file" {
					r.Write("state.db", rig.Doc(t, folder+"state.db"))
					r.location = r.Path("state.db")
				} else {
					server := r.Redis()
					loadDump(t, server, rig.Doc(t, folder+"server.dump"))
					r.location = server.URL()
				}
				for _, file := range txtar.Parse([]byte(rig.Doc(t, folder+kind+".txtar"))).Files {
					r.printed[file.Name] = rowsOfJSON(t, file.Data)
				}
				r.ConfigureAlerts("[defaults]\nremind = \"0\"\n")
				test(r)
			})
		}
	}
}

var wordOfDump = regexp.MustCompile(`"[^"]*"|\S+`)

func loadDump(t testing.TB, server *testbed.Redis, dump string) {
	for line := range strings.Lines(dump) {
		words := wordOfDump.FindAllString(line, -1)
		var command []any
		for _, word := range words[:len(words)-1] {
			command = append(command, strings.Trim(word, `"`))
		}
		value, err := hex.DecodeString(words[len(words)-1])
		must(t, err)
		server.Do(append(command, value)...)
	}
}

// rows gives what today's cb prints for a command as the fixtures name it: a subcommand, and
// then either flags or one name.
func (r *released) rows(command string) []map[string]any {
	r.Helper()
	args := strings.SplitN(command, " ", 2)
	if strings.Contains(command, " --") {
		args = strings.Fields(command)
	}
	return rowsOfJSON(r, r.CB(append(args, "--json")...).Exits(0).Says(0).Printed.Bytes())
}

// timeless leaves out of a row what depends on the date or on wording.
func timeless(command string, row map[string]any) map[string]any {
	row = maps.Clone(row)
	switch subcommand, _, _ := strings.Cut(command, " "); subcommand {
	case "status":
		delete(row, "pending_alerts") // they expire
		if row["state"] != "held" {
			delete(row, "reason")
		}
	case "report":
		delete(row, "outage_ms") // it grows while an outage lasts
		row["partial"] = slices.ContainsFunc(row["notes"].([]any), func(note any) bool { return note.(map[string]any)["kind"] == "partial" })
		delete(row, "notes")
		// No release kept misses, and a job that is overdue has more of them each day.
		row["outages"] = rowsWhere(row["outages"], func(outage map[string]any) bool { return outage["kind"] != "overdue" })
		row["days"] = rowsWhere(row["days"], func(day map[string]any) bool {
			return day["successes"] != 0.0 || day["failures"] != 0.0 || day["ignored"] != 0.0 || day["skips"] != 0.0
		})
	}
	return row
}

func rowsWhere(rows any, keep func(map[string]any) bool) []any {
	return slices.DeleteFunc(slices.Clone(rows.([]any)), func(row any) bool { return !keep(row.(map[string]any)) })
}

// sameRows insists on every timeless field that the release printed. New fields may appear.
func (r *released) sameRows(command string, got, want []map[string]any) {
	r.Helper()
	rig.Equal(r, "rows of "+command, len(got), len(want))
	for i := range min(len(got), len(want)) {
		r.sameValue(fmt.Sprintf("%s, row %d", command, i), timeless(command, got[i]), timeless(command, want[i]))
	}
}

func (r *released) sameValue(where string, got, want any) {
	r.Helper()
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if _, has := fields[name]; !has {
				r.Errorf("%s has no field %s", where, name)
			}
			r.sameValue(where+", "+name, fields[name], value)
		}
	case []any:
		items, _ := got.([]any)
		rig.Equal(r, "the length of "+where, len(items), len(want))
		for i := range min(len(items), len(want)) {
			r.sameValue(fmt.Sprint(where, " ", i), items[i], want[i])
		}
	default:
		rig.Equal(r, where, got, want)
	}
}
