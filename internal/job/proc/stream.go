package proc

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Streams are cb's own stdout and stderr.
type Streams struct {
	Stdout, Stderr *Stream
	outputs        *[]*Output // those that lead here, to be closed by Close
}

// NewStreams costs nothing until one is used.
func NewStreams() Streams { return Streams{newStream(1), newStream(2), new([]*Output)} }

// AreOne reports whether both lead to one place, as under cron.
func (Streams) AreOne() bool {
	stdout, _ := os.Stdout.Stat()
	stderr, _ := os.Stderr.Stat()
	return os.SameFile(stdout, stderr)
}

// Close waits until all is written. Then it sees to it that what background children
// write goes on passing after cb has ended.
func (s Streams) Close(signals *Signals) {
	for _, output := range *s.outputs {
		output.close(signals)
	}
	s.flush(signals)
}

// flush waits until all is written. Once cb has been asked to stop, it gives up on a
// reader that takes nothing for a while.
func (s Streams) flush(signals *Signals) {
	const patience = 2 * time.Second
	for _, stream := range []*Stream{s.Stdout, s.Stderr} {
		for before := int64(-1); ; {
			idle, written := stream.idle(), stream.written.Load()
			if isClosed(idle) || written == before && signals.stops.Load() > 0 {
				break
			}
			select {
			case <-idle:
			case <-time.After(patience):
				before = written
			}
		}
	}
}

// Stream is stdout or stderr, for writes that must neither end cb nor hold it up. What
// cannot be written at once is queued, and a goroutine writes it in order.
//
// Go dies of a broken pipe on descriptors 1 and 2, so a Stream writes to a copy. Ignoring
// SIGPIPE would do the same, but the command would inherit that.
type Stream struct {
	fd      int
	file    func() (*os.File, error)
	written atomic.Int64
	purpose func() purpose

	readerLeft func() <-chan struct{} // watchReader, once

	mu      sync.Mutex
	queue   []piece
	backlog int           // the bytes in memory that are not written yet
	shrunk  chan struct{} // closed when a piece has been written
	emptied chan struct{} // closed while there is nothing to write
	midLine bool          // once all is written
	err     error         // that has ended the stream; after it, all is discarded
	loss    error         // the first that nobody has been told of
}

type piece struct {
	io.ReadCloser
	size int
}

func newStream(fd int) *Stream {
	s := &Stream{fd: fd, shrunk: make(chan struct{}), emptied: make(chan struct{})}
	close(s.emptied)
	s.purpose = func() purpose { return forMessages }
	if fd == 1 {
		s.purpose = sync.OnceValue(purposeOfStdout)
	}
	s.readerLeft = sync.OnceValue(s.watchReader)
	s.file = sync.OnceValues(func() (*os.File, error) {
		duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(duplicate), map[int]string{1: "stdout", 2: "stderr"}[fd]), nil
	})
	return s
}

// WriteNow passes the queue by, and waits for as long as the reader takes.
func (s *Stream) WriteNow(p []byte) (int, error) {
	file, err := s.file()
	if err != nil {
		return 0, err
	}
	for done := 0; ; {
		n, err := file.Write(p[done:])
		s.written.Add(int64(n))
		done += n
		if !errors.Is(err, unix.EAGAIN) {
			return done, err
		}
		// Another process that shares the stream, such as ssh, has made it non-blocking.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLOUT}}, -1)
	}
}

// watchReader gives a channel that is closed when the stream is a pipe that nobody reads
// any more. The watch takes a thread, and lasts as long as cb.
func (s *Stream) watchReader() <-chan struct{} {
	var stat unix.Stat_t
	if unix.Fstat(s.fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return nil
	}
	left := make(chan struct{})
	go func() {
		poll := []unix.PollFd{{Fd: int32(s.fd)}} // errors are reported unasked
		for {
			if _, err := unix.Poll(poll, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if poll[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			close(left)
		}
	}()
	return left
}

// Write takes whole lines of cb's own, and begins them on a new line. It never waits for the reader.
func (s *Stream) Write(p []byte) (int, error) {
	const fitsAnyPipe = 512
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := bytes.Clone(p)
	if s.midLine {
		lines = append([]byte("\n"), p...)
	}
	poll := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLOUT}}
	if ready, _ := unix.Poll(poll, 0); ready == 1 && isClosed(s.emptied) && len(lines) <= fitsAnyPipe {
		s.midLine = false
		_, _ = s.WriteNow(lines) // whoever closed cb's stream does not want it
	} else {
		s.enqueue(piece{io.NopCloser(bytes.NewReader(lines)), len(lines)}, '\n')
	}
	return len(p), nil
}

// pass queues a copy of some output.
func (s *Stream) pass(p []byte) {
	s.play(piece{io.NopCloser(bytes.NewReader(bytes.Clone(p))), len(p)}, p[len(p)-1])
}

// play queues output that is not empty, and ends with the given byte.
func (s *Stream) play(next piece, last byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(next, last)
}

func (s *Stream) enqueue(next piece, last byte) {
	s.queue, s.backlog, s.midLine = append(s.queue, next), s.backlog+next.size, last != '\n'
	if isClosed(s.emptied) {
		s.emptied = make(chan struct{})
		go s.drain()
	}
}

func (s *Stream) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; len(s.queue) > 0; s.queue = s.queue[1:] {
		next, err := s.queue[0], s.err
		s.mu.Unlock()
		if err == nil {
			_, err = io.Copy(writerFunc(s.WriteNow), next.ReadCloser)
		}
		next.Close()
		s.mu.Lock()
		s.backlog -= next.size
		if err != nil && s.err == nil {
			s.loss = cmp.Or(s.loss, err)
			// Messages are tried again with the next write, since the job may be the one to free the disk.
			if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) || s.purpose() != forMessages {
				s.err = err
			}
		}
		close(s.shrunk)
		s.shrunk = make(chan struct{})
	}
	close(s.emptied)
}

func (s *Stream) idle() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.emptied
}

// takeLoss gives the error of the first write that has failed since it was last asked.
func (s *Stream) takeLoss() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err, s.loss = s.loss, nil
	return err
}

// reopen lets the stream try again after an error has ended it.
func (s *Stream) reopen() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err, s.loss = nil, nil
}

// awaitRoom waits until the backlog is down to limit, or until cancel is closed. It
// returns the error that has ended the stream, if one has.
func (s *Stream) awaitRoom(limit int, cancel <-chan struct{}) error {
	for {
		s.mu.Lock()
		backlog, shrunk, err := s.backlog, s.shrunk, s.err
		s.mu.Unlock()
		if backlog <= limit || err != nil {
			return err
		}
		select {
		case <-shrunk:
		case <-cancel:
			return nil
		}
	}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }
