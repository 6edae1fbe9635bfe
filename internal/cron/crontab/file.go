package crontab

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
)

// FileRules is what a cron asks of a file before it reads it.
type FileRules struct {
	Names, BadNames string // regular expressions that its name must and must not match, or ""
	NameAdvice      string

	Forbidden, Needed        fs.FileMode // permission bits
	OwnedByRoot, OwnedByUser bool        // who may own it; anyone, if neither is set
	OneLink                  bool        // it has no other hard link
	RootsSymlink             bool        // a symbolic link to it is root's too
}

// File is what those rules look at.
type File struct {
	Path      string // absolute
	Mode      fs.FileMode
	Owner     int
	Links     int
	LinkOwner int // of the symbolic link at Path, or 0 if it is none

	InSpool bool
	User    int // whose table it is, if it is in the spool; -1 if there is no such user
}

// The places of system tables under most crons.
const (
	usualSystemTable  = "/etc/crontab"
	usualSystemFolder = "/etc/cron.d"
)

// HasUserField reports whether the table at an absolute path is a system table.
func (d *Dialect) HasUserField(file string) bool {
	return file == usualSystemTable || path.Dir(file) == usualSystemFolder || slices.Contains(d.SystemFolders, path.Dir(file))
}

// Ignores gives the problem of a file that lies where cron's tables do, and that it will not
// read. It gives nil for any other file.
func (d *Dialect) Ignores(f File) *Problem {
	var why, remedy string
	switch {
	case f.InSpool && f.User < 0:
		why, remedy = "no user has its name", "remove it, or add the user"
	case f.InSpool:
		why, remedy = d.SpoolFiles.check(f, 0o600)
	case f.Path == d.SystemTable:
		rules := d.SystemFiles
		rules.Names, rules.BadNames = "", ""
		why, remedy = rules.check(f, 0o644)
	case slices.Contains(d.SystemFolders, path.Dir(f.Path)):
		why, remedy = d.SystemFiles.check(f, 0o644)
	case d.HasUserField(f.Path):
		why, remedy = "it reads only users' tables", "move the jobs into those"
	}
	if why == "" {
		return nil
	}
	return &Problem{Kind: Ignored, Message: d.Title + " ignores this file, since " + why, Remedy: remedy}
}

func (r FileRules) check(f File, goodMode fs.FileMode) (why, remedy string) {
	matches := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(path.Base(f.Path)) }
	ownerIsGood := r.OwnedByRoot && f.Owner == 0 || r.OwnedByUser && f.Owner == f.User || !r.OwnedByRoot && !r.OwnedByUser
	switch {
	case !matches(r.Names) || r.BadNames != "" && matches(r.BadNames):
		return "it does not take such a name", r.NameAdvice
	case !ownerIsGood && r.OwnedByUser:
		return "another user owns it", "give it to the user whose table it is"
	case !ownerIsGood:
		return "root does not own it", "run chown root on it"
	case r.RootsSymlink && f.LinkOwner != 0:
		return "root does not own the link to it", "run chown -h root on the link"
	case f.Mode&r.Forbidden != 0 || f.Mode&r.Needed != r.Needed:
		return fmt.Sprintf("its mode is %04o", f.Mode.Perm()), fmt.Sprintf("run chmod %o on it", goodMode)
	case r.OneLink && f.Links > 1:
		return "it has another hard link", "put a copy in its place"
	}
	return "", ""
}
