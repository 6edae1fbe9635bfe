package proc

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// isNamedPipe reports whether a pipe has a path, by which it can get a new writer.
func isNamedPipe(pipe int) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(pipe, &system) != nil || system.Type != unix.PIPEFS_MAGIC
}

// watchReads gives a function that reports whether anyone has read from a pipe since, or nil
// if the kernel cannot tell. The number of bytes in the pipe proves nothing, since its writer
// fills it up again.
//
// The watch lasts as long as cb. Closing it can take 20 ms.
func watchReads(pipe int) (wasRead func() bool) {
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	watch := func(fd int) bool {
		_, err := unix.InotifyAddWatch(events, "/proc/self/fd/"+strconv.Itoa(fd), unix.IN_ACCESS)
		return err == nil
	}
	wasRead = func() bool {
		waiting, err := unix.IoctlGetInt(events, bytesWaiting)
		return waiting > 0 || err != nil
	}

	// Some kernels report no reads from pipes, so cb first tries one of its own.
	var probe [2]int
	if unix.Pipe2(probe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	var buf [256]byte
	watched := watch(probe[0])
	_, _ = unix.Write(probe[1], buf[:1])
	_, _ = unix.Read(probe[0], buf[:1])
	reported, _ := unix.Read(events, buf[:])
	// The probe stays open, because closing it would be an event too.
	if !watched || reported <= 0 || !watch(pipe) {
		return nil
	}
	return wasRead
}
