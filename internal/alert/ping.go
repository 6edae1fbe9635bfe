package alert

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// Monitor is a dead man's switch.
type Monitor struct{ endpoint }

// ParseMonitor reads the URL of --ping for a circuit.
func ParseMonitor(text, circuit string) (*Monitor, error) {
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
		return nil, hint.With(err, "write https://… for Healthchecks, or kuma+https://HOST/api/push/TOKEN")
	}
	return &Monitor{e}, nil
}

// Label is what may be shown of the URL.
func (m *Monitor) Label() string { return m.label() }

// The limits of a ping.
const (
	PingTime  = 9500 * time.Millisecond // after the job, for all that is left to send
	pingTries = 3
	pingBytes = 10_000 // Healthchecks keeps the first so many of a body
)

// Pings are those of one call.
type Pings struct {
	monitor     *Monitor
	rid         string
	started     chan struct{} // closed when the first ping has arrived or been given up
	cancelStart context.CancelFunc
}

// Pings begins the pings of the call with that ID.
func (m *Monitor) Pings(id uint64) *Pings {
	rest := rand.Uint64()
	rid := fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", id>>32, id>>16&0xffff, id&0xfff, 0x8000|rest>>50, rest&(1<<48-1))
	return &Pings{monitor: m, rid: rid}
}

// Start tells the monitor that the run begins, and does not wait. Whether that arrives
// does not matter much, so nothing is said of it.
func (p *Pings) Start() {
	if p.monitor.service == kuma {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), PingTime)
	p.started, p.cancelStart = make(chan struct{}), cancel
	go func() {
		defer close(p.started)
		_ = insist(ctx, p.healthchecks("/start", ""))
	}()
}

// End tells the monitor how the call ended, and reports whether it has any use for that.
// The output is the end of what the run wrote.
func (p *Pings) End(e *breaker.Entry, output string) (sent bool, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), PingTime)
	defer cancel()
	if p.started != nil { // the start gets half of the time, and cannot come after the end
		defer time.AfterFunc(PingTime/2, p.cancelStart).Stop()
		defer p.cancelStart()
		<-p.started
	}
	r := p.last(e, output)
	if r == nil {
		return false, nil
	}
	return true, insist(ctx, r)
}

func (p *Pings) last(e *breaker.Entry, output string) *request {
	words := fmt.Sprintf("exit code %d", e.ExitCode)
	if e.Reason != "" {
		words = e.Reason
	}
	isKuma := p.monitor.service == kuma
	switch {
	case isKuma && e.Outcome == breaker.Success:
		return p.kuma("up", "OK", e.Duration)
	case isKuma && e.Outcome == breaker.Failure:
		return p.kuma("down", words, e.Duration)
	case isKuma:
		return nil
	case e.Outcome == breaker.Success:
		return p.healthchecks("", "")
	case e.Outcome == breaker.Ignored && e.Reason == "":
		return p.healthchecks("/log", "ignored: "+words)
	case e.Outcome != breaker.Failure:
		return p.healthchecks("/log", words)
	}
	path := "/" + strconv.Itoa(e.ExitCode)
	if e.ExitCode == 0 {
		path = "/fail"
	}
	return p.healthchecks(path, output[max(len(output)-pingBytes, 0):])
}

func (p *Pings) healthchecks(path, body string) *request {
	u := withQuery(*p.monitor.url, "rid", p.rid)
	if path != "" {
		u = withPath(u, path)
	}
	return &request{url: u, header: http.Header{"Content-Type": {"text/plain"}}, body: []byte(body)}
}

func (p *Pings) kuma(status, message string, took time.Duration) *request {
	return &request{get: true, url: withQuery(*p.monitor.url, "status", status, "msg", message, "ping", strconv.FormatInt(took.Milliseconds(), 10))}
}

// insist tries a request a few times. No try gets all of the time.
func insist(ctx context.Context, r *request) (err error) {
	for try := 1; ; try++ {
		tryCtx, cancel := context.WithTimeout(ctx, PingTime/2)
		err = r.send(tryCtx)
		cancel()
		if err == nil || IsFinal(err) || try == pingTries {
			return err
		}
		select {
		case <-time.After(time.Duration(try) * 200 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}
