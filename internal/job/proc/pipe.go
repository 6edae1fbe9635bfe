package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// pipe carries one stream of one attempt to cb. It is a pipe because `echo >/dev/stderr`
// would truncate a file.
type pipe struct {
	output        *Output
	stream        int
	isDiscarded   bool
	inlet, outlet *os.File
	scanner       io.Writer       // sees all that comes; may be nil
	watcher       io.WriteCloser  // sees all that the attempt writes; may be nil
	readerLeft    <-chan struct{} // closed when the command's next write is to fail; may be nil

	ended    chan struct{} // closed when the command has ended
	stopping chan struct{} // closed to make the pump stop
	stopped  chan struct{} // closed by the pump
	open     bool          // once it has stopped: a background child can still write
}

func newPipe(output *Output, stream int, isDiscarded bool) (*pipe, error) {
	outlet, inlet, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	// A command that has changed user opens /dev/stdout anew, which takes permission. Only
	// a process that has the pipe can reach it that way.
	_ = inlet.Chmod(0o622)
	p := &pipe{output: output, stream: stream, isDiscarded: isDiscarded, inlet: inlet, outlet: outlet, ended: make(chan struct{})}
	if output.Scan != nil {
		p.scanner = output.Scan()
	}
	if isDiscarded {
		return p, nil
	}
	if output.passesOn(stream) {
		p.readerLeft = output.destination(stream).readerLeft()
	}
	if output.Watch != nil {
		p.watcher = output.Watch(stream == stderrStream)
	}
	return p, nil
}

// endWatch follows stop. What a background child writes later is no part of the attempt.
func (p *pipe) endWatch() {
	if p.watcher != nil {
		p.watcher.Close()
		p.watcher = nil
	}
}

func (p *pipe) start() {
	p.stopping, p.stopped = make(chan struct{}), make(chan struct{})
	go p.pump()
}

// stop takes in what the pipe holds at this moment, and no more.
func (p *pipe) stop() {
	if !isClosed(p.stopped) {
		close(p.stopping)
		_ = p.outlet.SetReadDeadline(time.Now()) // fails if the stream has ended
	}
	<-p.stopped
	_ = p.outlet.SetReadDeadline(time.Time{})
}

func (p *pipe) pump() {
	defer close(p.stopped)
	buf := make([]byte, headRoom+64<<10)
	stopWatching := p.wakeWhenReaderLeaves()
	for p.open = true; p.open; {
		n, err := p.outlet.Read(buf[headRoom:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			p.open = p.drain(buf) && !isClosed(p.readerLeft)
			break
		}
		p.open = err == nil && p.forward(buf[:headRoom+n])
	}
	stopWatching()
	if !p.open {
		p.outlet.Close()
	}
}

// wakeWhenReaderLeaves lets the pump close the pipe before the command writes again. If cb
// learnt of it only by passing that write on, SIGPIPE would come one write too late.
func (p *pipe) wakeWhenReaderLeaves() (stop func()) {
	if p.readerLeft == nil {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		select {
		case <-p.readerLeft:
			_ = p.outlet.SetReadDeadline(time.Now())
			<-done
		case <-done:
		}
	}()
	return func() { done <- struct{}{} }
}

// forward hands a chunk on, and reports whether more is wanted. While the command runs, a
// slow reader slows it down, as it would without cb. Afterwards the rest is taken into
// memory, so that no reader keeps the run from being recorded.
func (p *pipe) forward(framed []byte) bool {
	const backlogAtTheEnd = 4 << 20
	to := p.output.take(p.stream, framed, p.isDiscarded)
	if p.scanner != nil {
		_, _ = p.scanner.Write(framed[headRoom:])
	}
	if p.watcher != nil {
		_, _ = p.watcher.Write(framed[headRoom:]) // by now the chunk is on its way to the reader
	}
	if to == nil {
		return true
	}
	_ = to.awaitRoom(0, p.ended) // the next call gives the same error
	err := to.awaitRoom(backlogAtTheEnd, p.stopping)
	return err == nil || !p.output.passesOn(p.stream)
}

// drain reads without waiting, and reports whether the pipe is still open. The bound is
// the most that a pipe holds, for a writer that never stops.
func (p *pipe) drain(buf []byte) (open bool) {
	raw, err := p.outlet.SyscallConn()
	if err != nil {
		return false
	}
	open = true
	_ = raw.Control(func(fd uintptr) {
		for left := 1 << 20; left > 0 && open; {
			n, _ := syscall.Read(int(fd), buf[headRoom:])
			if n < 0 {
				return
			}
			open, left = n > 0 && p.forward(buf[:headRoom+n]), left-n
		}
	})
	return open
}

// handOver leaves a reader on the pipe for as long as a background child has it open.
// Without one, that child would die of SIGPIPE at its next write. The reader writes to
// the given stream, or nowhere.
func (p *pipe) handOver(to *Stream) {
	defer p.outlet.Close()
	script := "exec cat"
	if to != nil && to.purpose() == forMessages {
		script = "cat; [ $? = 1 ] && exec cat >/dev/null" // it reads on after a write has failed
	}
	startReader(script, p.outlet, to, nil)
}

// startReader starts a script that outlives cb, and keeps no terminal, folder or other descriptor
// busy. It gets the last file, if any, as descriptor 3.
func startReader(script string, from *os.File, to *Stream, third *os.File) {
	reader := exec.Command(Shell, "-c", script)
	reader.Stdin, reader.Dir, reader.Env = from, "/", []string{"PATH=" + defaultPath + ":" + os.Getenv("PATH")}
	if to != nil {
		reader.Stdout = map[int]*os.File{1: os.Stdout, 2: os.Stderr}[to.fd]
	}
	reader.ExtraFiles = make([]*os.File, 253) // closes 3 to 255, the descriptors that shells use
	reader.ExtraFiles[0] = third
	reader.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_ = reader.Start() // there is no second way to try
}
