// Package atomicfile replaces a file so that a reader, a kill or a power cut finds it whole.
package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write replaces a file, or makes it.
func Write(path string, data []byte, mode fs.FileMode) error {
	return Replace(path, data, func(fresh *os.File) error { return fresh.Chmod(mode) })
}

// Replace is Write for a caller that has more to do. It calls prepare when the new file is written,
// just before that takes the old one's place, and changes nothing if prepare fails. Until then the
// new file is private, and has a name that begins with a dot, which no cron reads.
func Replace(path string, data []byte, prepare func(fresh *os.File) error) error {
	fresh, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".cb-*")
	if err != nil {
		return err
	}
	defer os.Remove(fresh.Name())
	defer fresh.Close()
	if _, err := fresh.Write(data); err != nil {
		return err
	}
	if err := fresh.Sync(); err != nil {
		return err
	}
	if err := prepare(fresh); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), path)
}

// Sweep removes the new files that a kill has left beside a file. A Replace of it that is under way then fails.
func Sweep(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // they do no harm where they are
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "."+filepath.Base(path)+".cb-") {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}
