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
	"runtime"
	"sync"
	"syscall"
	"time"

	"cb/internal/breaker"
)

// Command is what to run. The child inherits all that is not set here.
type Command struct {
	Args   []string
	Env    []string
	Stdin  *os.File
	Output *Output // takes the place of stdout and stderr; call its Finish after Run

	// Tree makes the command's descendants part of the job. They are ended with it at the
	// timeout, when it dies of a signal, and when it ends after cb has passed TERM on.
	Tree          *Tree
	OnlyAfterTerm bool           // the command's death by another signal does not end the tree
	Timeout       time.Duration  // 0 is off; it needs a Tree
	EndSignal     syscall.Signal // what the tree gets first; 0 is TERM
	KillAfter     time.Duration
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
	Terminated  bool // cb got SIGTERM before it saw the command end
	Usage       Usage
}

// Usage is what the processes took that cb has reaped, with all that those had reaped.
type Usage struct {
	CPU    time.Duration // user and system
	MaxRSS int           // in bytes, of the largest
}

func (u *Usage) add(r *syscall.Rusage) {
	u.CPU += time.Duration(r.Utime.Nano() + r.Stime.Nano())
	size := int(r.Maxrss)
	if runtime.GOOS != "darwin" { // the others count in KiB
		size <<= 10
	}
	u.MaxRSS = max(u.MaxRSS, size)
}

// Run starts the command and waits for it, passing signals on.
func (c Command) Run(signals *Signals) Exit {
	stdout, stderr, forked := c.Output.connect()
	began := time.Now()
	pid, err := signals.adopt(func() (int, error) { return c.start(stdout, stderr) })
	forked()
	if err != nil {
		return Exit{Code: codeOf(err), Err: err}
	}

	var exit Exit
	reaped := make(chan struct{})
	endTree := func() {
		exit.Survivors = c.Tree.end(pid, reaped, &exit.Usage, cmp.Or(c.EndSignal, syscall.SIGTERM), c.KillAfter)
	}
	timedOut := after(c.Timeout, endTree)
	status := waitFor(pid, &exit.Usage)
	passedTerm := signals.disown()
	close(reaped)
	if time.Since(began) > timeToSetATrap {
		deliverPendingSignals()
	}
	exit.Interrupted, exit.Terminated = signals.received()

	exit.TimedOut = timedOut()
	switch {
	case exit.TimedOut:
		exit.Code = breaker.CodeTimedOut
	case status.Signaled():
		exit.Signal, exit.Code = status.Signal(), breaker.CodeSignal+int(status.Signal())
	default:
		exit.Code = status.ExitStatus()
	}
	exit.Duration = time.Since(began)
	if c.Tree != nil && !exit.TimedOut && (passedTerm || status.Signaled() && !c.OnlyAfterTerm) {
		endTree()
	}
	exit.DiedOfCtrlC = exit.Signal == syscall.SIGINT && (exit.Interrupted || signals.awaitInterrupt())
	exit.Interrupted = exit.Interrupted || exit.DiedOfCtrlC
	return exit
}

// A signal to the whole group can end the command before any thread of cb has taken cb's own
// copy. Ruling that out means stopping every thread, which would slow a very short run by a
// tenth. Such a run has hardly had the time to catch TERM, and so dies of it if it comes.
const timeToSetATrap = 5 * time.Millisecond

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
func waitFor(pid int, usage *Usage) (status syscall.WaitStatus) {
	for {
		var used syscall.Rusage
		ended, err := syscall.Wait4(-1, &status, 0, &used)
		usage.add(&used)
		if ended == pid || err != nil && !errors.Is(err, syscall.EINTR) {
			return status
		}
	}
}

// reapEnded reaps the children that have ended, and reports whether any is left.
func reapEnded(usage *Usage) (someLeft bool) {
	for {
		var used syscall.Rusage
		if ended, err := syscall.Wait4(-1, nil, syscall.WNOHANG, &used); ended <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		usage.add(&used)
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
