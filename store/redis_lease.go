package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// A lease is a key that expires unless its owner renews it. Three renewals in a
// row can fail before it is lost.
const (
	leaseLife  = 12 * time.Second
	renewEvery = leaseLife / 4
)

// Both scripts answer 1 if the key still held the owner's token. A lease that
// expired and that nobody else took is taken again.
const (
	renewScript = `
local owner = redis.call('GET', KEYS[1])
if owner and owner ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return owner and 1 or 0`

	releaseScript = `
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])`
)

type lease struct {
	key, token string
	stop       context.CancelFunc
	lost       sync.Once
}

func (s *server) Acquire(ctx context.Context, key string) error {
	if s.leases[key] != nil {
		return nil
	}
	l := &lease{key: s.key(leaseKey, key), token: rand.Text()}
	won, err := s.connect().SetNX(ctx, l.key, l.token, leaseLife).Result()
	if err != nil {
		return s.explain(ctx, err)
	}
	if !won {
		return ErrTaken
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.leases[key] = l
	go s.renew(ctx, l)
	return nil
}

func (s *server) Taken(ctx context.Context, key string) (bool, error) {
	if s.leases[key] != nil {
		return false, nil
	}
	err := s.connect().Get(ctx, s.key(leaseKey, key)).Err()
	if errors.Is(err, redis.Nil) {
		return false, nil
	}
	return err == nil, s.explain(ctx, err)
}

// renew keeps a lease alive until ctx ends.
func (s *server) renew(ctx context.Context, l *lease) {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for renewed := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		attempt, cancel := context.WithTimeout(ctx, renewEvery)
		kept, err := s.client.Eval(attempt, renewScript, []string{l.key}, l.token, leaseLife.Milliseconds()).Bool()
		err = s.explain(attempt, err)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case kept:
			renewed = time.Now()
		case err == nil:
			s.lose(l, errLeaseGone)
		case time.Since(renewed) >= leaseLife:
			s.lose(l, err)
		}
	}
}

// Release leaves a lease to expire if the server cannot be reached.
func (s *server) Release(ctx context.Context) {
	for _, l := range s.leases {
		l.stop()
		if kept, err := s.client.Eval(ctx, releaseScript, []string{l.key}, l.token).Bool(); err == nil && !kept {
			s.lose(l, errLeaseGone)
		}
	}
	clear(s.leases)
}

var errLeaseGone = errors.New("the server no longer has it")

func (s *server) lose(l *lease, cause error) {
	l.lost.Do(func() {
		s.warn(fmt.Errorf("lost the lease %q, so another run may overlap this one: %w", l.key, cause))
	})
}
