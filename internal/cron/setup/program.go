package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cb/internal/account"
	"cb/internal/hint"
	"cb/internal/host"
	"cb/internal/human"
	"cb/internal/job/proc"
)

// findSelf prefers the path by which cb was started, since a link may outlast the version that it leads to.
func findSelf() (path string, err error) {
	if path, _ = exec.LookPath(os.Args[0]); path != "" {
		path, _ = filepath.Abs(path)
	}
	if !proc.IsSelf(path) {
		if path, err = os.Executable(); err != nil {
			return "", err
		}
	}
	return path, checkPlain(path)
}

// checkPlain refuses a path that would need quotes in a crontab or a unit.
func checkPlain(path string) error {
	if strings.ContainsAny(path, "%#\\") || human.ShellWords(path) != path {
		return hint.With(fmt.Errorf("%s has a character that a crontab cannot take there", hint.Quote(path)), "move it to a path of letters and digits")
	}
	return nil
}

// isMissing reports whether a whole path leads to nothing.
func isMissing(program string) bool {
	_, err := os.Stat(program)
	return filepath.IsAbs(program) && errors.Is(err, fs.ErrNotExist)
}

const installHint = "install cb from its package, or copy it to /usr/local/bin"

// checkOwners refuses a program that anyone but root and the caller could replace. Whoever did
// would run every job.
func checkOwners(program string, caller account.User) error {
	for path := program; ; path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		stat, isLink := info.Sys().(*syscall.Stat_t), info.Mode()&fs.ModeSymlink != 0
		isShared := info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && stat.Gid != 0 && !isOwnGroup(int(stat.Gid), caller)
		if stat.Uid != 0 && int(stat.Uid) != caller.ID || isShared && !isLink && (!info.IsDir() || info.Mode()&fs.ModeSticky == 0) {
			return hint.With(fmt.Errorf("another user could replace %s, since they may change %s", program, path), installHint)
		}
		if isLink {
			target, err := os.Readlink(path)
			if folder, _ := filepath.EvalSymlinks(filepath.Dir(path)); !filepath.IsAbs(target) {
				target = filepath.Join(folder, target)
			}
			if err := cmp.Or(err, checkOwners(target, caller)); err != nil {
				return err
			}
		}
		if path == "/" {
			return nil
		}
	}
}

// isOwnGroup reports whether a group is the one that a user has alone, by the custom that it has the user's name.
func isOwnGroup(id int, of account.User) bool {
	group, err := user.LookupGroupId(strconv.Itoa(id))
	return err == nil && id == of.Group && group.Name == of.Name
}

func checkRunnable(program string, as account.User) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	version := host.Command(ctx, as, program, "--version")
	version.Dir, version.Env = "/", []string{}
	if err := version.Run(); err != nil {
		return hint.With(fmt.Errorf("%s cannot run %s: %w", as.Name, program, err), installHint)
	}
	return nil
}
