package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"cb/internal/breaker"
	"cb/internal/human"
)

// The field names below are a promise to scripts.

type circuitJSON struct {
	Name                string        `json:"name"`
	State               breaker.State `json:"state"`
	Reason              *string       `json:"reason"`
	Command             *string       `json:"command"`
	Directory           *string       `json:"directory"`
	ConsecutiveFailures int           `json:"consecutive_failures"`
	LastAttempt         *string       `json:"last_attempt"`
	LastSuccess         *string       `json:"last_success"`
	LastExitCode        *int          `json:"last_exit_code"`
	LastError           *string       `json:"last_error"`
	OpenedAt            *string       `json:"opened_at"`
	RetryAt             *string       `json:"retry_at"`
	SkipsLeft           *int          `json:"skips_left"`
	Skipped             int           `json:"skipped"`
	Totals              totalsJSON    `json:"totals"`
	Running             int           `json:"running"`
	PendingAlerts       int           `json:"pending_alerts"`
	PingFailing         bool          `json:"ping_failing"`
	Schedule            *string       `json:"schedule"`
	DueAt               *string       `json:"due_at"`
	Overdue             bool          `json:"overdue"`
	MutedUntil          *string       `json:"muted_until"`
	Owner               string        `json:"owner,omitempty"`
}

type totalsJSON struct {
	Successes int `json:"successes"`
	Failures  int `json:"failures"`
	Ignored   int `json:"ignored"`
	Skips     int `json:"skips"`
	Opens     int `json:"opens"`
}

type entryJSON struct {
	Time        string          `json:"time"`
	Outcome     breaker.Outcome `json:"outcome"`
	Reason      *string         `json:"reason"`
	ExitCode    *int            `json:"exit_code"`
	DurationMS  *int64          `json:"duration_ms"`
	Host        *string         `json:"host"`
	Count       int             `json:"count"`
	Circuit     string          `json:"circuit"`
	Attempts    *int            `json:"attempts"`
	CPUMS       *int64          `json:"cpu_ms"`
	MaxRSSBytes *int            `json:"max_rss_bytes"`
	User        *string         `json:"user"`
	Step        *string         `json:"step"`
	Owner       string          `json:"owner,omitempty"`
}

type runJSON struct {
	Circuit string           `json:"circuit"`
	Host    string           `json:"host"`
	PID     int              `json:"pid"`
	Started string           `json:"started"`
	Trial   bool             `json:"trial"`
	State   breaker.RunState `json:"state"`
	Owner   string           `json:"owner,omitempty"`
}

type outputJSON struct {
	Time     string          `json:"time"`
	Outcome  breaker.Outcome `json:"outcome"`
	ExitCode int             `json:"exit_code"`
	Host     *string         `json:"host"`
	Output   string          `json:"output"`
	Cut      bool            `json:"cut"`
}

type waitingJSON struct {
	ID          string  `json:"id"`
	Circuit     *string `json:"circuit"`
	Event       string  `json:"event"`
	Time        string  `json:"time"`
	Destination string  `json:"destination"`
	Tries       int     `json:"tries"`
	Error       *string `json:"error"`
	Owner       string  `json:"owner,omitempty"`
}

// CircuitsJSON writes circuits as an array.
func CircuitsJSON(w io.Writer) Printer { return circuitArray{newArray(w)} }

type circuitArray struct{ *array }

func (out circuitArray) Add(c *breaker.Snapshot) error {
	s := c.Status(c.Now)
	return out.add(circuitJSON{
		Name:                c.Name,
		Owner:               c.Owner,
		State:               s.State,
		Reason:              OrNull(s.Reason),
		Command:             OrNull(c.Command),
		Directory:           OrNull(c.Directory),
		ConsecutiveFailures: c.Failures,
		LastAttempt:         OrNull(human.Stamp(c.LastAttempt)),
		LastSuccess:         OrNull(human.Stamp(c.LastSuccess)),
		LastExitCode:        OnlyIf(!c.LastAttempt.IsZero(), c.LastExit),
		LastError:           OrNull(c.LastError),
		OpenedAt:            OrNull(human.Stamp(c.Outage.Since)),
		RetryAt:             OrNull(human.Stamp(s.RetryAt)),
		SkipsLeft:           OnlyIf(s.SkipsLeft > 0, s.SkipsLeft),
		Skipped:             s.Skipped,
		Totals:              totalsJSON(c.Totals),
		Running:             c.Count(breaker.Running, breaker.Orphaned),
		PendingAlerts:       c.PendingAlerts(c.Now),
		PingFailing:         c.PingFailing,
		Schedule:            OrNull(Timetable(c.Schedule.Timetable)),
		DueAt:               OrNull(human.Stamp(c.DueAt())),
		Overdue:             c.Overdue(),
		MutedUntil:          OnlyIf(c.Mute.Active(c.Now), human.Stamp(c.Mute.End())),
	})
}

func entryOf(owner, circuit string, e *breaker.Entry) entryJSON {
	reason := e.Reason
	if reason == "" && e.Late {
		reason = "late"
	}
	return entryJSON{
		Time:        human.Stamp(e.Time),
		Outcome:     e.Outcome,
		Reason:      OrNull(reason),
		ExitCode:    OnlyIf(e.Ran(), e.ExitCode),
		DurationMS:  OnlyIf(e.Ran(), e.Duration.Milliseconds()),
		Host:        OrNull(e.Host),
		Count:       e.Count,
		Circuit:     circuit,
		Owner:       owner,
		Attempts:    OnlyIf(e.Ran(), max(e.Attempts, 1)),
		CPUMS:       OnlyIf(e.Usage.Known(), e.Usage.CPU.Milliseconds()),
		MaxRSSBytes: OnlyIf(e.Usage.Known(), e.Usage.MaxRSS),
		User:        OrNull(e.User),
		Step:        OrNull(e.Step),
	}
}

// OrNull makes empty text null in JSON.
func OrNull(text string) *string { return OnlyIf(text != "", text) }

// OnlyIf makes what does not apply null in JSON.
func OnlyIf[T any](applies bool, v T) *T {
	if !applies {
		return nil
	}
	return &v
}

// array puts each item on a line of its own, which suits grep as well as jq.
type array struct {
	out   *bufio.Writer
	items int
}

func newArray(w io.Writer) *array {
	a := &array{out: bufio.NewWriterSize(w, 32<<10)}
	a.out.WriteByte('[')
	return a
}

func (a *array) add(item any) error {
	line, err := marshal(item)
	if err == nil {
		a.addLine(line)
	}
	return err
}

func (a *array) addLine(line []byte) {
	a.items++
	if a.items > 1 {
		a.out.WriteString(",\n ")
	}
	a.out.Write(line)
}

func (a *array) Close() error {
	a.out.WriteString("]\n")
	return a.out.Flush()
}

func writeArray[T any](w io.Writer, items []T, convert func(*T) any) error {
	out := newArray(w)
	for i := range items {
		if err := out.add(convert(&items[i])); err != nil {
			return err
		}
	}
	return out.Close()
}

// marshal also escapes the characters that JSON allows and a terminal would obey.
func marshal(item any) ([]byte, error) {
	line, err := json.Marshal(item)
	var escaped []byte
	for at := bytes.IndexFunc(line, human.IsUnsafe); at >= 0; at = bytes.IndexFunc(line, human.IsUnsafe) {
		r, size := utf8.DecodeRune(line[at:])
		escaped, line = fmt.Appendf(escaped, `%s\u%04x`, line[:at], r), line[at+size:]
	}
	if escaped == nil {
		return line, err
	}
	return append(escaped, line...), err
}
