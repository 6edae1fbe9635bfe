package proc

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Signals takes the signals that are sent to cb. While a command runs it passes
// them on. From the command's end until Release it drops them, so that none ends cb
// before the result is stored. At other times HUP, INT and TERM end cb as usual.
type Signals struct {
	subscribed chan struct{}
	interrupts chan os.Signal // has one in it once cb got SIGINT

	mu       sync.Mutex
	child    int // 0 if there is none
	shielded bool
}

// CatchSignals is called once, and as early as can be. The runtime subscribes to
// each signal on a thread of its own, which is slow, so that goes on meanwhile.
func CatchSignals() *Signals {
	s := &Signals{subscribed: make(chan struct{}), interrupts: make(chan os.Signal, 1)}
	go func() {
		caught := make(chan os.Signal, 16)
		signal.Notify(caught, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
		// Subscribing to one that is ignored would undo nohup, for the command too.
		if !signal.Ignored(syscall.SIGHUP) {
			signal.Notify(caught, syscall.SIGHUP)
		}
		if !signal.Ignored(syscall.SIGINT) {
			signal.Notify(caught, syscall.SIGINT)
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
	switch {
	case s.child != 0 && fromKeyboard && inForeground(s.child): // the terminal sent it there too
	case s.child != 0:
		_ = syscall.Kill(s.child, sig)
	case !s.shielded && (sig == syscall.SIGHUP || sig == syscall.SIGINT || sig == syscall.SIGTERM):
		raise(sig)
	}
}

// adopt starts a child. A signal that comes during the start waits for it.
func (s *Signals) adopt(start func() (int, error)) (pid int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.child, err = start()
	s.shielded = true
	return s.child, err
}

func (s *Signals) disown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.child = 0
}

// Release lets signals end cb again. Call it before anything that can block for long.
func (s *Signals) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shielded = false
}

// Interrupted reports whether cb got SIGINT since it was last asked. Run asks when
// its command ends.
func (s *Signals) Interrupted() bool {
	if signal.Ignored(syscall.SIGINT) {
		return false
	}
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

// DieOfCtrlC ends cb by SIGINT, which is what tells a shell to stop its loop. It
// returns the exit code to use where that cannot be done.
func DieOfCtrlC() int {
	if os.Getpid() != 1 { // the kernel shields init from signals that would kill it
		raise(syscall.SIGINT)
	}
	return codeSignal + int(syscall.SIGINT)
}

func raise(sig syscall.Signal) {
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig)
	time.Sleep(time.Second) // another thread may be the one to take it
}
