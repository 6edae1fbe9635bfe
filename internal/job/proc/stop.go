package proc

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"cb/internal/breaker"

	"golang.org/x/sys/unix"
)

// Stop is a signal that asked cb to stop, as an error.
type Stop syscall.Signal

// CtrlC is the Stop of SIGINT.
const CtrlC = Stop(syscall.SIGINT)

func (s Stop) Error() string { return "stopped by " + unix.SignalName(syscall.Signal(s)) }

// isPolite reports whether the signal can only mean "stop". A command may take QUIT or ALRM
// as a request for something else, such as a dump of its threads.
func (s Stop) isPolite() bool {
	return s == Stop(syscall.SIGHUP) || s == CtrlC || s == Stop(syscall.SIGTERM)
}

// Obey ends cb by the signal, which is what tells a shell to stop its loop. It exits as a shell
// would report that in two cases: as PID 1, which the kernel shields from such signals, and for
// QUIT, ALRM and ABRT, on which Go would print its stacks or do nothing.
func (s Stop) Obey() {
	if s.isPolite() && os.Getpid() != 1 {
		signal.Reset(syscall.Signal(s))
		_ = syscall.Kill(os.Getpid(), syscall.Signal(s))
		time.Sleep(time.Second) // another thread may be the one to take it
	}
	os.Exit(breaker.CodeSignal + int(s))
}
