package proc

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// endWithParent has the kernel send TERM to the command if cb is killed outright.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }

// adoptOrphans keeps a descendant whose parent has ended below cb.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func processes() (table []process) {
	// The /proc of another PID namespace gives these numbers to other processes.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The fields that matter follow the name, which can hold any character.
		const state, parent, threads = 0, 1, 17
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		// A process whose first thread has ended reads as a zombie while others run.
		if len(fields) > threads && (fields[state] != "Z" || fields[threads] != "1") {
			ppid, _ := strconv.Atoi(fields[parent])
			table = append(table, process{pid, ppid})
		}
	}
	return table
}

// createUnnamed makes a temporary file that never has a name, so that not even a
// kill can leave it behind. Some file systems cannot do that.
func createUnnamed() (*os.File, error) {
	file, err := os.OpenFile(os.TempDir(), os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return createUnlinked()
	}
	return file, nil
}
