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
	"cb/internal/human"
	"cb/internal/notify/destination"
)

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
func takes(m *destination.Monitor, r *Result) bool {
	return m.Service != destination.Kuma || r.Outcome == breaker.Success || r.Outcome == breaker.Failure
}

// endPing is the request that reports a result, with a body of at most limit bytes.
func endPing(m *destination.Monitor, runID uint64, r *Result, limit int) *request {
	switch {
	case m.Service == destination.Kuma:
		return kumaPing(m, r)
	case r.Outcome == breaker.Success:
		return healthchecksPing(m, runID, "", pingText(r.Line, "", limit))
	case r.Outcome != breaker.Failure:
		return healthchecksPing(m, runID, "/log", pingText(r.Line, "", limit))
	case r.ExitCode == 0:
		return healthchecksPing(m, runID, "/fail", pingText(r.Line, r.Output, limit))
	}
	return healthchecksPing(m, runID, "/"+strconv.Itoa(r.ExitCode), pingText(r.Line, r.Output, limit))
}

func healthchecksPing(m *destination.Monitor, runID uint64, path, body string) *request {
	u := withQuery(*m.URL, "rid", rid(runID))
	if path != "" {
		u = withPath(u, path)
	}
	return &request{url: u, header: http.Header{"Content-Type": {"text/plain"}}, given: m.Header, body: []byte(body), wantsText: true}
}

func kumaPing(m *destination.Monitor, r *Result) *request {
	status, message := "down", r.Line
	if r.Outcome == breaker.Success {
		status, message = "up", cmp.Or(r.Line, "OK")
	}
	took := ""
	if ms := r.Duration.Milliseconds(); ms < 1_000_000 { // Kuma 2.0 fails on more
		took = strconv.FormatInt(ms, 10)
	}
	return &request{get: true, given: m.Header, url: withQuery(*m.URL, "status", status, "msg", pingText(message, "", kumaLimit), "ping", took)}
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
