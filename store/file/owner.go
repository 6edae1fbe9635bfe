package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// createLike creates a file, and its folders, so that it shuts out none of the store's
// users. It is made like the model, or without one belongs to the owner of its folder.
func createLike(path string, model fs.FileInfo) (*os.File, error) {
	const flag = os.O_RDWR | os.O_CREATE | os.O_EXCL
	created, err := openRegular(path, flag)
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeFolder(filepath.Dir(path)); err == nil {
			created, err = openRegular(path, flag)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case model != nil:
		ownershipOf(model).giveTo(created)
	default:
		giveToFolderOwner(created)
	}
	return created, nil
}

// makeFolder is os.MkdirAll, but each new folder belongs to the owner of the one above it.
func makeFolder(path string) error {
	err := os.Mkdir(path, 0o700)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = makeFolder(parent); err == nil {
			err = os.Mkdir(path, 0o700)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	if made, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0); err == nil {
		defer made.Close()
		if _, err := made.ReadDir(1); err == io.EOF { // or another folder may have been moved here
			giveToFolderOwner(made)
		}
	}
	return nil
}

// giveToFolderOwner hands over what root has just made in a user's folder. That user could
// have made it first, and so gains nothing. A folder that all may write to is nobody's.
func giveToFolderOwner(made *os.File) {
	if os.Geteuid() != 0 {
		return
	}
	if folder, found := folderOf(made, nil); found && folder.Mode()&0o002 == 0 {
		_ = made.Chown(owner(folder)) // the store works for root all the same
	}
}

// ownership is the owner, group and mode that a file in the state file's folder is to have.
type ownership struct {
	state    fs.FileInfo
	uid, gid int
	mode     fs.FileMode
}

func ownershipOf(state fs.FileInfo) ownership {
	uid, gid := owner(state)
	return ownership{state, uid, gid, state.Mode().Perm() | 0o600}
}

// sideOwnership is for the file of locks and the registry. Only their owner can change their mode,
// so they are open beforehand to a group that may write to the folder, and a chmod of the state
// file is enough to let that group in. It gains no power by this, since it could replace them.
func sideOwnership(path string, state fs.FileInfo) ownership {
	o := ownershipOf(state)
	dir, _ := filepath.Split(path)
	folder, err := os.Stat(dir + ".")
	if err != nil || folder.Mode()&(fs.ModeSticky|0o030) != 0o030 {
		return o
	}
	if _, gid := owner(folder); gid == o.gid || o.mode&0o070 == 0 {
		o.gid, o.mode = gid, o.mode|0o060
	}
	return o
}

// giveTo changes a file. Only root can give a file away, so each step goes as far as it is allowed.
func (o ownership) giveTo(file *os.File) {
	if info, err := file.Stat(); err != nil || !hasOneName(info) {
		return
	}
	if os.Geteuid() == 0 {
		if _, found := folderOf(file, o.state); !found {
			return
		}
	}
	if file.Chown(-1, o.gid) != nil {
		o.mode = ownershipOf(o.state).mode // what was meant for the folder's group is not for another
	}
	_ = file.Chmod(o.mode)
	_ = file.Chown(o.uid, -1)
}

// matches reports whether giveTo has nothing left to do.
func (o ownership) matches(info fs.FileInfo) bool {
	uid, gid := owner(info)
	return uid == o.uid && gid == o.gid && info.Mode().Perm() == o.mode
}

// folderOf finds the folder that has an open file's only name, and the sibling too unless
// that is nil. Whoever owns a folder on a path can make the path lead elsewhere at any
// moment, so root gives nothing away on the strength of a path alone.
func folderOf(file *os.File, sibling fs.FileInfo) (_ fs.FileInfo, found bool) {
	dir, _ := filepath.Split(file.Name())
	folder, err := os.OpenRoot(dir + ".")
	if err != nil {
		return nil, false
	}
	defer folder.Close()
	entryOf := func(info fs.FileInfo) fs.FileInfo {
		if entry, err := folder.Lstat(info.Name()); err == nil && os.SameFile(entry, info) {
			return entry
		}
		return nil
	}
	info, err := file.Stat()
	if err != nil || sibling != nil && entryOf(sibling) == nil {
		return nil, false
	}
	if entry := entryOf(info); entry == nil || !entry.IsDir() && !hasOneName(entry) {
		return nil, false
	}
	info, err = folder.Stat(".")
	return info, err == nil
}

// hasOneName reports whether a file is no hard link.
func hasOneName(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink == 1 }

func owner(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
