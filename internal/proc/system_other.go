//go:build !linux

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Outside Linux the command outlives a cb that is killed outright, and a timeout
// misses a descendant whose parent had ended before it.

func endWithParent() *syscall.SysProcAttr { return nil }

func adoptOrphans() {}

func processes() (table []process) {
	ps := exec.Command("/bin/ps", "-ax", "-o", "pid=", "-o", "ppid=", "-o", "stat=")
	out, _ := ps.Output()
	for line := range strings.Lines(string(out)) {
		var p process
		var state string
		if _, err := fmt.Sscan(line, &p.pid, &p.parent, &state); err == nil && state[0] != 'Z' && p.pid != ps.Process.Pid {
			table = append(table, p)
		}
	}
	return table
}

func createUnnamed() (*os.File, error) { return createUnlinked() }
