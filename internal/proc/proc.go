// Package proc runs one child so that it cannot tell cb from a shell. It returns
// facts and judges nothing.
//
// The child stays in cb's process group, which is what keeps prompts, Ctrl-Z and
// pagers working. Run reaps every child of cb, so one runs at a time.
package proc

import (
	"errors"
	"os"
	"runtime"
	"sync"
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
	Held                  *Output // takes the place of Stdout and Stderr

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

// Run starts the command and waits for it, passing signals on.
func (c Command) Run(signals *Signals) Exit {
	var family *tree
	if c.Timeout > 0 {
		family = newTree()
	}
	if c.Held != nil {
		c.Stdout, c.Stderr = c.Held.stdout.inlet, c.Held.stderr.inlet
		defer c.Held.finish()
	}
	<-signals.subscribed

	// The kernel sends the parent-death signal when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	began := time.Now()
	pid, err := signals.adopt(c.start)
	if c.Held != nil {
		c.Held.begin()
	}
	if err != nil {
		return Exit{Code: codeOf(err), Err: err}
	}
	reaped, timedOut := make(chan struct{}), func() bool { return false }
	if family != nil {
		timedOut = c.endAtTimeout(family, pid, reaped)
	}
	status := waitFor(pid)
	signals.disown()
	close(reaped)

	exit := Exit{Code: status.ExitStatus(), TimedOut: timedOut(), Duration: time.Since(began)}
	switch {
	case exit.TimedOut:
		exit.Code = CodeTimedOut
	case status.Signaled():
		exit.Code = codeSignal + int(status.Signal())
		exit.DiedOfCtrlC = status.Signal() == syscall.SIGINT && signals.awaitInterrupt()
	}
	exit.Interrupted = exit.DiedOfCtrlC || signals.Interrupted()
	return exit
}

// endAtTimeout sets the timer. Once the command is reaped, timedOut says whether
// it fired, and if so waits for the rest of the tree to go.
func (c Command) endAtTimeout(family *tree, pid int, reaped <-chan struct{}) (timedOut func() bool) {
	var ending sync.WaitGroup
	ending.Add(1)
	timer := time.AfterFunc(c.Timeout, func() {
		defer ending.Done()
		family.end(pid, reaped, c.KillAfter)
	})
	return func() bool {
		if timer.Stop() {
			return false
		}
		ending.Wait()
		return true
	}
}

// waitFor reaps children until that one ends. The others are adopted orphans, or
// were left to cb by a shell that replaced itself with it.
func waitFor(pid int) (status syscall.WaitStatus) {
	for {
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		if ended == pid || err != nil && !errors.Is(err, syscall.EINTR) {
			return status
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
