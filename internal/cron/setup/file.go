package setup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cb/internal/atomicfile"
)

var errEdited = errors.New("it has been edited meanwhile, so it stays as it is; run cb setup again")

// readFile gives nil for a file that is missing.
func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// planFile has a file written, unless it says that already.
func (s *Setup) planFile(path string, before, after []byte, mode fs.FileMode, details ...string) {
	if !bytes.Equal(before, after) {
		s.change(fileChange(path, before, after, mode, details...))
	}
}

func fileChange(path string, before, after []byte, mode fs.FileMode, details ...string) Change {
	return Change{What: "write " + path, Details: details, folder: filepath.Dir(path), do: func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return replace(path, before, after, mode, false)
	}}
}

// replace puts new text in a file's place, unless the old has changed. The file keeps its owner and
// any link that leads to it.
func replace(path string, before, after []byte, mode fs.FileMode, keepsMode bool) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	atomicfile.Sweep(path)
	return atomicfile.Replace(path, after, func(fresh *os.File) error {
		if old, err := os.Stat(path); err == nil {
			owner := old.Sys().(*syscall.Stat_t)
			if err := fresh.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
				return err
			}
			if keepsMode {
				mode = old.Mode().Perm()
			}
			// Cron notices a change by the second in which it was made.
			if time.Now().Unix() == old.ModTime().Unix() {
				_ = os.Chtimes(fresh.Name(), time.Time{}, old.ModTime().Add(time.Second))
			}
			copyLabel(path, fresh)
		}
		if err := fresh.Chmod(mode); err != nil {
			return err
		}
		if now, err := readFile(path); err != nil || !bytes.Equal(now, before) {
			return cmp.Or(err, errEdited)
		}
		return nil
	})
}

// copyLabel gives the new file the old one's SELinux label, without which cron may refuse it.
func copyLabel(old string, fresh *os.File) {
	const name = "security.selinux"
	label := make([]byte, 256)
	if size, err := unix.Getxattr(old, name, label); err == nil {
		_ = unix.Fsetxattr(int(fresh.Fd()), name, label[:size], 0) // it then has its folder's
	}
}

// checkWritable goes by the nearest folder that exists.
func checkWritable(folder string) error {
	if folder == "" {
		return nil
	}
	err := unix.Access(folder, unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) {
		return checkWritable(filepath.Dir(folder))
	} else if err != nil {
		return fmt.Errorf("%s cannot be written: %w", folder, err)
	}
	return nil
}
