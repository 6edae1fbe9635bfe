package proc

import (
	"os"
	"time"
)

// discard is a pipe that takes the place of /dev/null for one attempt. What comes through it is
// kept as stderr is, and goes nowhere.
type discard struct {
	*pipe
	stopKeeper func() bool
	lifeline   *os.File // the keeper takes over if this is closed without a word
}

// Discard comes before an attempt. It gives the path of the pipe, or "" if there can be none.
func (o *Output) Discard() (path string) {
	p, err := newPipe(o, stderrStream, true)
	if err != nil {
		return ""
	}
	inlet := newOutlet(p.inlet.Fd())
	if p.inlet.Close(); inlet == nil {
		p.outlet.Close()
		return ""
	}
	p.inlet = inlet
	p.start()
	d := &discard{pipe: p}
	// A write to /dev/null never fails. So if cb is killed, a job that lives on must still have a reader.
	const moment = 10 * time.Millisecond // which spares a short run the cost; a kill this early ends the line anyway
	d.stopKeeper, o.discard = after(moment, d.startKeeper), d
	return inlet.Name()
}

func (d *discard) startKeeper() {
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return
	}
	defer watched.Close()
	outlet, err := os.Open(d.inlet.Name()) // with flags of its own, since cb's end must not block and this one must
	if err == nil {
		defer outlet.Close()
		startReader("read _ <&3 || exec cat", outlet, nil, watched)
	}
	d.lifeline = lifeline
}

// close follows the attempt's end. Only what the job has left running can still write then.
func (d *discard) close() {
	d.stopKeeper()
	d.inlet.Close()
}

// dismiss follows the reading. By then any writer that is left has a reader of its own.
func (d *discard) dismiss() {
	if d.lifeline != nil {
		_, _ = d.lifeline.WriteString("\n")
		d.lifeline.Close()
	}
}
