// Package proc runs one child so that it cannot tell cb from a shell. It returns
// facts and judges nothing.
//
// The child stays in cb's process group, which is what keeps prompts, Ctrl-Z and
// pagers working. Run reaps every child of cb, so one runs at a time.
package proc

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

// The exit codes that stand for something other than the command's own.
const (
	CodeTimedOut      = 124
	CodeNotExecutable = 126
	CodeNotFound      = 127
	codeSignal        = 128 // plus the signal's number
)

// Command is what to run. The child inherits all that is not set here.
type Command struct {
	Args []string
	Env  []string

	Stdin, Stdout, Stderr *os.File

	Timeout   time.Duration // 0 is off
	KillAfter time.Duration
}

// Exit is how a command ended.
type Exit struct {
	Code        int
	Duration    time.Duration
	Err         error // why it could not start
	TimedOut    bool
	Interrupted bool // cb got SIGINT meanwhile
	DiedOfCtrlC bool // and the command died of it, so cb should too
}

// Run starts the command and waits for it, passing signals on. They stay caught
// when it returns, so that none ends cb before the result is stored; see
// [ReleaseSignals].
func (c Command) Run() Exit {
	// The kernel sends the parent-death signal when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	child := child{signals: catchSignals()}
	var family *tree
	var deadline <-chan time.Time
	if c.Timeout > 0 {
		family, deadline = newTree(), time.After(c.Timeout)
	}

	began := time.Now()
	var err error
	if child.pid, err = c.start(); err != nil {
		return Exit{Code: codeOf(err), Err: err}
	}
	timedOut := !child.wait(deadline)
	if timedOut {
		family.end(&child, c.KillAfter)
	}

	exit := Exit{Code: child.status.ExitStatus(), Duration: time.Since(began), TimedOut: timedOut}
	switch {
	case timedOut:
		exit.Code = CodeTimedOut
	case child.status.Signaled():
		exit.Code = codeSignal + int(child.status.Signal())
		exit.DiedOfCtrlC = child.status.Signal() == syscall.SIGINT && child.awaitInterrupt()
	}
	exit.Interrupted = child.interrupted
	return exit
}

// child is a command that has started. One goroutine both signals and reaps it,
// so no signal can reach a stranger that has been given its number.
type child struct {
	pid         int
	signals     <-chan os.Signal
	status      syscall.WaitStatus
	reaped      bool
	interrupted bool
}

// wait handles signals until the child ends, or gives false at the deadline.
func (c *child) wait(deadline <-chan time.Time) bool {
	for !c.reaped {
		select {
		case sig := <-c.signals:
			c.handle(sig.(syscall.Signal))
		case <-deadline:
			c.reap() // it may have ended while cb was stopped
			return c.reaped
		}
	}
	return true
}

// reap collects every child that has ended, adopted orphans included.
func (c *child) reap() {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if pid == c.pid && !c.reaped {
			c.status, c.reaped = status, true
		}
	}
}
