package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// inHome makes a path absolute. A relative one begins at the user's home.
func (h *Host) inHome(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(h.user.home, name)
}

// Write makes a file and its folders as the user, who must be allowed to.
func (h *Host) Write(name, content string, mode os.FileMode) {
	h.Helper()
	name = h.inHome(name)
	const script = `umask 022 && mkdir -p "$1" && cat >"$2" && chmod "$3" "$2"`
	h.WithInput(strings.NewReader(content)).Start("sh", "-c", script, "sh", filepath.Dir(name), name, fmt.Sprintf("%o", mode.Perm())).Exits(0)
}

// Read gives a file with root's rights, or nothing if it is missing.
func (h *Host) Read(name string) string {
	var data []byte
	_ = h.do(func() (err error) {
		data, err = os.ReadFile(h.inHome(name))
		return err
	})
	return string(data)
}

// Exists reports whether the host has a file.
func (h *Host) Exists(name string) bool {
	return h.do(func() error { return unix.Access(h.inHome(name), unix.F_OK) }) == nil
}

// MakeReadOnly keeps even root from writing in a folder, until the function is called.
func (h *Host) MakeReadOnly(folder string) (undo func()) {
	h.Helper()
	folder = h.inHome(folder)
	must(h, h.do(func() error { return unix.Mount(folder, folder, "", unix.MS_BIND|unix.MS_REC, "") }))
	must(h, h.do(func() error {
		return unix.MountSetattr(unix.AT_FDCWD, folder, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}))
	return func() { must(h, h.do(func() error { return unix.Unmount(folder, unix.MNT_DETACH) })) }
}

// CopyIn copies a file of the machine to the host, as the user.
func (h *Host) CopyIn(from, to string, mode os.FileMode) {
	h.Helper()
	data, err := os.ReadFile(from)
	must(h, err)
	h.Write(to, string(data), mode)
}

// InstallDeb installs or upgrades a package from a file of the machine, and gives what dpkg and
// the package's scripts printed. dpkg's database begins empty, so nothing meets a dependency.
// A test of cb's own package first deletes Binary, which would come first in PATH.
func (h *Host) InstallDeb(file string) string {
	h.Helper()
	asRoot := h.As("root")
	asRoot.CopyIn(file, "/var/cache/package.deb", 0o644)
	return asRoot.Stdout("dpkg --install /var/cache/package.deb 2>&1")
}

// RemovePackage removes a package, and gives what dpkg and the package's scripts printed.
func (h *Host) RemovePackage(name string) string {
	h.Helper()
	return h.As("root").With("PACKAGE=" + name).Stdout(`dpkg --remove "$PACKAGE" 2>&1`)
}
