package proc

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Cb's stdout is data unless it is also stderr, is open for appending, or is a file with no name, as
// cron's mail is. Data in a regular file is a dump. A job must not pass for done if its data was
// not written, but it must not be stopped for the sake of a log.

// purpose is what stdout is for.
type purpose int

const (
	forMessages purpose = iota
	forData
	forDump
)

func purposeOfStdout() purpose {
	var stat unix.Stat_t
	flags, _ := unix.FcntlInt(1, unix.F_GETFL, 0)
	err := unix.Fstat(1, &stat)
	switch isFile := stat.Mode&unix.S_IFMT == unix.S_IFREG; {
	case err != nil, flags&unix.O_APPEND != 0, isFile && stat.Nlink == 0, Streams{}.AreOne():
		return forMessages
	case isFile:
		return forDump
	}
	return forData
}

// StdoutIsDump reports whether stdout is a file that takes the command's product.
func (s Streams) StdoutIsDump() bool { return s.Stdout != nil && s.Stdout.purpose() == forDump }

// dumpState is where a dump stands.
type dumpState struct {
	offset, size int64
	written      int64 // by cb, so far
}

func (o *Output) dumpState() (d dumpState) {
	var stat unix.Stat_t
	_ = unix.Fstat(1, &stat) // it is known to be an open file
	d.offset, _ = unix.Seek(1, 0, io.SeekCurrent)
	d.size, d.written = stat.Size, o.streams.Stdout.written.Load()
	return d
}

// LostData says why the data of the attempt that has just ended was not all written, or gives nil.
// A write can fail after the job's end, so it waits for those to a file or a device. It never waits for a reader.
func (o *Output) LostData() error {
	if o == nil || !o.passesOn(stdoutStream) || o.streams.Stdout.purpose() == forMessages {
		return nil
	}
	if info, err := os.Stdout.Stat(); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 && !term.IsTerminal(1) {
		<-o.streams.Stdout.idle()
	}
	return o.streams.Stdout.takeLoss()
}

// TellOfLoss warns of an error from LostData, and adds it to the kept output. The job has only met a
// closed pipe, and so cannot say why it stopped. A reader that has left needs no such explanation.
func (o *Output) TellOfLoss(err error) {
	if !errors.Is(err, unix.EPIPE) {
		o.warnOfLoss(err)
		o.Note([]byte("\n(" + err.Error() + ")\n"))
	}
}

// CutBack takes what the last attempt wrote out of the dump again, if stdout is one. It leaves the
// file alone, with an error, if anything else has written there meanwhile.
func (o *Output) CutBack() error {
	if o == nil || !o.streams.StdoutIsDump() {
		return nil
	}
	o.leftOpen = slices.DeleteFunc(o.leftOpen, func(p *pipe) bool {
		if p.stream == stdoutStream { // a child of the failed attempt must not write into the next one's dump
			if p.stop(); p.open {
				p.handOver(nil)
			}
		}
		return p.stream == stdoutStream
	})
	<-o.streams.Stdout.idle()
	o.streams.Stdout.reopen()
	before, now := o.dumpBefore, o.dumpState()
	written := now.written - before.written
	switch {
	case written == 0:
		return nil
	case now.offset != before.offset+written || now.size != max(before.size, now.offset):
		return errors.New("something else has written there too")
	}
	if err := unix.Ftruncate(1, before.size); err != nil {
		return err
	}
	_, err := unix.Seek(1, before.offset, io.SeekStart)
	return err
}
