package destination

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"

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
	e, err := parseEndpoint(strings.ReplaceAll(text, "{name}", slug(circuit)), Kuma)
	if err != nil {
		return Monitor{}, hint.With(err, "write https://… for Healthchecks, or kuma+https://HOST/api/push/TOKEN")
	}
	return Monitor{Destination: identify(e.key(), e.label()), Endpoint: e}, nil
}

// slug gives a circuit's name as Healthchecks takes it. Where that would lose letters or the
// name's end, it ends in a hash of the name, so that one job's pings cannot hide another's silence.
func slug(circuit string) string {
	const longest = 100
	plain := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, circuit)
	if len(circuit) <= longest && isASCII(circuit) {
		return plain
	}
	sum := sha256.Sum256([]byte(circuit))
	hash := "-" + hex.EncodeToString(sum[:6])
	return plain[:min(len(plain), longest-len(hash))] + hash
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
