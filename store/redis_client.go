package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// connect returns the client, which dials when it is first used. Its defaults
// suit a long-lived server; these suit a command that makes three requests.
func (s *server) connect() *redis.Client {
	if s.client != nil {
		return s.client
	}
	logging.Disable()
	o := s.options
	o.MaxRetries = -1 // a write whose reply was lost would count twice
	o.DialerRetries = 1

	// The context is the only limit on a wait.
	o.ContextTimeoutEnabled = true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = -1, -1, -1

	// A connection that sat idle through a long command may be dead, and not say so.
	o.ConnMaxIdleTime = time.Second

	// The handshake is one round trip.
	o.Protocol = 2
	o.DisableIdentity = true
	o.PipelinePoolSize = -1
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	s.client = redis.NewClient(o)
	return s.client
}

func (s *server) Close() error {
	if s.client == nil {
		return nil
	}
	return s.client.Close()
}

// explain makes a client's error fit to print.
func (s *server) explain(ctx context.Context, err error) error {
	switch password := s.options.Password; {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		// The socket's deadline is the context's, and can be noticed a moment sooner.
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
			<-ctx.Done()
			return fmt.Errorf("the server does not answer: %w", context.Cause(ctx))
		}
	case password != "" && strings.Contains(err.Error(), password):
		// A server that does not know a command quotes its arguments.
		return errors.New(strings.ReplaceAll(err.Error(), password, "xxxxx"))
	}
	return err
}

// exec sends a pipeline. A missing key is no error.
func (s *server) exec(ctx context.Context, pipe redis.Pipeliner) error {
	commands, err := pipe.Exec(ctx)
	if !errors.Is(err, redis.Nil) {
		return s.explain(ctx, err)
	}
	for _, command := range commands {
		if err := command.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return s.explain(ctx, err)
		}
	}
	return nil
}
