package timers

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
)

// Journal is what systemd has logged of its units since a cursor.
type Journal struct {
	Entries map[string][]Entry // by unit, oldest first
	Cursor  string             // from which to read on
	From    breaker.Moment     // of the old cursor's entry; zero if the journal no longer has that, and so may lack more
}

// ReadJournal gives the entries of some units after a cursor, or all of them if the cursor's own
// entry is gone. The journal then has all that systemd did before the call.
func ReadJournal(cursor string, units []string) (*Journal, error) {
	j := &Journal{Entries: map[string][]Entry{}, Cursor: cursor}
	if err := flush(); err != nil {
		return j, err
	}
	if len(units) == 0 {
		return j, readEntries(func(e *Entry) bool { j.Cursor = e.cursor; return true }, "--lines=1")
	}
	take := func(e *Entry) bool {
		if j.Cursor = e.cursor; slices.Contains(units, e.unit) {
			e.cursor, e.message = "", "" // there can be many
			j.Entries[e.unit] = append(j.Entries[e.unit], *e)
		}
		return true
	}
	if cursor != "" {
		// If the cursor's entry is gone, --after-cursor passes over another in its place.
		err := readEntries(func(e *Entry) bool {
			if j.From.Boot != "" {
				return take(e)
			}
			if e.cursor == cursor {
				j.From = e.Moment
			}
			return e.cursor == cursor
		}, "--cursor="+cursor)
		if j.From.Boot != "" {
			return j, err
		}
	}
	return j, readEntries(take)
}

// flush waits until journald has written all that it has been sent.
func flush() error { return ask(io.Discard, "journalctl", "--sync") }

// Latest gives a unit's entries about its last few dozen runs.
func Latest(unit string) (entries []Entry, _ error) {
	err := readEntries(func(e *Entry) bool { entries = append(entries, *e); return true }, "--lines=200", "UNIT="+unit)
	return entries, err
}

// readEntries shows take the entries that tell of runs, until it returns false. Any process can
// log their IDs, but only journald sets _PID.
func readEntries(take func(*Entry) bool, args ...string) error {
	args = append(args, "_PID=1")
	for _, id := range slices.Sorted(maps.Keys(events)) {
		args = append(args, "MESSAGE_ID="+id)
	}
	return readJSON(take, args...)
}

func readJSON(take func(*Entry) bool, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	from, to := io.Pipe()
	args = append([]string{"--output=json", "--all", "--output-fields=" + strings.Join(fields, ",")}, args...)
	go func() { to.CloseWithError(run(ctx, to, "journalctl", args...)) }()
	defer from.Close()
	return parseEntries(from, take)
}

func parseEntries(r io.Reader, take func(*Entry) bool) error {
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return nil
		}
		if err != nil {
			return err
		}
		var values map[string]value
		if err := json.Unmarshal(line, &values); err != nil {
			return fmt.Errorf("journalctl gave a line that is no entry: %w", err)
		}
		if !take(newEntry(values)) {
			return nil
		}
	}
}

// value is a field of an entry. journalctl gives text that is not printable as a list of bytes,
// and a field that comes several times as a list of values.
type value string

func (v *value) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(v))
	}
	var raw []byte
	if json.Unmarshal(data, &raw) == nil {
		*v = value(raw)
		return nil
	}
	var several []value
	err := json.Unmarshal(data, &several)
	*v = cmp.Or(several...)
	return err
}

func (v value) number() int64 {
	n, _ := strconv.ParseInt(string(v), 10, 64) // 0 if the entry lacks the field
	return n
}

// event is what an entry tells of a unit.
type event int

const (
	noEvent     event = iota
	starting          // absent for Type=simple
	started           // the service is up
	finished          // a oneshot is done; with RemainAfterExit= nothing else says so
	unmet             // a Condition…= kept it from starting
	skipped           // ExecCondition= said no, and unmet follows
	refused           // it was not started, as for a failed dependency or an assertion
	exited            // one of its processes failed
	succeeded         // an attempt ended well
	failed            // an attempt ended badly
	startFailed       // it follows failed, unless that is hidden
	restarting        // Restart= is making another attempt
	stopping          // somebody is ending it
)

// events has the MESSAGE_ID of each. Some share one, and newEntry tells those apart.
var events = map[string]event{
	"7d4958e842da4a758f6c1cdc7b36dcc5": starting,
	"39f53479d3a045ac8e11786248231fbf": started,
	"0e4284a0caca4bfc81c0bb6786972673": skipped,
	"98e322203f7a4ed290d09fe03c09fe15": exited,
	"7ad2d189f7e94e70a38c781354912448": succeeded,
	"d9b373ed55a64feb8242e02dbe79a49c": failed,
	"be02cf6855d2428ba40df7e9d022f03d": startFailed,
	"5eb03494b6584870a536b337290809b3": restarting,
	"de5b426a63be47a7b6ac3eaac82e2f6f": stopping,
}

var fields = []string{
	"_PID", "_SYSTEMD_INVOCATION_ID", "_SOURCE_REALTIME_TIMESTAMP",
	"UNIT", "INVOCATION_ID", "MESSAGE_ID", "MESSAGE", "UNIT_RESULT", "JOB_RESULT", "EXIT_CODE", "EXIT_STATUS",
}

// Entry is one entry of the journal.
type Entry struct {
	breaker.Moment
	cursor, message string
	isSystemds      bool   // process 1 logged it
	invocation      string // of the attempt that it is about, or that wrote it

	// Only systemd's own entries have these.
	unit             string
	event            event
	result           string
	exitCode, signal int
}

func newEntry(v map[string]value) *Entry {
	e := &Entry{
		Moment: breaker.Moment{
			Boot:   string(v["_BOOT_ID"]),
			Uptime: time.Duration(v["__MONOTONIC_TIMESTAMP"].number()) * time.Microsecond,
			Time:   time.UnixMicro(v["__REALTIME_TIMESTAMP"].number()).UTC(),
		},
		cursor: string(v["__CURSOR"]), message: string(v["MESSAGE"]), invocation: string(v["_SYSTEMD_INVOCATION_ID"]), isSystemds: v["_PID"] == "1",
	}
	if !e.isSystemds {
		return e
	}
	// journald may get to a service's first line before the entry about its start, which was sent earlier.
	if sent := v["_SOURCE_REALTIME_TIMESTAMP"].number(); sent != 0 {
		e.Time = time.UnixMicro(sent).UTC()
	}
	e.unit, e.invocation, e.event = string(v["UNIT"]), string(v["INVOCATION_ID"]), events[string(v["MESSAGE_ID"])]
	e.result = string(cmp.Or(v["UNIT_RESULT"], v["JOB_RESULT"]))
	e.exitCode, e.signal = shellCode(int(v["EXIT_STATUS"].number()), v["EXIT_CODE"] != "exited" && v["EXIT_CODE"] != "")

	// No field tells an unmet condition from a start. systemd never translates these words.
	switch verb, _, _ := strings.Cut(e.message, " "); {
	case e.event == started && verb != "Started" && verb != "Finished" && strings.Contains(e.message, " skipped"):
		e.event, e.invocation = unmet, "" // the ID is that of an earlier run
	case e.event == started && (verb == "Finished" || !strings.HasSuffix(e.unit, ".service")):
		e.event = finished
	case e.event == startFailed && e.result == "canceled": //nolint:misspell // systemd's word
		e.event = noEvent
	case e.event == startFailed && e.result != "failed":
		e.event, e.invocation = refused, ""
	}
	return e
}
