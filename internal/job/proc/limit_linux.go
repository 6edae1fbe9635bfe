package proc

import (
	"os"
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
	for line := range strings.Lines(readText("/proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		if controller != "" && controller != "pids" { // the one line of version 2 names none
			continue
		}
		for above := ""; above != group; above, group = group, path.Dir(group) {
			text := readText(path.Join("/sys/fs/cgroup", controller, group, "pids.max"))
			if most, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64); err == nil && most < needed {
				return false
			}
		}
	}
	return limit.Cur >= needed
}

// readText gives one of the kernel's files, or "" if this system lacks it.
func readText(name string) string {
	text, _ := os.ReadFile(name)
	return string(text)
}
