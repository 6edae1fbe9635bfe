package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

var errNotRegular = errors.New("not a regular file")

// locate follows links to the state file's real name, beside which its side files
// and its damaged copies belong. The info is nil if the file does not exist.
func (s *Store) locate() (path string, info fs.FileInfo, err error) {
	if s.unusable != nil {
		return "", nil, s.unusable
	}
	const maxLinks = 16
	path = s.path
	for range maxLinks {
		info, err = os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return path, nil, nil
		case err != nil:
			return "", nil, err
		case info.Mode().IsRegular():
			return path, info, nil
		case info.Mode()&fs.ModeSymlink == 0:
			return "", nil, errNotRegular
		}
		if path, err = follow(path, info); err != nil {
			return "", nil, err
		}
	}
	return "", nil, syscall.ELOOP
}

// follow reads a link, unless a stranger planted it in a shared folder.
func follow(link string, info fs.FileInfo) (string, error) {
	dir, _ := filepath.Split(link) // not cleaned: ".." means something else after a link
	dirInfo, err := os.Stat(dir + ".")
	if err != nil {
		return "", err
	}
	uid, _ := owner(info)
	if dirUID, _ := owner(dirInfo); uid != 0 && uid != os.Geteuid() && uid != dirUID {
		return "", fmt.Errorf("%s is a link that belongs to another user", link)
	}
	target, err := os.Readlink(link)
	if err != nil || filepath.IsAbs(target) {
		return target, err
	}
	return dir + target, nil
}

// openRegular opens a regular file, and makes its folder if it may create it.
// It follows no link and does not wait on a FIFO.
func openRegular(path string, flag int) (*os.File, error) {
	flag |= syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	opened, err := os.OpenFile(path, flag, 0o600)
	if errors.Is(err, fs.ErrNotExist) && flag&os.O_CREATE != 0 {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			opened, err = os.OpenFile(path, flag, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
		opened.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: errNotRegular}
	}
	return opened, nil
}

// createLike creates a file that serves the same users as the model, if there is
// one, so that a call by root does not shut them out.
func createLike(path string, model fs.FileInfo) (*os.File, error) {
	created, err := openRegular(path, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if err == nil && model != nil {
		makeLike(created, model)
	}
	return created, err
}

// makeLike gives a file the model's owner and mode. Only root can give a file away, so
// each step goes as far as it is allowed.
func makeLike(file *os.File, model fs.FileInfo) {
	uid, gid := owner(model)
	_ = file.Chown(-1, gid)
	_ = file.Chmod(model.Mode().Perm() | 0o600)
	_ = file.Chown(uid, -1)
}

// isLike reports whether makeLike has nothing left to do.
func isLike(info, model fs.FileInfo) bool {
	uid, gid := owner(info)
	modelUID, modelGID := owner(model)
	return uid == modelUID && gid == modelGID && info.Mode().Perm() == model.Mode().Perm()|0o600
}

// hasOneName reports whether a file is no hard link.
func hasOneName(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink == 1 }

func owner(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
