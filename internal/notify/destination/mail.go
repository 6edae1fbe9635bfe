package destination

import (
	"errors"
	"net/mail"
	"net/netip"
	"net/url"
	"strings"
)

// Envelope says whom a mail is from and for.
type Envelope struct {
	From *mail.Address // nil for the default, which depends on the host that sends
	To   []*mail.Address
}

// isMail goes by the scheme alone, so that a bad URL gets the right advice.
func isMail(text string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	return scheme == "smtp" || scheme == "smtps"
}

// parseMail is parseEndpoint for smtp and smtps.
func parseMail(text string) (e Endpoint, err error) {
	text = strings.TrimSpace(text)
	beforeQuery := text // an @ in the query is no sign of a password
	if i := strings.LastIndex(text, "?"); i >= 0 {
		beforeQuery = text[:i]
	}
	e.Service = Mail
	if e.URL, err = url.Parse(text); err != nil {
		return e, badAuthority(beforeQuery, "has a URL that does not parse")
	}
	if err := checkAuthority(e.URL, beforeQuery); err != nil {
		return e, err
	}
	if strings.Trim(e.URL.Path, "/") != "" || strings.Contains(text, "#") || strings.Count(text, "?") > 1 {
		return e, badAuthority(beforeQuery, "has a mail URL with a path, a # or a second ?")
	}
	if e.Envelope, err = parseEnvelope(e.URL.RawQuery); err != nil {
		return e, err
	}
	if user, err := mail.ParseAddress(e.URL.User.Username()); err == nil && e.Envelope.From == nil {
		e.Envelope.From = user
	}
	return e, nil
}

// parseEnvelope reads to=ADDRESS&from=ADDRESS. A + stays a +, since addresses have them.
func parseEnvelope(query string) (e Envelope, _ error) {
	for _, pair := range strings.FieldsFunc(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		value, _ = url.PathUnescape(value) // it is then empty, which is no address
		addresses, err := mail.ParseAddressList(value)
		switch {
		case name != "to" && name != "from":
			return e, errors.New("has a mail URL with a parameter other than to and from")
		case err != nil || len(addresses) == 0:
			return e, errors.New("has a mail URL whose " + name + "= is not an address")
		case name == "to":
			e.To = append(e.To, addresses...)
		case e.From != nil || len(addresses) > 1:
			return e, errors.New("has a mail URL with more than one from=")
		default:
			e.From = addresses[0]
		}
	}
	if len(e.To) == 0 {
		return e, errors.New("has a mail URL with no to=")
	}
	return e, nil
}

// IsLoopback reports whether the URL names this machine, so that nothing crosses a network.
func (e Endpoint) IsLoopback() bool {
	address, err := netip.ParseAddr(e.URL.Hostname())
	return err == nil && address.IsLoopback() || strings.EqualFold(e.URL.Hostname(), "localhost")
}
