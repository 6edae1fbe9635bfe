// Package destination reads the places that alerts and pings go to. It sends nothing.
//
// A URL is a secret. No error and no label holds more of one than its scheme and host.
package destination

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// Destination is where alerts go: a URL, or else a command.
type Destination struct {
	breaker.Destination
	Command string
	Env     []string // NAME=VALUE, for the command, beside cb's own environment
	Problem error    // its secret is missing or bad, so every try fails with this
	Endpoint
}

// Parse reads the URL of --alert.
func Parse(text string) (Destination, error) {
	parse, forms := parseWeb, "https://…, ntfy+https://HOST/TOPIC, slack+https://…, discord+https://… or smtp://HOST/?to=ADDRESS"
	if isMail(text) {
		parse, forms = parseMail, "smtp://[USER:PASSWORD@]HOST[:PORT]/?to=ADDRESS[&to=ADDRESS][&from=ADDRESS], or smtps://…"
	}
	e, err := parse(text)
	if err != nil {
		return Destination{}, hint.With(err, "write %s", forms)
	}
	return Destination{Destination: identify(e.key(), e.label()), Endpoint: e}, nil
}

func parseWeb(text string) (Endpoint, error) {
	e, err := parseEndpoint(text, Ntfy, Slack, Discord)
	if err == nil && e.Service == Ntfy && strings.Trim(e.URL.Path, "/") == "" {
		err = errors.New("has a URL with no topic")
	}
	return e, err
}

// IsForPeople reports whether people read what goes there. A webhook or a command is for programs.
func (d *Destination) IsForPeople() bool { return d.Service != "" }

// Command is the destination of --alert-cmd.
func Command(script string) Destination {
	return Destination{Destination: identify("command "+script, "--alert-cmd"), Command: script}
}

// Receiver is the same for destinations that lead to one place. Their IDs are not enough, since
// two crontabs can give one variable different URLs.
func (d *Destination) Receiver() uint64 {
	if d.URL == nil {
		return d.ID
	}
	return identify(d.key(), "").ID
}

// Secret is a URL that is kept in a variable or a file. It is known by its place and not
// by what is there, so alerts that wait outlast a change of the URL.
type Secret struct {
	Place string // env:NAME, or file: and an absolute path
	User  string // who reads it, since two users' variables of one name differ
	URL   string
	Err   error // why there is no URL, in words that follow the place
}

// Destination gives the destination that the secret names, which may have a Problem.
func (s Secret) Destination() Destination {
	d, err := Parse(s.URL)
	d.Destination, d.Problem = s.identity(), s.problem(err)
	return d
}

// Monitor gives the monitor that the secret names for a circuit, which may have a Problem.
func (s Secret) Monitor(circuit string) Monitor {
	m, err := ParseMonitor(s.URL, circuit)
	m.Destination, m.Problem = s.identity(), s.problem(err)
	return m
}

func (s Secret) identity() breaker.Destination {
	return identify("secret "+s.User+" "+s.Place, s.Place)
}

func (s Secret) problem(parseErr error) error {
	switch {
	case s.Err != nil:
		return fmt.Errorf("%s %w", s.Place, s.Err)
	case parseErr != nil:
		return fmt.Errorf("%s %w", s.Place, parseErr)
	}
	return nil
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

// Distinct gives each destination once, in its first place.
func Distinct(destinations []Destination) (distinct []Destination) {
	for _, d := range destinations {
		if !slices.ContainsFunc(distinct, func(earlier Destination) bool { return earlier.ID == d.ID }) {
			distinct = append(distinct, d)
		}
	}
	return distinct
}
