package alert

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/human"
)

// Monitor is a dead man's switch.
type Monitor struct {
	breaker.Destination
	Problem error // its secret is missing or bad, so it misses every ping
	endpoint
}

// ParseMonitor reads the URL of --ping for a circuit.
func ParseMonitor(text, circuit string) (Monitor, error) {
	slug := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, circuit)
	e, err := parseEndpoint(strings.ReplaceAll(text, "{name}", slug), kuma)
	if err != nil {
		return Monitor{}, hint.With(err, "write https://… for Healthchecks, or kuma+https://HOST/api/push/TOKEN")
	}
	return Monitor{Destination: identify(e.key(), e.label()), endpoint: e}, nil
}

// Result is how a call ended.
type Result struct {
	Outcome  breaker.Outcome
	ExitCode int
	Duration time.Duration
	Line     string // cb's own sentence about it
	Output   string // the job's, or ""; it is sent only for a failure
}

// The most bytes of text in a ping.
const (
	healthchecksLimit = 10_000 // it keeps the first so many of a body, unless it names a lower limit
	kumaLimit         = 1000   // the text travels in the URL, which proxies limit
)

// takes reports whether the monitor has a use for the result. Kuma knows only up and down.
func (m *Monitor) takes(r *Result) bool {
	return m.service != kuma || r.Outcome == breaker.Success || r.Outcome == breaker.Failure
}

// end is the request that reports a result, with a body of at most limit bytes.
func (m *Monitor) end(runID uint64, r *Result, limit int) *request {
	switch {
	case m.service == kuma:
		return m.kuma(r)
	case r.Outcome == breaker.Success:
		return m.healthchecks(runID, "", pingText(r.Line, "", limit))
	case r.Outcome != breaker.Failure:
		return m.healthchecks(runID, "/log", pingText(r.Line, "", limit))
	case r.ExitCode == 0:
		return m.healthchecks(runID, "/fail", pingText(r.Line, r.Output, limit))
	}
	return m.healthchecks(runID, "/"+strconv.Itoa(r.ExitCode), pingText(r.Line, r.Output, limit))
}

func (m *Monitor) healthchecks(runID uint64, path, body string) *request {
	u := withQuery(*m.url, "rid", rid(runID))
	if path != "" {
		u = withPath(u, path)
	}
	return &request{url: u, header: http.Header{"Content-Type": {"text/plain"}}, given: m.header, body: []byte(body), wantsText: true}
}

func (m *Monitor) kuma(r *Result) *request {
	status, message := "down", r.Line
	if r.Outcome == breaker.Success {
		status, message = "up", cmp.Or(r.Line, "OK")
	}
	took := ""
	if ms := r.Duration.Milliseconds(); ms < 1_000_000 { // Kuma 2.0 fails on more
		took = strconv.FormatInt(ms, 10)
	}
	return &request{get: true, given: m.header, url: withQuery(*m.url, "status", status, "msg", pingText(message, "", kumaLimit), "ping", took)}
}

// rid is the UUID by which Healthchecks pairs a start with its end. All of it comes from the
// run's ID, so that another call can end a run that was lost.
func rid(runID uint64) string {
	b := sha256.Sum256(binary.BigEndian.AppendUint64(nil, runID))
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // the version and the variant
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

// pingText is the line, and then as much of the end of the output as fits. It is valid
// UTF-8, since Healthchecks can answer anything else with a 500.
func pingText(line, output string, limit int) string {
	line, output = strings.ToValidUTF8(line, "\ufffd"), strings.ToValidUTF8(output, "\ufffd")
	if line != "" && output != "" {
		line += "\n"
	}
	line = human.Head(line, limit)
	return line + human.Tail(output, limit-len(line))
}
