package proc

import (
	"fmt"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// An outlet is a file of cb's that the job opens by its path in /proc, so that it inherits no descriptor.

// hasOutlets reports whether cb's children can open such a path.
var hasOutlets = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	return self == strconv.Itoa(os.Getpid()) && dumpable == 1
})

// newOutlet gives a copy of a descriptor whose name is that path, or nil. A step can outlive cb, and its process ID.
// So the copy has a number that another process is unlikely to have open.
func newOutlet(fd uintptr) *os.File {
	const unusual = 57 // from 64 on, the kernel would first have to enlarge its table, which is slow
	duplicate, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, unusual)
	if err != nil {
		return nil
	}
	path := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), duplicate)
	outlet := os.NewFile(uintptr(duplicate), path)
	if !hasOutlets() || unix.Access(path, unix.W_OK) != nil {
		outlet.Close()
		return nil
	}
	return outlet
}

// NewReports gives a file in memory that the job can append to by its name, or nil.
func NewReports() *os.File {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) != nil || limit.Cur < 1<<16 { // a write past it would kill the shell
		return nil
	}
	fd, err := unix.MemfdCreate("cb", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	return newOutlet(uintptr(fd))
}
