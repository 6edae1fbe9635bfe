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

// access says who may use a file once it is written.
type access struct {
	mode         fs.FileMode
	isOnlyForNew bool // a file that exists keeps its mode and its owner
}

var (
	private   = access{mode: 0o600}
	public    = access{mode: 0o644}
	unchanged = access{mode: 0o600, isOnlyForNew: true}
)

// planFile has a file written, unless it says that already and is as private as it should be.
func (s *Setup) planFile(path string, before, after []byte, who access, details ...string) {
	if !bytes.Equal(before, after) || who == private && !s.isPrivate(path) {
		s.change(fileChange(path, before, after, who, details...))
	}
}

func (s *Setup) isPrivate(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o077 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == s.me.ID
}

func fileChange(path string, before, after []byte, who access, details ...string) Change {
	return Change{What: "write " + path, Details: details, folder: filepath.Dir(realPath(path)), do: func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return replace(path, before, after, who)
	}}
}

// realPath follows links, if the file exists.
func realPath(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

// replace puts new text in a file's place, unless the old has become something else. A link that
// leads to the file stays.
func replace(path string, before, after []byte, who access) error {
	path = realPath(path)
	atomicfile.Sweep(path)
	return atomicfile.Replace(path, after, func(fresh *os.File) error {
		if old, err := os.Stat(path); err == nil {
			if owner := old.Sys().(*syscall.Stat_t); who.isOnlyForNew {
				if err := fresh.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
					return err
				}
				who.mode = old.Mode().Perm()
			}
			if time.Now().Unix() == old.ModTime().Unix() {
				postdate(fresh.Name())
			}
			copyLabel(path, fresh)
		}
		if err := fresh.Chmod(who.mode); err != nil {
			return err
		}
		if now, err := readFile(path); err != nil || !bytes.Equal(now, before) && !bytes.Equal(now, after) {
			return cmp.Or(err, errEdited)
		}
		return nil
	})
}

// postdate gives a file or a folder the time of the next second. Cron notices a change by the second
// in which it was made, and may have looked during this one.
func postdate(path string) { _ = os.Chtimes(path, time.Time{}, time.Now().Add(time.Second)) }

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
