package sandbox

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// The main thread must never move into a sandbox, since /proc/self describes that one and it
// cannot end. This keeps other goroutines off it.
func init() { runtime.LockOSThread() }

// thread is a thread of the test with namespaces of its own. The paths that it opens are the
// sandbox's, and the processes that it starts are inside.
type thread chan func()

// startThread unshares the namespaces that the flags name, beside that of the mounts.
func startThread(flags int) (thread, error) {
	t, started := make(thread), make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocks, so the thread ends with the goroutine
		err := unix.Unshare(unix.CLONE_NEWNS | flags)
		if err == nil { // or a mount would show on the machine too
			err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
		}
		if started <- err; err == nil {
			for work := range t {
				work()
			}
		}
	}()
	return t, <-started
}

// do calls a function on the thread. The function must not end the test.
func (t thread) do(work func() error) error {
	done := make(chan error)
	t <- func() { done <- work() }
	return <-done
}

func (t thread) stop() { close(t) }

// dropMachinePowers keeps the thread's children from what no namespace confines, such as
// setting the clock.
func dropMachinePowers() error {
	for _, power := range []uintptr{
		unix.CAP_SYS_TIME, unix.CAP_SYS_MODULE, unix.CAP_SYS_BOOT, unix.CAP_SYS_RAWIO, unix.CAP_MKNOD,
		unix.CAP_SYSLOG, unix.CAP_AUDIT_CONTROL, unix.CAP_AUDIT_READ, unix.CAP_WAKE_ALARM,
	} {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, power, 0, 0, 0); err != nil {
			return err
		}
	}
	return nil
}
