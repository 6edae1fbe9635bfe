package call

import (
	"context"
	"time"
)

// Clock is the time by which a call waits. What it stores goes by the store's clock.
type Clock interface {
	Now() time.Time

	// Sleep returns the context's cause if that has ended, and then at once.
	Sleep(ctx context.Context, length time.Duration) error
}

// SystemClock is the real time.
type SystemClock struct{}

// Now implements Clock.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep implements Clock.
func (SystemClock) Sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
