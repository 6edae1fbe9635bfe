package destination

import (
	"strings"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// Monitor is a dead man's switch.
type Monitor struct {
	breaker.Destination
	Problem error // its secret is missing or bad, so it misses every ping
	Endpoint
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
	e, err := parseEndpoint(strings.ReplaceAll(text, "{name}", slug), Kuma)
	if err != nil {
		return Monitor{}, hint.With(err, "write https://… for Healthchecks, or kuma+https://HOST/api/push/TOKEN")
	}
	return Monitor{Destination: identify(e.key(), e.label()), Endpoint: e}, nil
}
