package report

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cb/internal/breaker"
)

// Labels are added to every sample.
type Labels struct {
	keys []string
	text string
}

// Add takes KEY=VALUE, or says what is wrong with it in words that follow it.
func (l *Labels) Add(pair string) error {
	key, value, hasValue := strings.Cut(pair, "=")
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	switch {
	case !hasValue || !utf8.ValidString(value):
		return errors.New("is not KEY=VALUE in UTF-8")
	case key == "" || !strings.Contains(letters, key[:1]) || strings.Trim(key, letters+"0123456789") != "" || strings.HasPrefix(key, "__"):
		return errors.New("has a key that Prometheus does not allow")
	case key == "circuit", key == "state", key == "outcome":
		return errors.New("has a key that cb uses itself")
	case slices.Contains(l.keys, key):
		return errors.New("repeats a key")
	}
	l.keys, l.text = append(l.keys, key), l.text+label(key, value)
	return nil
}

func label(key, value string) string {
	if strings.ContainsAny(value, "\\\"\n") {
		value = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
	}
	return "," + key + `="` + value + `"`
}

// Prometheus writes circuits in the format of node_exporter's textfile collector. The
// names and labels are a promise to dashboards.
func Prometheus(w io.Writer, labels Labels) Printer {
	return &metrics{w: w, labels: labels, series: map[string]bool{}}
}

// metrics keeps the figures until Close, because the samples of a metric must stand together.
type metrics struct {
	w        io.Writer
	labels   Labels
	circuits []figures
	series   map[string]bool // in a view of a whole host, the labels so far
}

type figures struct {
	label                     string
	state                     breaker.State
	totals                    breaker.Totals
	failures, running, alerts int
	attempt, success, due     time.Time
	overdue, pingFailing      bool
}

func (m *metrics) Add(c *breaker.Snapshot) error {
	labels := label("circuit", c.Name)[1:]
	if c.Owner != "" {
		if !slices.Contains(m.labels.keys, "owner") {
			labels += label("owner", c.Owner)
		}
		if m.series[labels] { // the collector would refuse the whole file
			return nil
		}
		m.series[labels] = true
	}
	m.circuits = append(m.circuits, figures{
		labels, c.Status(c.Now).State, c.Totals,
		c.Failures, c.Count(breaker.Running, breaker.Orphaned), c.PendingAlerts(c.Now), c.LastAttempt, c.LastSuccess,
		c.DueAt(), c.Overdue(), c.PingFailing,
	})
	return nil
}

func (m *metrics) Close() error {
	out := bufio.NewWriterSize(m.w, 32<<10)
	type sample func(label, value string)
	metric := func(name, kind, help string, samples func(*figures, sample)) {
		fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
		for i := range m.circuits {
			samples(&m.circuits[i], func(label, value string) {
				for _, part := range [...]string{name, "{", m.circuits[i].label, label, m.labels.text, "} ", value, "\n"} {
					out.WriteString(part)
				}
			})
		}
	}
	count := strconv.Itoa

	metric("cb_circuit_state", "gauge", "1 for the state that the circuit is in, and 0 for the others.", func(c *figures, put sample) {
		for _, state := range []breaker.State{breaker.Closed, breaker.Open, breaker.HalfOpen, breaker.Held} {
			put(label("state", string(state)), oneIf(state == c.state))
		}
	})
	metric("cb_consecutive_failures", "gauge", "Failures in a row.", func(c *figures, put sample) { put("", count(c.failures)) })
	metric("cb_runs_total", "counter", "Calls, by outcome.", func(c *figures, put sample) {
		put(`,outcome="success"`, count(c.totals.Successes))
		put(`,outcome="failure"`, count(c.totals.Failures))
		put(`,outcome="ignored"`, count(c.totals.Ignored))
		put(`,outcome="skipped"`, count(c.totals.Skips))
	})
	metric("cb_opens_total", "counter", "Outages: the times that the circuit went from closed to open.", func(c *figures, put sample) {
		put("", count(c.totals.Opens))
	})
	metric("cb_last_attempt_timestamp_seconds", "gauge", "When the last run ended, or 0.", func(c *figures, put sample) {
		put("", unixSeconds(c.attempt))
	})
	metric("cb_last_success_timestamp_seconds", "gauge", "When the last successful run ended, or 0.", func(c *figures, put sample) {
		put("", unixSeconds(c.success))
	})
	metric("cb_running", "gauge", "Runs that are going, orphaned ones too.", func(c *figures, put sample) { put("", count(c.running)) })
	metric("cb_pending_alerts", "gauge", "Alerts that wait to be delivered.", func(c *figures, put sample) { put("", count(c.alerts)) })
	metric("cb_ping_failing", "gauge", "1 if a monitor missed the last ping.", func(c *figures, put sample) { put("", oneIf(c.pingFailing)) })
	metric("cb_due_timestamp_seconds", "gauge", "When a job that has a schedule is due.", func(c *figures, put sample) {
		if !c.due.IsZero() {
			put("", unixSeconds(c.due))
		}
	})
	metric("cb_overdue", "gauge", "1 if a job that has a schedule is later than its grace allows.", func(c *figures, put sample) {
		if !c.due.IsZero() {
			put("", oneIf(c.overdue))
		}
	})
	return out.Flush()
}

func oneIf(condition bool) string {
	if condition {
		return "1"
	}
	return "0"
}

func unixSeconds(t time.Time) string {
	if t.IsZero() {
		return "0"
	}
	return strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', 3, 64)
}
