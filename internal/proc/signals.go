package proc

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// catchSignals subscribes to those that cb passes on, and to the child's end.
// Subscribing to a signal that is ignored would undo nohup, for the child too.
func catchSignals() <-chan os.Signal {
	wanted := []os.Signal{syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if !signal.Ignored(sig) {
			wanted = append(wanted, sig)
		}
	}
	// os/signal drops what does not fit, and a lost SIGCHLD would be a hang.
	signals := make(chan os.Signal, 256)
	signal.Notify(signals, wanted...)
	return signals
}

// ReleaseSignals lets HUP, INT and TERM end cb again. Call it after Run, before
// anything that can block for long.
func ReleaseSignals() { signal.Reset(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM) }

// DieOfCtrlC ends cb by SIGINT, which is what tells a shell to stop its loop. It
// returns the exit code to use where that cannot be done.
func DieOfCtrlC() int {
	if os.Getpid() != 1 { // the kernel shields init from signals that would kill it
		ReleaseSignals()
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
		time.Sleep(time.Second) // another thread may be the one to take it
	}
	return codeSignal + int(syscall.SIGINT)
}

func (c *child) handle(sig syscall.Signal) {
	if sig == syscall.SIGINT {
		c.interrupted = true
	}
	fromKeyboard := sig == syscall.SIGINT || sig == syscall.SIGQUIT
	if sig != syscall.SIGCHLD && !c.reaped && (!fromKeyboard || !c.inForeground()) {
		_ = syscall.Kill(c.pid, sig)
	}
	c.reap() // whatever the signal, in case a flood of others pushed SIGCHLD out
}

// inForeground reports whether the terminal sends its signals to the child itself.
func (c *child) inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	foreground, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(c.pid)
	return err == nil && foreground == group
}

// awaitInterrupt reports whether cb got the SIGINT that the child died of. One
// Ctrl-C reaches both at once, but news of the death can overtake it.
func (c *child) awaitInterrupt() bool {
	for limit := time.After(100 * time.Millisecond); !c.interrupted; {
		select {
		case sig := <-c.signals:
			c.interrupted = sig == syscall.SIGINT
		case <-limit:
			return false
		}
	}
	return true
}
