// Package early subscribes to cb's signals while the other packages are still initialised.
//
// The runtime hands each subscription to a thread of its own and waits for that, which in all
// takes a tenth of a short run. This package imports next to nothing, so Go initialises it
// among the first, and the subscriptions go on beside the rest of the start. Only main
// imports it, so no test and no other program has its signals taken.
package early

import (
	"os"
	"os/signal"
	"syscall"
)

// Caught gets every signal that cb passes on or obeys, once Subscribed is closed. It gets
// those that ask cb to stop a little sooner, once StopsCaught is closed.
var (
	Caught      = make(chan os.Signal, 32)
	StopsCaught = make(chan struct{})
	Subscribed  = make(chan struct{})
)

func init() {
	go func() {
		signal.Notify(Caught, syscall.SIGTERM)
		for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
			if !signal.Ignored(sig) { // subscribing would undo nohup, for the command too
				signal.Notify(Caught, sig)
			}
		}
		close(StopsCaught)
		signal.Notify(Caught, append(systemSignals, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGABRT, syscall.SIGWINCH)...)
		close(Subscribed)
	}()
}
