package config

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"cb/internal/hint"
	"cb/store"
)

// chosen gives the value of a flag, or else of a variable that is not empty.
func chosen(flags Flags, name, variable string) (value, bool) {
	if text, ok := flags[name]; ok {
		return value{text: text, key: name, source: fromFlag}, true
	}
	text := os.Getenv(variable)
	return value{text: text, key: variable, source: fromEnvironment}, text != ""
}

// OpenStore does no I/O, so an error means a malformed URL. A missing home is a
// fault of the store like any other, and must not stop a job.
func (s *Settings) OpenStore(opts store.Options) (store.Store, error) {
	v := s.inForce[Store]
	location, err := expandHome(v.text)
	switch {
	case v.source == fromDefault:
		location, err = defaultPath("XDG_STATE_HOME", ".local/state", "state.db")
	case v.source == fromFileTop && !store.IsURL(location) && !filepath.IsAbs(location):
		location = filepath.Join(filepath.Dir(v.path), location)
	}
	if err != nil {
		return store.Unavailable(err), nil
	}
	opened, err := store.Open(location, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", v.place(), err)
	}
	return opened, nil
}

// defaultPath follows the XDG rules, by which a relative folder counts as unset.
func defaultPath(variable, underHome, name string) (string, error) {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "cb", name), nil
	}
	return expandHome("~/" + underHome + "/cb/" + name)
}

func expandHome(path string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~/")
	if !ok {
		return path, nil
	}
	dir, err := home()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, rest), nil
}

// home is $HOME, unless sudo has left root with another user's. There root would
// obey that user's config and leave files that they cannot write.
func home() (string, error) {
	dir, uid := os.Getenv("HOME"), os.Geteuid()
	if filepath.IsAbs(dir) && (uid != 0 || !belongsToUser(dir)) {
		return dir, nil
	}
	// Without cgo, user.Current would go back to $HOME.
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil && filepath.IsAbs(account.HomeDir) {
		return account.HomeDir, nil
	}
	return "", hint.With(errors.New("there is no home folder for this user"), "set HOME or CB_STORE")
}

func belongsToUser(dir string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(dir, &stat) == nil && stat.Uid != 0
}
