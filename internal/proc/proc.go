// Package proc runs one job so that it cannot tell cb from a shell. It returns
// facts and judges nothing.
//
// The job stays in cb's process group, which is what keeps prompts, Ctrl-Z and
// pagers working. Run reaps every child of cb, so one command runs at a time.
package proc

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

// The exit codes that stand for something other than the command's own.
const (
	CodeTimedOut      = 124
	CodeNotExecutable = 126
	CodeNotFound      = 127
	CodeKilled        = codeSignal + int(syscall.SIGKILL)
	codeSignal        = 128 // plus the signal's number
)

// Command is what to run. The child inherits all that is not set here.
type Command struct {
	Args   []string
	Env    []string
	Stdin  *os.File
	Output *Output // takes the place of stdout and stderr; call its Finish after Run

	// Tree makes the command's descendants part of the job. They are ended with it at the
	// timeout, when it dies of a signal, and when it ends after cb has passed TERM on.
	Tree      *Tree
	Timeout   time.Duration  // 0 is off; it needs a Tree
	EndSignal syscall.Signal // what the tree gets first; 0 is TERM
	KillAfter time.Duration
}

// Exit is how a command ended.
type Exit struct {
	Code        int
	Signal      syscall.Signal // that it died of, or 0
	Duration    time.Duration
	Err         error // why it could not start
	TimedOut    bool
	Survivors   bool // cb tried to end the tree, and some of it was out of reach
	Interrupted bool // cb got SIGINT meanwhile
	DiedOfCtrlC bool // and the command died of it, so cb should too
}

// Run starts the command and waits for it, passing signals on.
func (c Command) Run(signals *Signals) Exit {
	<-signals.subscribed

	stdout, stderr, forked := c.Output.connect()
	began := time.Now()
	pid, err := signals.adopt(func() (int, error) { return c.start(stdout, stderr) })
	forked()
	if err != nil {
		return Exit{Code: codeOf(err), Err: err}
	}

	var exit Exit
	reaped := make(chan struct{})
	endTree := func() { exit.Survivors = c.Tree.end(pid, reaped, cmp.Or(c.EndSignal, syscall.SIGTERM), c.KillAfter) }
	timedOut := after(c.Timeout, endTree)
	status := waitFor(pid)
	passedTerm := signals.disown()
	close(reaped)

	exit.TimedOut = timedOut()
	switch {
	case exit.TimedOut:
		exit.Code = CodeTimedOut
	case status.Signaled():
		exit.Signal, exit.Code = status.Signal(), codeSignal+int(status.Signal())
	default:
		exit.Code = status.ExitStatus()
	}
	exit.Duration = time.Since(began)
	if c.Tree != nil && !exit.TimedOut && (status.Signaled() || passedTerm) {
		endTree()
	}
	exit.DiedOfCtrlC = exit.Signal == syscall.SIGINT && signals.awaitInterrupt()
	exit.Interrupted = exit.DiedOfCtrlC || signals.Interrupted()
	return exit
}

// after sets a timer, unless the limit is 0. The function that it returns stops the timer
// and says whether it had fired, in which case it first waits for act to finish.
func after(limit time.Duration, act func()) (fired func() bool) {
	if limit == 0 {
		return func() bool { return false }
	}
	var acting sync.WaitGroup
	acting.Add(1)
	timer := time.AfterFunc(limit, func() {
		defer acting.Done()
		act()
	})
	return func() bool {
		if timer.Stop() {
			return false
		}
		acting.Wait()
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

// reapEnded reaps the children that have ended, and reports whether any is left.
func reapEnded() (someLeft bool) {
	for {
		if ended, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); ended <= 0 {
			return !errors.Is(err, syscall.ECHILD)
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
