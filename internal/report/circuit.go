package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
)

// Circuit writes one circuit in full: why it is in its state, when it tries next,
// and the command that resets it.
func (v View) Circuit(c *breaker.Circuit, resetCommand string) error {
	var t table
	line := func(label, text string) {
		if text != "" {
			t.add(cells(label, text))
		}
	}
	when := func(at time.Time) string {
		if at.IsZero() {
			return "never"
		}
		return moment(at, v.Now)
	}
	s := c.Status(v.Now)

	line("circuit", c.Name)
	line("command", c.Command)
	line("directory", c.Directory)
	t.add([]cell{plain("state"), v.state(s.State)})
	line("reason", s.Reason)
	if s.State == breaker.Held {
		line("held since", when(c.Hold.Since))
	}
	if o := c.Outage; !o.Since.IsZero() {
		line("outage since", when(o.Since))
		line("trials", fmt.Sprintf("%d failed, %d passed in a row", o.FailedTrials, len(o.Passed)))
	}
	if c.Refusal(v.Now) == breaker.SkipTrial {
		line("next try", "as soon as the last trial has ended or died, or at "+when(c.SlotFreeAt()))
	} else if s.State != breaker.Closed {
		line("next try", strings.TrimPrefix(nextTry(c, v.Now), "next try "))
	}
	if s.State != breaker.Closed {
		line("skipped", plural(s.Skipped, "call"))
	}
	line("failures", strconv.Itoa(c.Failures)+" in a row")
	if line("last run", when(c.LastAttempt)); !c.LastAttempt.IsZero() {
		line("exit code", strconv.Itoa(c.LastExit))
	}
	line("last success", when(c.LastSuccess))
	if skip := c.Latest; skip.Outcome == breaker.Skipped {
		line("last call", when(skip.Time)+", skipped: "+skip.Reason)
	}
	line("totals", fmt.Sprintf("%d succeeded, %d failed, %d ignored, %d skipped, %s",
		c.Totals.Successes, c.Totals.Failures, c.Totals.Ignored, c.Totals.Skips, plural(c.Totals.Opens, "outage")))
	t.add([]cell{plain("recent"), v.strip(c.Recent, len(c.Recent))})
	label := "last error"
	for text := range strings.Lines(c.LastError) {
		t.add(cells(label, strings.TrimRight(text, "\r\n")))
		label = ""
	}
	if s.State != breaker.Closed {
		line("to close it", resetCommand)
	}
	return t.write(v.W)
}

// History writes a circuit's entries, a line each.
func (v View) History(entries []breaker.Entry) error {
	t := table{right: map[int]bool{2: true, 3: true}}
	t.add(cells("TIME", "OUTCOME", "EXIT", "TOOK", "HOST", "NOTE"))
	for _, e := range entries {
		code, took := "", ""
		if e.Ran() {
			code, took = strconv.Itoa(e.ExitCode), length(e.Duration)
		}
		row := cells(Clock(e.Time), string(e.Outcome), code, took, e.Host, note(e))
		_, colour := markOf(e.Outcome)
		row[1].text = v.paint(colour, row[1].text)
		t.add(row)
	}
	return t.write(v.W)
}

func note(e breaker.Entry) string {
	var parts []string
	if e.Reason != "" {
		parts = append(parts, e.Reason)
	}
	if e.Count > 1 {
		parts = append(parts, fmt.Sprintf("%d calls over %s", e.Count, length(e.Time.Sub(e.Since))))
	}
	if e.Late {
		parts = append(parts, "late")
	}
	if e.Change != breaker.Unchanged {
		parts = append(parts, string(e.Change))
	}
	return strings.Join(parts, ", ")
}
