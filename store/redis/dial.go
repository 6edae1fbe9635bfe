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
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// client is what the three kinds of client have in common. Every request is a script.
type client interface {
	Eval(ctx context.Context, script string, keys []string, args ...any) *goredis.Cmd
	Close() error
}

// dial makes a client, which for a single server connects when it is first used.
//
// The library's defaults suit a long-lived server. Here the context is the only limit on
// a wait, the library tries nothing twice, and the handshake is one round trip.
func (s *Store) dial(ctx context.Context) (client, error) {
	dialer, err := s.dialer()
	if err != nil {
		return nil, err
	}
	options := goredis.UniversalOptions{
		Username: s.user, Password: s.password, AuthEmptyPassword: true, DB: s.db,
		Dialer: dialer, DialerRetries: 1, MaxRetries: -1, MaxRedirects: -1,
		ContextTimeoutEnabled: true, DialTimeout: -1, ReadTimeout: -1, WriteTimeout: -1,
		Protocol: 2, DisableIdentity: true, PipelinePoolSize: -1,
		ConnMaxIdleTime:          time.Minute, // a firewall may drop an idle connection without a word
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	switch s.kind {
	case sentinel:
		return s.dialSentinel(ctx, options)
	case cluster:
		return s.dialCluster(ctx, options)
	default:
		return s.node(options, s.hosts[0]), nil
	}
}

func (s *Store) node(options goredis.UniversalOptions, host string) *goredis.Client {
	node := options.Simple()
	node.Network, node.Addr = s.network, host
	return goredis.NewClient(node)
}

// dialSentinel gives the library only a sentinel that has just answered. Given them all,
// it would wait for one that accepts and never answers.
func (s *Store) dialSentinel(ctx context.Context, options goredis.UniversalOptions) (client, error) {
	asSentinel := options
	asSentinel.Username, asSentinel.Password, asSentinel.DB = "", s.sentinelPassword, 0
	host, err := askAll(ctx, s, asSentinel, func(node *goredis.Client) (string, error) {
		err := node.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", s.master).Err()
		if errors.Is(err, goredis.Nil) {
			err = fmt.Errorf("the sentinel at %s knows no master %q", node.Options().Addr, s.master)
		}
		return node.Options().Addr, err
	})
	if err != nil {
		return nil, err
	}
	options.Addrs, options.MasterName, options.SentinelPassword = []string{host}, s.master, s.sentinelPassword
	return goredis.NewFailoverClient(options.Failover()), nil
}

// dialCluster gives the library the slots that the first node to answer knows, for the
// same reason. The nodes among them serve as seeds from then on.
func (s *Store) dialCluster(ctx context.Context, options goredis.UniversalOptions) (client, error) {
	slots, err := askAll(ctx, s, options, func(node *goredis.Client) ([]goredis.ClusterSlot, error) {
		slots, err := node.ClusterSlots(ctx).Result()
		seed, _, _ := net.SplitHostPort(node.Options().Addr)
		for _, slot := range slots {
			for i, n := range slot.Nodes {
				if host, port, _ := net.SplitHostPort(n.Addr); host == "" { // a node that is alone does not know its address
					slot.Nodes[i].Addr = net.JoinHostPort(seed, port)
				}
			}
		}
		if err == nil && len(slots) == 0 {
			err = errNoSlots
		}
		return slots, err
	})
	if err != nil {
		return nil, err
	}
	for _, slot := range slots {
		for _, node := range slot.Nodes {
			s.learn(node.Addr)
		}
	}
	clustered := options.Cluster()
	clustered.Addrs, clustered.DisableRoutingPolicies = nil, true
	clustered.ClusterSlots = func(context.Context) ([]goredis.ClusterSlot, error) { return slots, nil }
	return goredis.NewClusterClient(clustered), nil
}

var errNoSlots = errors.New("the cluster has no slots")

func (s *Store) learn(host string) {
	const maxSeeds = 12
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.seeds) < maxSeeds && !slices.Contains(s.seeds, host) {
		s.seeds = append(s.seeds, host)
	}
}

// seedError is the failure of every seed. It has the cause that tells most.
type seedError struct{ error }

func (e seedError) Unwrap() error { return e.error }

// askAll asks all seeds at once, and gives the first good answer.
func askAll[T any](ctx context.Context, s *Store, options goredis.UniversalOptions, ask func(*goredis.Client) (T, error)) (best T, cause error) {
	type answer struct {
		value T
		err   error
	}
	s.mu.Lock()
	seeds := slices.Clone(s.seeds)
	s.mu.Unlock()
	answers := make(chan answer, len(seeds))
	for _, host := range seeds {
		node := s.node(options, host)
		defer node.Close()
		go func() {
			value, err := ask(node)
			answers <- answer{value, err}
		}()
	}
	for range seeds {
		select {
		case a := <-answers:
			if a.err == nil {
				return a.value, nil
			}
			if cause == nil || isRefusal(cause) || isTimeout(cause) && !isRefusal(a.err) {
				cause = a.err
			}
		case <-ctx.Done():
			if cause == nil || isRefusal(cause) {
				cause = ctx.Err()
			}
			return best, seedError{cause}
		}
	}
	return best, seedError{cause}
}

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
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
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
	return (&tls.Dialer{Config: config}).DialContext, nil
}
