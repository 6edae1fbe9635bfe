package proc

import (
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// hasRoomFor reports whether so many more processes fit under the user's limit, and under
// that of every control group that cb is in.
func hasRoomFor(more uint64) bool {
	var limit unix.Rlimit
	var system unix.Sysinfo_t // its count of all threads is at least the user's
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || unix.Sysinfo(&system) != nil {
		return false
	}
	needed := uint64(system.Procs) + more
	for line := range strings.Lines(readSmall("/proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		if controller != "" && controller != "pids" { // the one line of version 2 names none
			continue
		}
		for above := ""; above != group; above, group = group, path.Dir(group) {
			text := readSmall(path.Join("/sys/fs/cgroup", controller, group, "pids.max"))
			if most, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64); err == nil && most < needed {
				return false
			}
		}
	}
	return limit.Cur >= needed
}

// readSmall gives the start of one of the kernel's files, or "". Every run reads a few, and
// os.ReadFile would offer each to the poller first.
func readSmall(name string) string {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text [2048]byte
	n, _ := unix.Read(fd, text[:])
	return string(text[:max(n, 0)])
}
