package proc

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// Input is the state of stdin before a job's first attempt.
type Input struct {
	kind   int
	offset int64 // of a file
	pipe   pipeState
}

type pipeState struct {
	waiting    int
	writerGone bool
	written    unix.Timespec // not every kernel keeps this for a pipe
}

// NoteInput is called before the first attempt. Cron gives a job an empty pipe and closes it a
// moment later, which must not pass for a change, so such a pipe gets that moment.
func NoteInput() Input {
	in := inputNow()
	if isPipe := in.kind == unix.S_IFIFO; isPipe && in.pipe.waiting == 0 && !in.pipe.writerGone {
		const moment = 100 // milliseconds
		_, _ = unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, moment)
		in = inputNow()
	}
	return in
}

func inputNow() (in Input) {
	var stat unix.Stat_t
	_ = unix.Fstat(0, &stat) // what is not open cannot be eaten
	in.kind = int(stat.Mode & unix.S_IFMT)
	switch in.kind {
	case unix.S_IFREG:
		in.offset, _ = unix.Seek(0, 0, io.SeekCurrent)
	case unix.S_IFIFO, unix.S_IFSOCK:
		in.pipe = readPipeState(&stat)
	}
	return in
}

func readPipeState(stat *unix.Stat_t) pipeState {
	waiting, _ := unix.IoctlGetInt(0, bytesWaiting)
	poll := []unix.PollFd{{Fd: 0, Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(poll, 0); !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	atEnd := waiting == 0 && poll[0].Revents&unix.POLLIN != 0 // as a socket says it
	return pipeState{waiting, atEnd || poll[0].Revents&unix.POLLHUP != 0, stat.Mtim}
}

// Check says why another attempt would not read what the first did, or gives nil.
func (in Input) Check() error {
	if in.pipe != inputNow().pipe {
		return errors.New("stdin is a pipe, and the failed attempt may have read from it")
	}
	return nil
}

// Rewind is Check, and also puts a file back to where it stood.
func (in Input) Rewind() error {
	if in.kind != unix.S_IFREG {
		return in.Check()
	}
	if _, err := unix.Seek(0, in.offset, io.SeekStart); err != nil {
		return fmt.Errorf("stdin cannot be rewound: %w", err)
	}
	return nil
}
