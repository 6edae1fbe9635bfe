// Package hint helps an error to quote its input and to suggest a fix, which is
// printed on a line of its own after the cause.
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// With returns err with a hint.
func With(err error, format string, args ...any) error {
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost hint that err carries, or "".
func Of(err error) string {
	h, _ := errors.AsType[hinted](err)
	return h.hint
}
