package sandbox

import (
	_ "embed" // for the script
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed"
)

//go:embed systemd.sh
var systemdScript string

// NewWithSystemd is New with Debian's systemd for process 1, and journald. It runs only the
// units that the test gives it. There is no D-Bus, so only root can use systemctl.
//
// As systemd configures the network that it finds, the host has one of its own. See Reach.
func NewWithSystemd(t testing.TB) *Host {
	t.Helper()
	h := build(t, true)
	h.rig.Needs("/usr/lib/systemd/systemd")
	h.boot(systemdScript, &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(newCgroup(t).Fd()), Unshareflags: syscall.CLONE_NEWCGROUP})
	testbed.Until(h, "systemd has booted", func() bool {
		return h.Exists("/run/systemd/private") && h.Start("systemctl", "is-active", "default.target").ExitCode() == 0
	})
	h.addFirstUsers()
	return h
}

// Unit writes a unit such as backup.timer, and has systemd read it. It does not start it.
func (h *Host) Unit(name, text string) {
	h.Helper()
	asRoot := h.As("root")
	asRoot.Write("/etc/systemd/system/"+name, text, 0o644)
	asRoot.Start("systemctl", "daemon-reload").Exits(0)
}

// newCgroup makes a control group below the test's own. It is all that systemd gets to manage.
func newCgroup(t testing.TB) *os.File {
	t.Helper()
	mount, err := exec.Command("findmnt", "--first-only", "--noheadings", "--types=cgroup2", "--output=TARGET").Output()
	if err != nil {
		t.Fatalf("systemd needs a cgroup2 file system: findmnt: %v", err)
	}
	groups, err := os.ReadFile("/proc/self/cgroup")
	must(t, err)
	_, own, _ := strings.Cut("\n"+string(groups), "\n0::")
	own, _, _ = strings.Cut(own, "\n")

	folder, err := os.MkdirTemp(filepath.Join(strings.TrimSpace(string(mount)), own), "cb-sandbox")
	must(t, err)
	t.Cleanup(func() { testbed.Until(t, "the control group is empty", func() bool { return removeCgroup(folder) }) })
	group, err := os.Open(folder)
	must(t, err)
	t.Cleanup(func() { group.Close() })
	return group
}

// removeCgroup reports whether the group is gone. Its files go with it, and cannot be deleted.
func removeCgroup(top string) bool {
	var folders []string
	_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			folders = append(folders, name)
		}
		return nil
	})
	for _, folder := range slices.Backward(folders) {
		if os.Remove(folder) != nil {
			return false
		}
	}
	return true
}
