package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// spool holds one stream. It reads its pipe whatever goes wrong further on, so
// that the command neither blocks nor meets a broken pipe.
type spool struct {
	inlet, outlet *os.File // the ends of the pipe; nil if there is none
	filling       sync.WaitGroup

	file    *os.File // made for the first byte
	size    int64
	passing bool // holding has failed

	to         io.Writer
	cannotHold func(error)
}

func newSpool(to io.Writer, cannotHold func(error)) *spool {
	s := &spool{to: to, cannotHold: cannotHold}
	var err error
	if s.outlet, s.inlet, err = os.Pipe(); err != nil {
		cannotHold(err)
	}
	return s
}

func (s *spool) begin() {
	if s.inlet != nil {
		s.inlet.Close()
		s.filling.Go(s.fill)
	}
}

func (s *spool) finish(deadline time.Time) {
	_ = s.outlet.SetReadDeadline(deadline) // fails if the stream has ended
	s.filling.Wait()
}

func (s *spool) fill() {
	defer s.outlet.Close()
	buf := make([]byte, 64<<10)
	for {
		n, err := s.outlet.Read(buf)
		s.keep(buf[:n])
		if errors.Is(err, os.ErrDeadlineExceeded) && !s.drain(buf) {
			s.handOver()
		}
		if err != nil {
			return
		}
	}
}

// drain takes what was in the pipe at the deadline, and reports whether the stream
// has ended. The bound is the most that a pipe holds, for a writer that never stops.
func (s *spool) drain(buf []byte) (ended bool) {
	raw, err := s.outlet.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		for left := 1 << 20; left > 0; {
			n, _ := syscall.Read(int(fd), buf)
			if n <= 0 {
				ended = n == 0
				return
			}
			s.keep(buf[:n])
			left -= n
		}
	})
	return ended
}

// handOver leaves a reader on the pipe for as long as a background child has it
// open. Without one, that child would die of SIGPIPE at its next write. The reader
// keeps no terminal, folder or inherited descriptor busy.
func (s *spool) handOver() {
	reader := exec.Command(Shell, "-c", "exec cat")
	reader.Stdin, reader.Dir, reader.Env = s.outlet, "/", []string{"PATH=" + defaultPath + ":" + os.Getenv("PATH")}
	reader.ExtraFiles = make([]*os.File, 253) // closes 3 to 255, the descriptors that shells use
	reader.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_ = reader.Start() // there is no second way to try
}

func (s *spool) keep(p []byte) {
	if len(p) > 0 && !s.passing {
		n, err := s.store(p)
		s.size += int64(n)
		if p = p[n:]; err != nil {
			s.cannotHold(err)
			s.replay()
			s.passing = true
		}
	}
	if len(p) > 0 {
		_, _ = s.to.Write(p) // whoever closed cb's stream does not want it
	}
}

func (s *spool) store(p []byte) (n int, err error) {
	if s.file == nil {
		if s.file, err = createUnnamed(); err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

func (s *spool) tail(limit int64) []byte {
	tail := make([]byte, min(limit, s.size))
	n, _ := s.file.ReadAt(tail, s.size-int64(len(tail))) // a nil file reads nothing
	return tail[:n]
}

// replay writes out what is held, and gives its room on the disk back.
func (s *spool) replay() {
	if s.file != nil {
		_, _ = io.Copy(s.to, io.NewSectionReader(s.file, 0, s.size))
		s.file.Close()
		s.file, s.size = nil, 0
	}
}
