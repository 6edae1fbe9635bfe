//go:build !linux

package file

import (
	"errors"
	"os"
)

// allocate needs Linux's fallocate.
func allocate(*os.File, int64, int64) error { return errors.ErrUnsupported }
