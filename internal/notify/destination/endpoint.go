package destination

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// The services that a URL can name before a "+". Without one, an alert goes to a webhook
// and a ping to Healthchecks.
const (
	Ntfy    = "ntfy"
	Slack   = "slack"
	Discord = "discord"
	Kuma    = "kuma"
)

// Mail is the service of smtp and smtps.
const Mail = "mail"

// Endpoint is a parsed URL.
type Endpoint struct {
	Service  string
	URL      *url.URL    // http or https, or for Mail smtp or smtps
	Header   http.Header // what followed its #
	Envelope Envelope    // only for Mail
}

// label is what may be shown of the URL.
func (e Endpoint) label() string {
	server := e.URL.Scheme + "://" + e.URL.Host
	if e.Service == "" || e.Service == Mail {
		return server
	}
	return e.Service + "+" + server
}

// key tells one endpoint from another. It must never change, or waiting alerts would lose
// their destination.
func (e Endpoint) key() string { return e.Service + " " + e.URL.String() }

// parseEndpoint says what is wrong in words that follow the name of the flag.
func parseEndpoint(text string, services ...string) (e Endpoint, err error) {
	text = strings.TrimSpace(text)
	_, headers, hasHeaders := strings.Cut(text, "#")
	e.URL, err = url.Parse(text)
	if err != nil || e.URL.Path == "" && strings.Contains(headers, "@") { // a # in a password would make a host of its start
		return e, badAuthority(text, "has a URL that does not parse")
	}
	service, scheme, hasService := strings.Cut(e.URL.Scheme, "+")
	if hasService {
		e.Service, e.URL.Scheme = service, scheme
	}
	if hasService && !slices.Contains(services, service) || e.URL.Scheme != "http" && e.URL.Scheme != "https" {
		return e, errors.New("has a URL of an unknown kind")
	}
	if err := checkAuthority(e.URL, text); err != nil {
		return e, err
	}
	switch {
	case strings.Contains(text, " "):
		return e, errors.New("has a URL with a space, which must be percent-encoded as %20")
	case hasHeaders:
		e.Header, err = parseHeaders(headers)
	}
	return e, err
}

// checkAuthority checks the host and the port of a URL that was parsed from the text.
func checkAuthority(u *url.URL, text string) error {
	switch port, err := strconv.ParseUint(u.Port(), 10, 16); {
	case u.Hostname() == "":
		return badAuthority(text, "has a URL with no host")
	case u.Port() != "" && (err != nil || port == 0):
		return badAuthority(text, "has a URL with a bad port")
	}
	return nil
}

// badAuthority adds the likely cause if the URL has a password, since a / ? or # in that ends the host early.
func badAuthority(url, problem string) error {
	if strings.Contains(url, "@") {
		problem += ": percent-encode all but letters and digits in its password"
	}
	return errors.New(problem)
}

// parseHeaders reads NAME=VALUE&NAME=VALUE. Unlike in a query, a + stays a +, since tokens have them.
func parseHeaders(text string) (http.Header, error) {
	header := http.Header{}
	for pair := range strings.SplitSeq(text, "&") {
		name, value, found := strings.Cut(pair, "=")
		name, nameErr := url.PathUnescape(name)
		value, valueErr := url.PathUnescape(value)
		name = http.CanonicalHeaderKey(name)
		switch {
		case !found || nameErr != nil || valueErr != nil:
			return nil, errors.New("has a URL with no NAME=VALUE after a # or &: percent-encode one that begins no header")
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, errors.New("has a URL with a header that HTTP forbids")
		case name == "Content-Length" || name == "Transfer-Encoding" || name == "Trailer":
			return nil, errors.New("has a URL with a header about the body's length, which only cb can know")
		}
		header.Add(name, value)
	}
	return header, nil
}
