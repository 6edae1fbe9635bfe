package proc

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Signals takes the signals that are sent to cb, and passes them on while a command runs.
//
// HUP, INT and TERM ask cb to stop. What they do depends on how far a call has come:
//
//	at first        they end cb at once
//	after Watch     they cancel the context, and end cb a moment later unless it has tidied up by then
//	after Shield    they only cancel the context, so that none comes between a job and its result
//	after Release   they end cb at once again
type Signals struct {
	stopsCaught <-chan struct{}
	subscribed  chan struct{}
	interrupts  chan os.Signal // has one in it once cb got SIGINT
	stops       atomic.Int64   // how often cb was asked to stop

	mu         sync.Mutex
	phase      phase
	cancel     context.CancelCauseFunc
	child      int            // 0 if there is none
	missed     syscall.Signal // a stop that came when there was no child to pass it to
	passedTerm bool
}

type phase int

const (
	released phase = iota
	watching
	shielded
)

// Stop is a signal that asked cb to stop, as an error.
type Stop syscall.Signal

func (s Stop) Error() string { return "stopped by " + unix.SignalName(syscall.Signal(s)) }

// HandleSignals is called once. It is given the channel that cb's signals come on, one that
// is closed when HUP, INT and TERM are subscribed to, and one that is closed when all are.
func HandleSignals(caught <-chan os.Signal, stopsCaught, subscribed <-chan struct{}) *Signals {
	s := &Signals{stopsCaught: stopsCaught, subscribed: make(chan struct{}), interrupts: make(chan os.Signal, 1), cancel: func(error) {}}
	go func() {
		<-subscribed
		if !signal.Ignored(syscall.SIGINT) {
			signal.Notify(s.interrupts, syscall.SIGINT)
		}
		close(s.subscribed)
		for sig := range caught {
			s.handle(sig.(syscall.Signal))
		}
	}()
	return s
}

func (s *Signals) handle(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fromKeyboard := sig == syscall.SIGINT || sig == syscall.SIGQUIT
	if s.child != 0 && (!fromKeyboard || !inForeground(s.child)) { // or the terminal has sent it there too
		s.pass(sig)
	}
	if sig != syscall.SIGHUP && sig != syscall.SIGINT && sig != syscall.SIGTERM {
		return
	}
	s.stops.Add(1)
	s.cancel(Stop(sig))
	if s.child == 0 {
		s.missed = sig
	}
	const timeToTidyUp = time.Second
	if s.phase == released {
		Stop(sig).Obey()
	}
	if s.phase == watching {
		time.AfterFunc(timeToTidyUp, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.phase != shielded {
				Stop(sig).Obey()
			}
		})
	}
}

func (s *Signals) pass(sig syscall.Signal) {
	_ = syscall.Kill(s.child, sig)
	s.passedTerm = s.passedTerm || sig == syscall.SIGTERM
}

// adopt starts a child. A signal that comes during the start waits for it, and so does a
// stop that came when there was no child.
func (s *Signals) adopt(start func() (int, error)) (pid int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passedTerm = false
	if s.child, err = start(); err == nil && s.phase == shielded && s.missed != 0 {
		s.pass(s.missed)
	}
	return s.child, err
}

// disown follows the child's end, and reports whether it had been sent TERM.
func (s *Signals) disown() (passedTerm bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.child = 0
	return s.passedTerm
}

// Watch returns a context that the first request to stop cancels, with a Stop as its cause.
func (s *Signals) Watch() context.Context {
	<-s.stopsCaught // until then a stop would kill cb in the middle of a booking
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithCancelCause(context.Background())
	s.phase, s.cancel = watching, cancel
	return ctx
}

// Shield keeps signals from ending cb. The next command gets a stop that comes before its start.
func (s *Signals) Shield() { s.enter(shielded) }

// WatchAgain undoes Shield, and goes back to what Watch began.
func (s *Signals) WatchAgain() { s.enter(watching) }

// DropMissed keeps the stops so far from reaching the next command.
func (s *Signals) DropMissed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.missed = 0
}

// Release lets signals end cb at once again. Call it before anything that can block for long.
func (s *Signals) Release() { s.enter(released) }

func (s *Signals) enter(next phase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.phase = next
}

// Interrupted reports whether cb got SIGINT since it was last asked. Run asks when
// its command ends.
func (s *Signals) Interrupted() bool {
	if signal.Ignored(syscall.SIGINT) {
		return false
	}
	<-s.subscribed
	signal.Stop(s.interrupts) // returns once the signals on their way are delivered
	defer signal.Notify(s.interrupts, syscall.SIGINT)
	select {
	case <-s.interrupts:
		return true
	default:
		return false
	}
}

// awaitInterrupt is Interrupted for a child that died of SIGINT. One Ctrl-C reaches
// it and cb at once, but news of the death can overtake it.
func (s *Signals) awaitInterrupt() bool {
	select {
	case <-s.interrupts:
		return true
	case <-time.After(250 * time.Millisecond):
		return false
	}
}

func inForeground(pid int) bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	foreground, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(pid)
	return err == nil && foreground == group
}

// CtrlC is the Stop of SIGINT.
const CtrlC = Stop(syscall.SIGINT)

// Obey ends cb by the signal, which is what tells a shell to stop its loop. The kernel
// shields init from signals that would kill it, so as PID 1 cb exits as a shell would report it.
func (s Stop) Obey() {
	if os.Getpid() != 1 {
		signal.Reset(syscall.Signal(s))
		_ = syscall.Kill(os.Getpid(), syscall.Signal(s))
		time.Sleep(time.Second) // another thread may be the one to take it
	}
	os.Exit(codeSignal + int(s))
}
