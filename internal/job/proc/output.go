package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// Handling is what an Output does with what a command writes.
type Handling int

// The ways to handle output. All of them keep its end in memory.
const (
	Capture  Handling = iota // until Show; what cannot be captured passes through
	PassOn                   // at once; when the reader leaves, the command gets SIGPIPE
	ToStderr                 // both streams as one, at once; when the reader leaves, the command goes on
	OnlyEnd                  // both streams as one, and nowhere
)

// The streams of a command.
const (
	stdoutStream = iota
	stderrStream
)

// KeptBytes is how much of the end of a run's output is kept.
const KeptBytes = 32 << 10

const lastErrorBytes = 1 << 10

// Output takes what a job writes to stdout and stderr, in all its attempts. Its memory is constant.
type Output struct {
	// Merged gives the command one pipe for both streams, which is the only way to keep their
	// exact order. All of it then counts as stderr.
	Merged bool

	// Watch gives the watcher for a stream of an attempt, or nil. It may itself be nil.
	Watch func(stderr bool) io.WriteCloser

	handling Handling
	streams  Streams
	warn     func(error)
	warnOnce sync.Once
	pipes    []*pipe // of the current attempt
	leftOpen []*pipe // of any, if their output still passes on

	mu       sync.Mutex
	captured *spool     // nil if output is not, or no longer, captured
	to       [2]*Stream // by stream; looked up for the first byte that passes
	lastByte [2]byte
	lastFrom int
	lastTime time.Time
	both     tail
	each     [2]tail // of the current attempt
	sizes    [2]int64
}

// NewOutput tells warn of output that goes another way than it should, from any goroutine.
func NewOutput(handling Handling, streams Streams, warn func(error)) *Output {
	o := &Output{handling: handling, streams: streams, warn: warn, both: tail{limit: KeptBytes}}
	if handling == Capture {
		o.captured = &spool{}
	}
	o.Merged = handling == ToStderr || handling == OnlyEnd
	if streams.outputs != nil {
		*streams.outputs = append(*streams.outputs, o)
	}
	return o
}

// connect makes the pipes for an attempt. A nil file stands for cb's own stream. The
// function must follow the fork, after which only the child may have the pipes to write to.
func (o *Output) connect() (stdout, stderr *os.File, forked func()) {
	if o == nil {
		return nil, nil, func() {}
	}
	o.mu.Lock()
	o.each = [2]tail{{limit: lastErrorBytes}, {limit: lastErrorBytes}}
	o.mu.Unlock()

	var inlets [2]*os.File
	for _, stream := range []int{stderrStream, stdoutStream} {
		if stream == stdoutStream && o.Merged {
			inlets[stdoutStream] = inlets[stderrStream]
		} else if p, err := newPipe(o, stream); err != nil {
			o.cannotCapture(err)
		} else {
			o.pipes, inlets[stream] = append(o.pipes, p), p.inlet
		}
	}
	return inlets[stdoutStream], inlets[stderrStream], func() {
		for _, p := range o.pipes {
			p.inlet.Close()
			p.start()
		}
	}
}

// take notes a chunk, which follows room for a spool's head. If the chunk passes on, take
// returns the stream that has it.
func (o *Output) take(stream int, framed []byte) *Stream {
	o.mu.Lock()
	defer o.mu.Unlock()
	chunk := framed[headRoom:]
	o.both.add(chunk)
	o.each[stream].add(chunk)
	o.lastTime = time.Now()
	if o.captured != nil {
		err := o.captured.add(stream, framed)
		if err == nil {
			o.lastByte[stream], o.lastFrom = chunk[len(chunk)-1], stream
			o.sizes[stream] += int64(len(chunk))
			return nil
		}
		o.cannotCapture(err)
		o.release()
	}
	if o.handling == OnlyEnd {
		return nil
	}
	to := o.destinations()[stream]
	to.pass(chunk)
	return to
}

func (o *Output) cannotCapture(err error) {
	o.warnOnce.Do(func() { o.warn(fmt.Errorf("cannot hold the output back, so it passes through: %w", err)) })
}

// destinations sends both streams through one queue where they lead to one place, which
// keeps their order.
func (o *Output) destinations() [2]*Stream {
	if o.to[stderrStream] == nil {
		o.to = [2]*Stream{o.streams.Stdout, o.streams.Stderr}
		if o.streams.AreOne() {
			o.to[stdoutStream] = o.streams.Stderr
		}
	}
	return o.to
}

func (o *Output) destination(stream int) *Stream {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.destinations()[stream]
}

// forgives reports whether the command may go on writing after its output met an error.
func (o *Output) forgives(err error) bool {
	o.warnOfLoss(err)
	return o.handling != PassOn
}

// warnOfLoss tells of a failed write that the command would have seen for itself without cb.
func (o *Output) warnOfLoss(err error) {
	if err != nil && o.handling == PassOn && !errors.Is(err, syscall.EPIPE) {
		o.warnOnce.Do(func() { o.warn(fmt.Errorf("some output is lost: %w", err)) })
	}
}

// release queues what is captured, and lets the rest pass.
func (o *Output) release() {
	captured := o.captured
	o.captured = nil
	if captured == nil || o.sizes == [2]int64{} {
		return
	}
	to := o.destinations()
	if to[stdoutStream] == to[stderrStream] {
		to[stderrStream].play(piece{ReadCloser: captured.reader(func(int) bool { return true })}, o.lastByte[o.lastFrom])
		return
	}
	var pieces [2]piece // both readers must exist before either can be closed
	for stream := range pieces {
		if o.sizes[stream] > 0 {
			pieces[stream].ReadCloser = captured.reader(func(s int) bool { return s == stream })
		}
	}
	for stream, p := range pieces {
		if p.ReadCloser != nil {
			to[stream].play(p, o.lastByte[stream])
		}
	}
}

// Show queues the output that was captured. Streams.Close waits until it is written.
func (o *Output) Show() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.release()
}

// Finish takes in the last of an attempt's output. A filter such as `> >(tee log)` ends
// just after the command, so a pipe that is still open gets a moment. If the output matters,
// as after a failure, it gets as long as output keeps coming, within a limit. Finish reports whether it gave up
// while output still came.
func (o *Output) Finish(matters bool, signals *Signals) (cutShort bool) {
	silence, limit := 100*time.Millisecond, 100*time.Millisecond
	if matters {
		silence, limit = time.Second, 10*time.Second
	}
	for _, p := range o.pipes {
		close(p.ended)
	}
	began, stops := time.Now(), signals.stops.Load()
	for _, p := range o.pipes {
		for !isClosed(p.stopped) && !cutShort && o.silentFor(began) < silence {
			select {
			case <-p.stopped:
			case <-time.After(20 * time.Millisecond):
				cutShort = time.Since(began) >= limit || signals.stops.Load() != stops
			}
		}
	}
	for _, p := range o.pipes {
		p.stop()
		p.endWatch()
		if p.open && (o.handling == PassOn || o.handling == ToStderr) {
			o.leftOpen = append(o.leftOpen, p)
			p.start()
		} else if p.open {
			p.handOver(nil)
		}
	}
	o.pipes = nil
	return cutShort && matters && o.silentFor(time.Time{}) < silence
}

func (o *Output) silentFor(since time.Time) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	return min(time.Since(since), time.Since(o.lastTime))
}

func (o *Output) close(signals *Signals) {
	for _, p := range o.leftOpen {
		p.stop()
	}
	o.streams.flush(signals)
	o.warnOfLoss(cmp.Or(o.streams.Stdout.failure(), o.streams.Stderr.failure())) // the last write can fail after the command's end
	for _, p := range o.leftOpen {
		if p.open {
			p.handOver([]*os.File{os.Stdout, os.Stderr}[p.stream])
		}
	}
	o.leftOpen = nil
}

// End gives the last KeptBytes of both streams, as they arrived, and reports whether there was more.
func (o *Output) End() (text string, cut bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.both.last()
}

// Ends gives the last 1 KiB that the latest attempt wrote to each stream.
func (o *Output) Ends() (stdout, stderr string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.each[stdoutStream].text(), o.each[stderrStream].text()
}

// LastError is the end of the latest attempt's stderr, or of its stdout if that is all there was.
func (o *Output) LastError() string {
	stdout, stderr := o.Ends()
	return cmp.Or(stderr, stdout)
}

// HasStdout reports whether anything that was written to stdout is held back.
func (o *Output) HasStdout() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.captured != nil && o.sizes[stdoutStream] > 0
}
