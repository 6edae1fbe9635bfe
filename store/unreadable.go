package store

import (
	"fmt"
	"maps"
	"slices"
)

// UnreadableError says that some circuits have a value that cannot be decoded, because it is
// damaged or a newer cb wrote it. The store itself works, and the results for all other
// circuits stand.
type UnreadableError struct {
	Causes map[string]error // by circuit
}

// Add notes why a circuit cannot be read. A nil cause adds nothing.
func (e *UnreadableError) Add(circuit string, cause error) {
	if cause == nil {
		return
	}
	if e.Causes == nil {
		e.Causes = map[string]error{}
	}
	e.Causes[circuit] = cause
}

// OrNil gives e as an error, or nil if every circuit could be read.
func (e *UnreadableError) OrNil() error {
	if len(e.Causes) == 0 {
		return nil
	}
	return e
}

// Unwrap gives the cause for the first circuit by name.
func (e *UnreadableError) Unwrap() error {
	return e.Causes[slices.Min(slices.Collect(maps.Keys(e.Causes)))]
}

func (e *UnreadableError) Error() string {
	if len(e.Causes) == 1 {
		return e.Unwrap().Error()
	}
	return fmt.Sprintf("%v (%d circuits cannot be read in all)", e.Unwrap(), len(e.Causes))
}
