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

	"cb/internal/job/secret"
)

// Handling is what an Output does with what a command writes.
type Handling int

// The ways to handle output. All of them keep its end in memory.
const (
	Capture  Handling = iota // until Show; a dump, and what cannot be captured, passes through
	PassOn                   // at once; when the reader leaves, the command gets SIGPIPE
	ToStderr                 // both streams as one, at once; when the reader leaves, the command goes on
	OnlyEnd                  // both streams as one, and nowhere
)

// The streams of a command.
const (
	stdoutStream = iota
	stderrStream
)

// Output takes what a job writes to stdout and stderr, in all its attempts. Its memory is constant.
type Output struct {
	// Merged gives the command one pipe for both streams, which is the only way to keep their
	// exact order. All of it then counts as stderr.
	Merged bool

	// OnlyStdout leaves the command cb's own stderr.
	OnlyStdout bool
	// Secrets gives those to mask in what is kept. It may be nil.
	Secrets func() *secret.Set
	// Watch gives the watcher for a stream of an attempt, or nil. It may itself be nil.
	Watch func(stderr bool) io.WriteCloser
	// Scan gives one for any stream, even a discarded one. It may be nil.
	Scan func() io.Writer

	handling   Handling
	streams    Streams
	warn       func(error)
	warnOnce   sync.Once
	pipes      []*pipe   // of the current attempt
	discard    *discard  // likewise; may be nil
	dumpBefore dumpState // the current attempt
	leftOpen   []*pipe   // of any, if their output still passes on

	mu       sync.Mutex
	captured *spool     // nil if output is not, or no longer, captured
	to       [2]*Stream // by stream; looked up for the first byte that passes
	lastByte [2]byte
	lastFrom int
	lastTime time.Time
	kept     transcript
	sizes    [2]int64
}

// NewOutput tells warn of output that goes another way than it should, from any goroutine.
func NewOutput(handling Handling, streams Streams, warn func(error)) *Output {
	o := &Output{handling: handling, streams: streams, warn: warn}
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
	o.kept.beginAttempt()
	o.mu.Unlock()
	if o.streams.StdoutIsDump() {
		o.dumpBefore = o.dumpState()
	}

	var inlets [2]*os.File
	for _, stream := range []int{stderrStream, stdoutStream} {
		if stream == stderrStream && o.OnlyStdout {
			continue
		}
		if stream == stdoutStream && o.Merged {
			inlets[stdoutStream] = inlets[stderrStream]
		} else if p, err := newPipe(o, stream, false); err != nil {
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
func (o *Output) take(stream int, framed []byte, isDiscarded bool) *Stream {
	o.mu.Lock()
	defer o.mu.Unlock()
	chunk := framed[headRoom:]
	o.kept.add(stream, chunk)
	o.lastTime = time.Now()
	if isDiscarded {
		return nil
	}
	if o.captured != nil && !o.passesOn(stream) {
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

// passesOn reports whether a stream is passed on as if cb were not there. If that ends, the
// command's pipe is closed.
func (o *Output) passesOn(stream int) bool {
	return o.handling == PassOn || o.handling == Capture && stream == stdoutStream && o.streams.StdoutIsDump()
}

// warnOfLoss tells of a failed write that the command would have seen for itself without cb.
func (o *Output) warnOfLoss(err error) {
	if err != nil && o.passesOn(stdoutStream) && !errors.Is(err, syscall.EPIPE) {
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
	if d := o.discard; d != nil {
		d.close()
		defer d.dismiss()
		o.pipes, o.discard = append(o.pipes, d.pipe), nil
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
		if p.open && !p.isDiscarded && (o.passesOn(p.stream) || o.handling == ToStderr) {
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
	o.warnOfLoss(cmp.Or(o.streams.Stdout.takeLoss(), o.streams.Stderr.takeLoss()))
	for _, p := range o.leftOpen {
		if p.open {
			p.handOver([]*Stream{o.streams.Stdout, o.streams.Stderr}[p.stream])
		}
	}
	o.leftOpen = nil
}
