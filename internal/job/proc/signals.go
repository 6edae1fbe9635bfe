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
// HUP, INT, QUIT and TERM ask cb to stop, and so do ALRM and ABRT while no command runs. What
// that does depends on how far a call has come:
//
//	at first        it ends cb at once
//	after Watch     it cancels the context, and ends cb a moment later unless it has tidied up by then
//	after Shield    it only cancels the context, so that nothing comes between a job and its result
//	after Release   it ends cb at once again
type Signals struct {
	obey func(Stop)

	caught      chan os.Signal // nil unless the signals come from the system
	stopsCaught chan struct{}  // closed once HUP, INT and TERM come on that channel
	allCaught   chan struct{}  // closed once all do
	stops       atomic.Int64   // how often HUP, INT or TERM came

	mu          sync.Mutex
	phase       phase
	cancel      context.CancelCauseFunc
	child       int            // 0 if there is none
	missed      syscall.Signal // a stop that came when there was no child to pass it to
	passedTerm  bool           // to this child
	terminated  bool           // TERM has come at some time
	interrupted bool           // INT has come since Interrupted was last called
}

type phase int

const (
	released phase = iota
	watching
	shielded
)

// NewSignals takes only the signals that are given to Handle, and calls obey to end cb.
func NewSignals(obey func(Stop)) *Signals { return &Signals{obey: obey, cancel: func(error) {}} }

// HandleSignals takes the process's signals. It is called once. The runtime hands each
// subscription to another thread and waits for that, so they are made in the background.
func HandleSignals() *Signals {
	s := NewSignals(Stop.Obey)
	s.caught, s.stopsCaught, s.allCaught = make(chan os.Signal, 32), make(chan struct{}), make(chan struct{})
	go func() {
		signal.Notify(s.caught, syscall.SIGTERM)
		for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
			if !signal.Ignored(sig) { // subscribing would undo nohup, for the command too
				signal.Notify(s.caught, sig)
			}
		}
		close(s.stopsCaught)
		signal.Notify(s.caught, append(systemSignals(), syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGABRT, syscall.SIGWINCH)...)
		close(s.allCaught)
		for sig := range s.caught {
			if reached, isBarrier := sig.(barrier); isBarrier {
				close(reached)
			} else {
				s.Handle(sig.(syscall.Signal))
			}
		}
	}()
	return s
}

// barrier goes through the channel of signals, and is closed when all before it are handled.
type barrier chan struct{}

func (barrier) Signal()        {}
func (barrier) String() string { return "barrier" }

// flush returns once every signal that the runtime has taken is handled.
func (s *Signals) flush() {
	if s.caught == nil {
		return
	}
	s.AwaitAll()
	unused, reached := make(chan os.Signal, 1), make(barrier)
	signal.Notify(unused, syscall.SIGTERM)
	signal.Stop(unused) // it waits until the signals on their way are in their channels
	s.caught <- reached
	<-reached
}

// AwaitAll returns once every signal is caught. A skip is over before that matters, but a call that
// may wait or start a command must not miss one.
func (s *Signals) AwaitAll() {
	if s.caught != nil {
		<-s.allCaught
	}
}

// Handle acts on a signal that cb has got.
func (s *Signals) Handle(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fromKeyboard := sig == syscall.SIGINT || sig == syscall.SIGQUIT
	if s.child != 0 && (!fromKeyboard || !inForeground(s.child)) { // or the terminal has sent it there too
		s.pass(sig)
	}
	s.terminated = s.terminated || sig == syscall.SIGTERM
	s.interrupted = s.interrupted || sig == syscall.SIGINT
	switch {
	case Stop(sig).isPolite():
		s.stops.Add(1)
	case sig == syscall.SIGQUIT, s.child == 0 && (sig == syscall.SIGALRM || sig == syscall.SIGABRT):
	default:
		return
	}

	s.cancel(Stop(sig))
	if s.child == 0 {
		s.missed = sig
	}
	const timeToTidyUp = time.Second
	if s.phase == released {
		s.obey(Stop(sig))
	}
	if s.phase == watching {
		time.AfterFunc(timeToTidyUp, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.phase != shielded {
				s.obey(Stop(sig))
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
	s.AwaitAll()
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
	if s.caught != nil {
		<-s.stopsCaught // until then a stop would kill cb in the middle of a change
	}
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
	interrupted, _ := s.received()
	return interrupted
}

func (s *Signals) received() (interrupted, terminated bool) {
	s.flush()
	s.mu.Lock()
	defer s.mu.Unlock()
	interrupted, s.interrupted = s.interrupted, false
	return interrupted, s.terminated
}

// awaitInterrupt is Interrupted for a child that died of SIGINT. One Ctrl-C reaches
// it and cb at once, but news of the death can overtake it.
func (s *Signals) awaitInterrupt() bool {
	for range 25 {
		if s.Interrupted() {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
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
