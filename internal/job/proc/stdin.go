package proc

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// Input is a job's stdin as it was before the first attempt. It tells whether another attempt
// would get all of it. The zero value is for a job that is never retried.
type Input struct {
	fd      int
	kind    int
	offset  int64       // of a file
	before  pipeState   // of a pipe or a socket
	wasRead func() bool // of a pipe; nil if that is not known
}

type pipeState struct {
	waiting    int
	writerGone bool
}

// NoteInput is called before the first attempt, with the descriptor that the job will read.
func NoteInput(fd int) Input {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // what is not open cannot be read
	in := Input{fd: fd, kind: int(stat.Mode & unix.S_IFMT)}
	switch in.kind {
	case unix.S_IFREG:
		in.offset, _ = unix.Seek(fd, 0, io.SeekCurrent)
	case unix.S_IFSOCK:
		in.before = readPipeState(fd, 0)
	case unix.S_IFIFO:
		// Cron gives a job an empty pipe, and closes it a moment later.
		const moment = 100 // milliseconds
		if in.before = readPipeState(fd, moment); !in.before.writerGone || isNamedPipe(fd) {
			in.wasRead = watchReads(fd)
		}
	}
	return in
}

// readPipeState waits up to so many milliseconds for an empty pipe to be filled or closed.
func readPipeState(fd, wait int) pipeState {
	poll := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(poll, wait); !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	waiting, _ := unix.IoctlGetInt(fd, bytesWaiting)
	atEnd := waiting == 0 && poll[0].Revents&unix.POLLIN != 0 // as a socket says it
	return pipeState{waiting, atEnd || poll[0].Revents&unix.POLLHUP != 0}
}

// Check says why another attempt might not read all that the first could, or gives nil.
func (in Input) Check() error {
	if in.kind != unix.S_IFIFO && in.kind != unix.S_IFSOCK {
		return nil
	}
	waiting := readPipeState(in.fd, 0).waiting
	unread := in.before.writerGone && waiting == in.before.waiting // nothing can take the place of what was read
	if in.wasRead != nil {
		unread = !in.wasRead() && waiting >= in.before.waiting
	}
	if unread {
		return nil
	}
	kind := "pipe"
	if in.kind == unix.S_IFSOCK {
		kind = "socket"
	}
	return fmt.Errorf("stdin is a %s, and the failed attempt may have read from it; if the job needs no input, add </dev/null", kind)
}

// Rewind is Check, and also puts a file back to where it stood.
func (in Input) Rewind() error {
	if in.kind != unix.S_IFREG {
		return in.Check()
	}
	if _, err := unix.Seek(in.fd, in.offset, io.SeekStart); err != nil {
		return fmt.Errorf("stdin cannot be rewound: %w", err)
	}
	return nil
}
