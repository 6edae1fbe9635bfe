package store

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// address is a parsed URL of a server.
type address struct {
	options *redis.Options
	prefix  string
	display string // the URL without its user and password
}

const defaultPrefix = "cb:"

// parseURL says what is wrong in words that follow "the URL". It quotes no part
// of it and passes on no library's error: in a malformed URL, any part may be a
// piece of the password.
func parseURL(raw string) (address, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return address{}, errors.New("does not parse")
	}
	query, err := url.ParseQuery(u.RawQuery)
	switch tcp := u.Scheme == "redis" || u.Scheme == "rediss"; {
	case !tcp && u.Scheme != "unix":
		return address{}, errors.New("has a scheme other than redis, rediss or unix")
	case err != nil, strings.Contains(raw, "#"), strings.Contains(u.RawQuery, "@"), tcp && strings.Contains(u.Path, "@"):
		return address{}, errors.New("has a character that must be percent-encoded")
	case tcp && u.Hostname() == "":
		return address{}, errors.New("has no host")
	case !tcp && (u.Host != "" || u.Path == ""):
		return address{}, errors.New("has no absolute path to a socket")
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); err != nil && u.Port() != "" {
		return address{}, errors.New("has a bad port")
	}
	for key, values := range query {
		if key != "prefix" && key != "db" || len(values) > 1 {
			return address{}, errors.New("has a parameter other than one prefix and one db")
		}
	}

	a := address{prefix: defaultPrefix}
	if query.Has("prefix") {
		a.prefix = query.Get("prefix")
	}
	shown := *u
	shown.User = nil
	a.display = shown.String()

	query.Del("prefix")
	u.RawQuery = query.Encode()
	if a.options, err = redis.ParseURL(u.String()); err != nil || a.options.DB < 0 {
		return address{}, errors.New("has a bad database number")
	}
	return a, nil
}

// The kinds of key. None ends with another and no name holds a "*", so two
// prefixes never share a key, not even when one begins with the other.
const (
	indexKey   = "index"   // a set of the names
	circuitKey = "circuit" // a string for each circuit
	historyKey = "history" // a hash for each circuit: slot → entry
	leaseKey   = "lease"   // a string for each lease: its owner's token
	probeKey   = "probe"   // never exists
)

func (a address) key(kind, name string) string { return a.prefix + kind + "*" + name }
