package proc

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bytesWaiting is the request that asks how much a pipe holds.
const bytesWaiting = unix.TIOCINQ

// systemSignals are those that cb passes on, and that not every system has.
func systemSignals() []os.Signal { return []os.Signal{syscall.SIGPWR} }

// deliverPendingSignals returns once the runtime has taken every signal that was sent to cb.
// Each thread must handle a signal of the runtime's own to make the call. That one goes before
// a pending signal of the process, so it takes a second round to be sure. With cgo it does nothing.
func deliverPendingSignals() {
	for range 2 {
		_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0)
	}
}

// HideArguments blanks cb's arguments in the list of processes, from the nth on, so that
// pgrep -f does not find them there. The strings that os.Args had are not valid afterwards.
func HideArguments(n int) {
	for i := n; i < len(os.Args); i++ {
		original := unsafe.Slice(unsafe.StringData(os.Args[i]), len(os.Args[i])) // the kernel's own copy
		os.Args[i] = strings.Clone(os.Args[i])
		clear(original)
	}
}

// adoptOrphans keeps a descendant whose parent has ended below cb.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func processes() (table []process) {
	// The /proc of another PID namespace gives these numbers to other processes.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	seen := map[int]bool{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			p, alive, readable := readProcess(pid)
			seen[pid] = readable
			if alive {
				table = append(table, p)
			}
		}
	}
	for _, pid := range ownChildren() {
		if seen[pid] {
			continue
		}
		// It is new, or hidepid hides it because it has changed its group or made itself undumpable.
		if p, alive, readable := readProcess(pid); alive {
			table = append(table, p)
		} else if !readable {
			table = append(table, process{pid: pid, parent: os.Getpid()})
		}
	}
	return table
}

func readProcess(pid int) (p process, alive, readable bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields that matter follow the name, which can hold any character.
	const state, parent, group, session, threads, began = 0, 1, 2, 3, 17, 19
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= began {
		return p, false, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	// A process whose first thread has ended reads as a zombie while others run.
	alive = fields[state] != "Z" && fields[state] != "X" || number(threads) > 1
	return process{pid, number(parent), number(group), number(session), number(began)}, alive, true
}

func ownChildren() (pids []int) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(word); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
