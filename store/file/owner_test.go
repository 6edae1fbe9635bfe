package file

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/storetest"
)

const user, group = 54401, 54400

// usersFolder makes a folder that is another user's.
func usersFolder(t *testing.T, mode os.FileMode) string {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	dir := t.TempDir()
	must(t, os.Chown(dir, user, group))
	must(t, os.Chmod(dir, mode))
	return dir
}

// access gives a file's owner, group and mode.
func access(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	uid, gid := owner(info)
	return fmt.Sprintf("%d:%d %o", uid, gid, info.Mode().Perm())
}

// beginRun does what a run without a lock does first.
func beginRun(t *testing.T, s *storetest.Tested) {
	_, err := s.Query(t.Context(), store.Query{Name: "a", Run: &breaker.Run{ID: 1, Circuit: "a"}})
	must(t, err)
}

func TestFilesBesideTheStateFileServeTheSameUsers(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	s.MustRun("a")
	uid := os.Geteuid()
	if uid == 0 {
		uid = 65534
	}
	must(t, os.Chown(path, uid, -1))
	must(t, os.Chmod(path, 0o660))
	must(t, lock(s))
	must(t, os.Truncate(path, 100))
	s.MustRun("a")
	for _, name := range []string{path, path + ".lock"} {
		info, err := os.Stat(name)
		must(t, err)
		got, _ := owner(info)
		storetest.Equal(t, "owner of "+name, got, uid)
		storetest.Equal(t, "mode of "+name, info.Mode().Perm(), 0o660)
	}
}

func TestAnyRunCarriesTheModeOverAndKeepsItsLocks(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	must(t, lock(s))
	beginRun(t, s)
	for _, mode := range []os.FileMode{0o660, 0o600} {
		must(t, os.Chmod(path, mode))
		beginRun(t, s)
		for _, suffix := range []string{".lock", ".runs"} {
			storetest.Equal(t, suffix, access(t, path+suffix), access(t, path))
		}
		storetest.Equal(t, "another gets the lease", storetest.TryLease(t, path, "a").Got, false)
	}
}

func TestWhatRootMakesInAUsersFolderIsTheUsers(t *testing.T) {
	for mode, want := range map[os.FileMode]string{0o700: "54401:54400", 0o777 | os.ModeSticky: "0:0"} {
		dir := usersFolder(t, mode)
		s := open(t, filepath.Join(dir, "a/b/state.db"))
		must(t, lock(s))
		beginRun(t, s)
		for _, name := range []string{"a", "a/b"} {
			storetest.Equal(t, name, access(t, filepath.Join(dir, name)), want+" 700")
		}
		for _, suffix := range []string{"", ".lock", ".runs"} {
			storetest.Equal(t, "state.db"+suffix, access(t, s.String()+suffix), want+" 600")
		}
	}
}

func TestRootKeepsWhatWasItsOwn(t *testing.T) {
	dir, roots := usersFolder(t, 0o700), t.TempDir()
	must(t, os.Symlink(roots, filepath.Join(dir, "link")))
	must(t, os.WriteFile(filepath.Join(dir, "state.db"), nil, 0o600))
	for _, name := range []string{"state.db", "link/state.db", "link/new/state.db"} {
		s := open(t, filepath.Join(dir, name))
		must(t, lock(s))
		beginRun(t, s)
		for _, suffix := range []string{"", ".lock", ".runs"} {
			storetest.Equal(t, name+suffix, access(t, s.String()+suffix), "0:0 600")
		}
	}
}

func TestAnotherFileUnderTheNameOfASideFileKeepsItsMode(t *testing.T) {
	for _, c := range []struct {
		how, contents string
		place         func(from, to string) error
	}{
		{"link", "", os.Symlink},
		{"hard link", "", os.Link},
		{"renamed", "secret", os.Rename},
		{"renamed, and as long as a cell", strings.Repeat("x", cellSize), os.Rename},
	} {
		for _, suffix := range []string{".lock", ".runs"} {
			path, other := newPath(t), newPath(t)
			s := open(t, path)
			s.MustRun("a")
			must(t, os.Chmod(path, 0o666))
			must(t, os.WriteFile(other, []byte(c.contents), 0o600))
			want := access(t, other)
			must(t, os.RemoveAll(path+suffix))
			must(t, c.place(other, path+suffix))
			beginRun(t, s)
			storetest.Equal(t, c.how+" as "+suffix, access(t, path+suffix), want)
		}
	}
}

func TestRootGivesNothingAwayIfThePathHasChangedMeanwhile(t *testing.T) {
	dir, roots := usersFolder(t, 0o700), t.TempDir()
	path, link := filepath.Join(dir, "state.db"), filepath.Join(dir, "link")
	open(t, path).MustRun("a")
	model, err := os.Stat(path)
	must(t, err)
	must(t, os.Symlink(roots, link))
	made, err := createLike(filepath.Join(link, "state.db.lock"), model)
	must(t, err)
	defer made.Close()

	must(t, os.Remove(link))
	must(t, os.Symlink(dir, link))
	ownershipOf(model).giveTo(made)
	giveToFolderOwner(made)
	storetest.Equal(t, "the file in root's folder", access(t, filepath.Join(roots, "state.db.lock")), "0:0 600")
}

func TestADamagedFileWithAnotherNameIsNotEmptied(t *testing.T) {
	path, other := newPath(t), newPath(t)
	s := open(t, path)
	s.MustRun("a")
	must(t, os.Chmod(path, 0o660))
	must(t, os.Truncate(path, 100))
	must(t, os.Link(path, other))
	s.MustRun("b")
	storetest.Equal(t, "circuits", s.Listed(), "b")
	storetest.Equal(t, "bytes under the other name", len(read(t, other)), 100)
	storetest.Equal(t, "the new file", access(t, path), access(t, other))
}
