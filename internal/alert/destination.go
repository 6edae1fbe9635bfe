// Package alert sends alerts and pings: what each service takes, and how. It knows no
// store, and tries nothing again later.
//
// A URL is a secret. No error and no label holds more of one than its scheme and host.
package alert

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// The services that a URL can name before a "+". Without one, an alert goes to a webhook
// and a ping to Healthchecks.
const (
	ntfy    = "ntfy"
	slack   = "slack"
	discord = "discord"
	kuma    = "kuma"
)

// endpoint is a parsed URL.
type endpoint struct {
	service string
	url     *url.URL // http or https
}

// label is what may be shown of the URL.
func (e endpoint) label() string {
	return strings.TrimPrefix(e.service+"+", "+") + e.url.Scheme + "://" + e.url.Host
}

// parseEndpoint says what is wrong in words that follow the name of the flag.
func parseEndpoint(text string, services ...string) (e endpoint, err error) {
	if e.url, err = url.Parse(strings.TrimSpace(text)); err != nil {
		return e, errors.New("has a URL that does not parse")
	}
	service, scheme, hasService := strings.Cut(e.url.Scheme, "+")
	if hasService {
		e.service, e.url.Scheme = service, scheme
	}
	port, portErr := strconv.ParseUint(e.url.Port(), 10, 16)
	switch {
	case hasService && !slices.Contains(services, service), e.url.Scheme != "http" && e.url.Scheme != "https":
		return e, errors.New("has a URL of an unknown kind")
	case e.url.Hostname() == "":
		return e, errors.New("has a URL with no host")
	case e.url.Port() != "" && (portErr != nil || port == 0):
		return e, errors.New("has a URL with a bad port")
	case strings.ContainsAny(strings.TrimSpace(text), " #"):
		return e, errors.New("has a URL with a space or a # that must be percent-encoded")
	}
	return e, nil
}

// Destination is where alerts go: a URL, or else a command.
type Destination struct {
	breaker.Destination
	Command string
	endpoint
}

// ParseDestination reads the URL of --alert.
func ParseDestination(text string) (Destination, error) {
	e, err := parseEndpoint(text, ntfy, slack, discord)
	if err == nil && e.service == ntfy && strings.Trim(e.url.Path, "/") == "" {
		err = errors.New("has a URL with no topic")
	}
	if err != nil {
		return Destination{}, hint.With(err, "write https://…, ntfy+https://HOST/TOPIC, slack+https://… or discord+https://…")
	}
	return Destination{Destination: identify(e.service+" "+e.url.String(), e.label()), endpoint: e}, nil
}

// CommandDestination is the destination of --alert-cmd.
func CommandDestination(script string) Destination {
	return Destination{Destination: identify("command "+script, "--alert-cmd"), Command: script}
}

// identify must never change, or waiting alerts would lose their destination.
func identify(secret, label string) breaker.Destination {
	sum := sha256.Sum256([]byte(secret))
	return breaker.Destination{ID: binary.BigEndian.Uint64(sum[:]), Label: label}
}

// Stored gives the destinations as a circuit knows them.
func Stored(destinations []Destination) (stored []breaker.Destination) {
	for _, d := range destinations {
		stored = append(stored, d.Destination)
	}
	return stored
}
