package report

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
)

// Prometheus writes circuits in the text format of node_exporter's textfile
// collector. The names and labels are a promise to dashboards.
func Prometheus(w io.Writer, circuits []breaker.Circuit, now time.Time) error {
	out := bufio.NewWriter(w)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	type sample func(label string, value any)
	metric := func(name, kind, help string, samples func(*breaker.Circuit, sample)) {
		fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
		for i := range circuits {
			samples(&circuits[i], func(label string, value any) {
				fmt.Fprintf(out, "%s{circuit=\"%s\"%s} %v\n", name, escape.Replace(circuits[i].Name), label, value)
			})
		}
	}

	metric("cb_circuit_state", "gauge", "1 for the state that the circuit is in, and 0 for the others.", func(c *breaker.Circuit, put sample) {
		current := c.Status(now).State
		for _, state := range []breaker.State{breaker.Closed, breaker.Open, breaker.HalfOpen, breaker.Held} {
			value := 0
			if state == current {
				value = 1
			}
			put(`,state="`+string(state)+`"`, value)
		}
	})
	metric("cb_consecutive_failures", "gauge", "Failures in a row.", func(c *breaker.Circuit, put sample) {
		put("", c.Failures)
	})
	metric("cb_runs_total", "counter", "Calls, by outcome.", func(c *breaker.Circuit, put sample) {
		put(`,outcome="success"`, c.Totals.Successes)
		put(`,outcome="failure"`, c.Totals.Failures)
		put(`,outcome="ignored"`, c.Totals.Ignored)
		put(`,outcome="skipped"`, c.Totals.Skips)
	})
	metric("cb_opens_total", "counter", "Outages: the times that the circuit went from closed to open.", func(c *breaker.Circuit, put sample) {
		put("", c.Totals.Opens)
	})
	metric("cb_last_attempt_timestamp_seconds", "gauge", "When the last run ended, or 0.", func(c *breaker.Circuit, put sample) {
		put("", unixSeconds(c.LastAttempt))
	})
	metric("cb_last_success_timestamp_seconds", "gauge", "When the last successful run ended, or 0.", func(c *breaker.Circuit, put sample) {
		put("", unixSeconds(c.LastSuccess))
	})
	return out.Flush()
}

func unixSeconds(t time.Time) string {
	if t.IsZero() {
		return "0"
	}
	return strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', 3, 64)
}
