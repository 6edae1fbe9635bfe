package proc

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Stream is cb's stdout or stderr, for writes that must not end it. Go dies of a
// broken pipe on descriptors 1 and 2, so a Stream writes to a copy. Ignoring
// SIGPIPE would do the same, but the command would inherit that.
type Stream struct {
	file func() (*os.File, error)
}

// NewStream returns the stream of a descriptor. It costs nothing until it is used.
func NewStream(fd uintptr) Stream {
	return Stream{sync.OnceValues(func() (*os.File, error) {
		duplicate, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3)
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(duplicate), "stream"), nil
	})}
}

func (s Stream) Write(p []byte) (int, error) {
	file, err := s.file()
	if err != nil {
		return 0, err
	}
	return file.Write(p)
}
