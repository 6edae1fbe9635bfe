package redis

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
)

func (a *address) dialer() (func(ctx context.Context, network, host string) (net.Conn, error), error) {
	if !a.tls {
		return new(net.Dialer).DialContext, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if a.ca != "" {
		pem, err := os.ReadFile(a.ca)
		if err != nil {
			return nil, fmt.Errorf("the CA certificate: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the CA certificate: %s holds no certificate in PEM form", a.ca)
		}
	}
	if a.cert != "" {
		pair, err := tls.LoadX509KeyPair(a.cert, a.key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate %s with the key %s: %w", a.cert, a.key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, network, host)
		if name := a.otherName(host, err); name != "" {
			renamed := config.Clone()
			renamed.ServerName = name
			return (&tls.Dialer{Config: renamed}).DialContext(ctx, network, host)
		}
		return conn, err
	}, nil
}

// otherName gives the host of the URL that a certificate is for, if it was refused only for
// not naming the address to which a sentinel or a cluster sent cb. They often give IP
// addresses, while the whole group has one certificate for the name that its users know.
func (a *address) otherName(dialled string, refusal error) string {
	mismatch, isMismatch := errors.AsType[x509.HostnameError](refusal)
	if !isMismatch || slices.Contains(a.hosts, dialled) {
		return ""
	}
	for _, host := range a.hosts {
		if name, _, _ := net.SplitHostPort(host); mismatch.Certificate.VerifyHostname(name) == nil {
			return name
		}
	}
	return ""
}
