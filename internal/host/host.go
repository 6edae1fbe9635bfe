// Package host is root's way to the jobs of every user.
//
// Root reads the crontabs, and nothing else that a user controls. For the rest it starts an agent:
// cb itself with that user's IDs, a clean environment, and only that user's lines. The user can read
// an agent's memory and forge its answer. So a question holds no secret, and an answer is bounded
// in time and in size, and is only ever data.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cb/internal/account"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
	"cb/internal/hint"
)

// Host is the crontabs of this machine, and the users who have jobs in them.
type Host struct {
	Cron     *daemon.Cron
	Crontabs []Crontab
	Users    []*User       // root first, and then by name
	Unlisted error         // why a folder of crontabs could not be read
	Timeout  time.Duration // --store-timeout
}

// Crontab is the outline of one.
type Crontab struct {
	*jobs.Crontab
	Unreadable error
	Users      []string // who has a job in it
	Strangers  []string // who has a line in it, and is not in /etc/passwd
}

// Stopped says why cron runs nothing of the crontab, or gives "".
func (c *Crontab) Stopped(cron *daemon.Cron) string {
	switch {
	case c.Ignored != nil:
		return c.Ignored.Message
	case c.Refused != "" && !cron.SkipsBadLines:
		return cron.Title + " ignores this file, for its " + c.Refused
	}
	return ""
}

// User is one who has a crontab, or a job in a system one.
type User struct {
	account.User
	Tables  []jobs.Table // cut down to what is this user's
	HasLine bool         // a job of theirs runs through cb -c
}

// Read reads every table of the host's cron, and the named files.
func Read(cron *daemon.Cron, reader *jobs.Reader, timeout time.Duration, named ...string) *Host {
	h := &Host{Cron: cron, Timeout: timeout}
	h.Add("root")
	paths, err := list(cron)
	h.Unlisted = err
	for _, path := range named {
		if path, err := filepath.Abs(path); err == nil && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		t, err := reader.LoadForCron(path)
		tab := Crontab{Crontab: &jobs.Crontab{Table: t}, Unreadable: err}
		if err == nil {
			tab.Crontab, tab.Unreadable = reader.Outline(t)
		}
		h.share(&tab)
		h.Crontabs = append(h.Crontabs, tab)
	}
	return h
}

// list leaves out hidden files and folders, which no cron reads, and what BusyBox's crontab leaves for its daemon.
func list(cron *daemon.Cron) (paths []string, failure error) {
	if _, err := os.Lstat(cron.SystemTable); err == nil {
		paths = append(paths, cron.SystemTable)
	}
	for _, folder := range append(slices.Clip(cron.SystemFolders), cron.Spool) {
		entries, err := os.ReadDir(folder)
		if !errors.Is(err, fs.ErrNotExist) {
			failure = errors.Join(failure, err)
		}
		for _, entry := range entries {
			isScrap := folder == cron.Spool && (entry.Name() == "cron.update" || strings.HasPrefix(entry.Name(), "tmp."))
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && !isScrap {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return paths, failure
}

// SystemTables lists the tables with a user field.
func SystemTables(cron *daemon.Cron) []string {
	paths, _ := list(cron) // a user may not look into the spool
	return slices.DeleteFunc(paths, func(path string) bool { return !cron.HasUserField(path) })
}

// share gives each user their part of a crontab, unless cron does not take it for theirs.
func (h *Host) share(tab *Crontab) {
	hasLine := map[string]bool{}
	if tab.InSpool {
		hasLine[tab.Owner.Name] = false
	}
	for _, line := range tab.Lines {
		if owner := tab.OwnerOf(line); line.IsJob {
			hasLine[owner] = hasLine[owner] || tab.IsUnderCb(line)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(hasLine)) {
		user := h.Add(name)
		if user == nil {
			if hasLine[name] {
				tab.Strangers = append(tab.Strangers, name)
			}
			continue
		}
		tab.Users = append(tab.Users, name)
		if tab.Unreadable == nil && tab.Ignored == nil && tab.Untrusted == "" {
			user.Tables, user.HasLine = append(user.Tables, tab.Only(name)), user.HasLine || hasLine[name]
		}
	}
}

// Add gives one of the users, and first adds them if need be. It gives nil if there is no such account.
func (h *Host) Add(name string) *User {
	i, isKnown := slices.BinarySearchFunc(h.Users, name, func(u *User, name string) int {
		return cmp.Or(cmp.Compare(rank(u.Name), rank(name)), cmp.Compare(u.Name, name))
	})
	if !isKnown {
		found, err := account.Named(name)
		if err != nil {
			return nil
		}
		h.Users = slices.Insert(h.Users, i, &User{User: found})
	}
	return h.Users[i]
}

func rank(name string) int {
	if name == "root" {
		return 0
	}
	return 1
}

// Narrow leaves only one user.
func (h *Host) Narrow(name string) error {
	user := h.Add(name)
	if user == nil {
		return fmt.Errorf("--user: there is no user %s", hint.Quote(name))
	}
	h.Users = []*User{user}
	return nil
}

// Line finds a job by its table's key and its number, if it is that user's.
func (h *Host) Line(user *User, key string, number int) *crontab.Line {
	for _, tab := range h.Crontabs {
		for _, line := range tab.Lines {
			isGiven := func(t jobs.Table) bool { return t.Key == key }
			if tab.Key == key && line.Number == number && line.IsJob && tab.OwnerOf(line) == user.Name && slices.ContainsFunc(user.Tables, isGiven) {
				return line
			}
		}
	}
	return nil
}

// MakeFolder gives a user a folder for the default store. Only root can write beside it, and a kill
// leaves it either missing or the user's.
func MakeFolder(user account.User) error {
	path := config.HostFolder(user.ID)
	if err := os.Mkdir(filepath.Dir(path), 0o755); err == nil {
		_ = os.Chmod(filepath.Dir(path), 0o755) // whatever the umask is
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	fresh := filepath.Join(filepath.Dir(path), "."+filepath.Base(path))
	if err := os.Mkdir(fresh, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	err := os.Lchown(fresh, user.ID, user.Group)
	if err == nil {
		err = os.Rename(fresh, path)
	}
	if !config.NeedsHostFolder(user) {
		_ = os.Remove(fresh) // another pass may have been quicker
		return nil
	}
	return err
}
