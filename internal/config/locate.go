package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cb/internal/account"
	"cb/internal/hint"
)

// chosen gives the value of a flag, or else of a variable that is not empty.
func (src Source) chosen(name, variable string) (value, bool) {
	if text, ok := src.Flags[name]; ok {
		return value{text: text, key: name, source: fromFlag}, true
	}
	text := src.Getenv(variable)
	return value{text: text, key: variable, source: fromEnvironment}, text != ""
}

// Location is where the store is.
type Location struct {
	Where   string // a path or a URL
	Setting string // the flag, variable or key that gave it, for an error about it
	Default bool   // nothing gave it

	// Unknown is set if there is no home to find it in. That is a fault of the store like
	// any other, and must not stop a job.
	Unknown error
}

// Location works out where the store is.
func (s *Settings) Location() Location {
	v := s.inForce[Store]
	where, err := expandHome(s.getenv, v.text)
	switch {
	case v.source == fromDefault:
		where, err = Source{Getenv: s.getenv}.InStateFolder(stateFile)
	case v.source == fromFileTop && !IsURL(where) && !filepath.IsAbs(where):
		where = filepath.Join(filepath.Dir(v.path), where)
	}
	return Location{where, v.place(), v.source == fromDefault, err}
}

// IsServer reports whether the store is a server, and not a file.
func (l Location) IsServer() bool { return IsURL(l.Where) }

// IsOutOfReach reports whether this is the default store, and the user could never make it.
// That is how it is for system users, who have no home.
func (l Location) IsOutOfReach() bool {
	if !l.Default || l.Unknown != nil {
		return l.Default
	}
	path, info := nearest(l.Where)
	return path != l.Where && (!info.IsDir() || unix.Access(path, unix.W_OK|unix.X_OK) != nil)
}

// nearest gives a path if it exists, and otherwise the nearest above it that does.
func nearest(path string) (string, fs.FileInfo) {
	for ; ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil || path == "/" {
			return path, info
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

const stateFile = "state.db"

// InStateFolder gives the path of a file in the caller's own folder, where the default store is.
// That is the usual one if it has a state file, and otherwise one that root has made for the user.
func (src Source) InStateFolder(name string) (string, error) {
	usual, err := defaultPath(src.Getenv, "XDG_STATE_HOME", ".local/state", stateFile)
	if (err != nil || !exists(usual)) && hasHostFolder(os.Geteuid()) {
		return filepath.Join(HostFolder(os.Geteuid()), name), nil
	}
	if err != nil {
		return "", err
	}
	return filepath.Join(filepath.Dir(usual), name), nil
}

// defaultPath follows the XDG rules, by which a relative folder counts as unset.
func defaultPath(getenv func(string) string, variable, underHome, name string) (string, error) {
	if dir := getenv(variable); isTrusted(dir) {
		return filepath.Join(dir, "cb", name), nil
	}
	return expandHome(getenv, "~/"+underHome+"/cb/"+name)
}

func expandHome(getenv func(string) string, path string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~/")
	if !ok {
		return path, nil
	}
	dir, err := home(getenv)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, rest), nil
}

// home is $HOME, if that can be trusted, and otherwise comes from the user database.
func home(getenv func(string) string) (string, error) {
	if dir := getenv("HOME"); isTrusted(dir) {
		return dir, nil
	}
	if dir := account.Current().Home; filepath.IsAbs(dir) {
		return dir, nil
	}
	return "", hint.With(errors.New("there is no home folder for this user"), "set HOME or CB_STORE")
}

// isTrusted reports whether a folder from the environment is absolute and, for root, is not
// another user's, as sudo can leave it. There root would obey that user's config, and leave
// files that they cannot write. A folder that is yet to be made goes by the nearest that exists.
func isTrusted(dir string) bool {
	if !filepath.IsAbs(dir) || os.Geteuid() != 0 {
		return filepath.IsAbs(dir)
	}
	var stat syscall.Stat_t
	for syscall.Stat(dir, &stat) != nil && dir != "/" {
		dir = filepath.Dir(dir)
	}
	return stat.Uid == 0
}

// IsURL reports whether a location is meant as a URL, even a mistyped one, which
// must not end up as a file named after a password.
func IsURL(location string) bool {
	scheme, rest, found := strings.Cut(strings.TrimSpace(location), ":")
	switch strings.ToLower(scheme) {
	case "redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster":
		return found
	}
	return strings.HasPrefix(rest, "//") && !strings.Contains(scheme, "/")
}
