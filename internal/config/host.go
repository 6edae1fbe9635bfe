package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"cb/internal/account"
)

// HostFile is root's config file, unless root has one in its home.
const HostFile = "/etc/cb/config.toml"

const wholeHost = "whole-host"

func (f *File) readWholeHost(st statement, v value) (err error) {
	if f.host.line != 0 {
		return fmt.Errorf("%s repeats line %d", v.place(), f.host.line)
	}
	var isOn bool
	if v.text, err = flagText(st.value, ""); err == nil {
		err = parseSwitch(&isOn, v.text)
	}
	if err != nil {
		return fmt.Errorf("%s %w", v.place(), err)
	}
	v.text = strconv.FormatBool(isOn)
	f.host = v
	return nil
}

// IsWholeHost reports whether the command is to cover every user.
func (s *Admin) IsWholeHost() bool {
	_, hasOwnStore := s.File.source.chosen(Store, "CB_STORE")
	return s.File.host.text == "true" && !hasOwnStore && os.Geteuid() == 0
}

// HostFolder is where a user's default store is, if root has made that folder.
func HostFolder(uid int) string { return "/var/lib/cb/" + strconv.Itoa(uid) }

func hasHostFolder(uid int) bool {
	info, err := os.Lstat(HostFolder(uid))
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == uid
}

func usualStore(user account.User) string {
	return filepath.Join("/", user.Home, ".local/state/cb", stateFile)
}

// NeedsHostFolder reports whether a user has neither that folder nor the usual state file.
func NeedsHostFolder(user account.User) bool {
	return !hasHostFolder(user.ID) && !exists(usualStore(user))
}

// LacksDefaultStore is [Location.IsOutOfReach] for another user, as far as owners and modes tell.
func LacksDefaultStore(user account.User) bool {
	if !NeedsHostFolder(user) || user.ID == 0 {
		return false
	}
	_, folder := nearest(usualStore(user))
	isTheirs := int(folder.Sys().(*syscall.Stat_t).Uid) == user.ID
	return !folder.IsDir() || !isTheirs && folder.Mode()&0o022 == 0
}

// WithoutTables gives the settings as if the file had only its top-level keys, and so no destination.
func (s *Admin) WithoutTables() *Admin {
	f := s.File
	return &Admin{s.Settings, &File{source: f.source, path: f.path, store: f.store, host: f.host}, s.Flags}
}
