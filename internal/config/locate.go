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

// locateStore finds the store, and notes it and the config file for Explain.
func (s *Settings) locateStore(flags Flags, f *file) error {
	v, ok := chosen(flags, Store, "CB_STORE")
	if !ok {
		v = f.store
	}
	switch {
	case v.source == fromDefault:
		s.Store, s.NoStore = defaultPath("XDG_STATE_HOME", ".local/state", "state.db")
	case store.IsURL(v.text):
		s.Store = v.text
	default:
		s.Store, s.NoStore = expandHome(v.text)
		if v.source == fromFileTop && s.NoStore == nil && !filepath.IsAbs(s.Store) {
			s.Store = filepath.Join(filepath.Dir(f.path.text), s.Store)
		}
	}

	// Opening does no I/O. It checks a URL, and gives it without its password.
	opened, err := store.Open(s.Store, store.Options{})
	if err != nil {
		return fmt.Errorf("%s: %w", v.place(), err)
	}
	v.text = opened.String()
	s.inForce[Store], s.inForce[File] = v, f.path
	return nil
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
