//go:build !linux

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Outside Linux a timeout misses a descendant whose parent had ended before it, and
// nothing is known of the processes that a killed cb leaves behind.

const bytesWaiting = 0x4004667f // FIONREAD, on macOS and FreeBSD alike

// Origin is empty here.
func Origin() string { return "" }

// IsAlive cannot tell here.
func IsAlive(string, int) bool { return false }

// LivingStep cannot tell here.
func LivingStep(string, int) int { return 0 }

func hasRoomFor(uint64) bool { return false }

func adoptOrphans() {}

func systemSignals() []os.Signal { return nil }

func deliverPendingSignals() {}

// HideArguments can do nothing here.
func HideArguments(int) {}

func isNamedPipe(int) bool { return false }

func watchReads(int) (wasRead func() bool) { return nil }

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

// NewReports gives nil here, so a line is judged by its exit code.
func NewReports() *os.File { return nil }

func newOutlet(uintptr) *os.File { return nil }
