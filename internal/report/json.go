package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"cb/internal/breaker"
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
}

type totalsJSON struct {
	Successes int `json:"successes"`
	Failures  int `json:"failures"`
	Ignored   int `json:"ignored"`
	Skips     int `json:"skips"`
	Opens     int `json:"opens"`
}

type entryJSON struct {
	Time       string          `json:"time"`
	Outcome    breaker.Outcome `json:"outcome"`
	Reason     *string         `json:"reason"`
	ExitCode   *int            `json:"exit_code"`
	DurationMS *int64          `json:"duration_ms"`
	Host       *string         `json:"host"`
	Count      int             `json:"count"`
}

// CircuitsJSON writes circuits as an array.
func CircuitsJSON(w io.Writer, circuits []breaker.Circuit, now time.Time) error {
	return writeArray(w, circuits, func(c *breaker.Circuit) any {
		s := c.Status(now)
		return circuitJSON{
			Name:                c.Name,
			State:               s.State,
			Reason:              orNull(s.Reason),
			Command:             orNull(c.Command),
			Directory:           orNull(c.Directory),
			ConsecutiveFailures: c.Failures,
			LastAttempt:         orNull(stamp(c.LastAttempt)),
			LastSuccess:         orNull(stamp(c.LastSuccess)),
			LastExitCode:        onlyIf(!c.LastAttempt.IsZero(), c.LastExit),
			LastError:           orNull(c.LastError),
			OpenedAt:            orNull(stamp(c.Outage.Since)),
			RetryAt:             orNull(stamp(s.RetryAt)),
			SkipsLeft:           onlyIf(s.SkipsLeft > 0, s.SkipsLeft),
			Skipped:             s.Skipped,
			Totals:              totalsJSON(c.Totals),
		}
	})
}

// HistoryJSON writes entries as an array.
func HistoryJSON(w io.Writer, entries []breaker.Entry) error {
	return writeArray(w, entries, func(e *breaker.Entry) any {
		reason := e.Reason
		if reason == "" && e.Late {
			reason = "late"
		}
		return entryJSON{
			Time:       stamp(e.Time),
			Outcome:    e.Outcome,
			Reason:     orNull(reason),
			ExitCode:   onlyIf(e.Ran(), e.ExitCode),
			DurationMS: onlyIf(e.Ran(), e.Duration.Milliseconds()),
			Host:       orNull(e.Host),
			Count:      e.Count,
		}
	})
}

func orNull(text string) *string { return onlyIf(text != "", text) }

func onlyIf[T any](applies bool, v T) *T {
	if !applies {
		return nil
	}
	return &v
}

// writeArray puts each item on a line of its own, which suits grep as well as jq.
// It also escapes the characters that JSON allows and a terminal would obey.
func writeArray[T any](w io.Writer, items []T, convert func(*T) any) error {
	out := bufio.NewWriter(w)
	out.WriteByte('[')
	for i := range items {
		line, err := json.Marshal(convert(&items[i]))
		if err != nil {
			return err
		}
		if i > 0 {
			out.WriteString(",\n ")
		}
		for at := bytes.IndexFunc(line, unsafeRune); at >= 0; at = bytes.IndexFunc(line, unsafeRune) {
			r, size := utf8.DecodeRune(line[at:])
			fmt.Fprintf(out, `%s\u%04x`, line[:at], r)
			line = line[at+size:]
		}
		out.Write(line)
	}
	out.WriteString("]\n")
	return out.Flush()
}
