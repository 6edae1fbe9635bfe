package proc

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
	"unicode/utf8"
)

// Output holds back what a command writes to stdout and stderr.
//
// The command writes to pipes, because `echo >/dev/stderr` would truncate a file.
// From there it goes to files that have no name, so memory stays constant.
type Output struct {
	stdout, stderr *spool
}

// NewOutput is for one Command that is about to run. What cannot be held passes
// through to the writers, and warn is told once, from any goroutine.
func NewOutput(stdout, stderr io.Writer, warn func(error)) *Output {
	var once sync.Once
	cannotHold := func(err error) {
		once.Do(func() { warn(fmt.Errorf("cannot hold the output back, so it passes through: %w", err)) })
	}
	return &Output{newSpool(stdout, cannotHold), newSpool(stderr, cannotHold)}
}

// begin follows the fork, after which only the child may have the pipes to write to.
func (o *Output) begin() {
	o.stdout.begin()
	o.stderr.begin()
}

// finish takes in the last of the output. A background child that shares the
// pipes gets a moment, since a filter such as `> >(tee log)` ends just after the
// command. What it writes later is discarded.
func (o *Output) finish() {
	deadline := time.Now().Add(100 * time.Millisecond)
	o.stdout.finish(deadline)
	o.stderr.finish(deadline)
}

// Tail gives the last 1 KiB of stderr, or of stdout if that is all there was.
func (o *Output) Tail() string {
	const limit = 1024
	tail := o.stderr.tail(limit)
	if len(tail) == 0 {
		tail = o.stdout.tail(limit)
	}
	for cut := 1; cut < utf8.UTFMax && len(tail) > limit-cut && !utf8.RuneStart(tail[0]); cut++ {
		tail = tail[1:] // the rest of a character that the limit cut in two
	}
	return string(tail)
}

// Replay writes each stream to its writer, stdout first. It reports whether that
// leaves cb's stderr in the middle of a line.
func (o *Output) Replay() (midLine bool) {
	last := o.stderr.tail(1)
	if len(last) == 0 && streamsAreOne() {
		last = o.stdout.tail(1)
	}
	o.stdout.replay()
	o.stderr.replay()
	return len(last) > 0 && !bytes.Equal(last, []byte("\n"))
}

// streamsAreOne reports whether stdout and stderr lead to one place, as under cron.
func streamsAreOne() bool {
	stdout, _ := os.Stdout.Stat()
	stderr, _ := os.Stderr.Stat()
	return os.SameFile(stdout, stderr)
}

// createUnlinked makes a temporary file that has a name only for a moment.
func createUnlinked() (*os.File, error) {
	file, err := os.CreateTemp("", "cb-output-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
