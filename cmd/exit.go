package cmd

import (
	"errors"
	"strconv"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/job/proc"
)

// cb's own exit codes.
const (
	exitProblem = 1 // the answer is no, or a name is unknown
	exitError   = breaker.CodeError
)

// exitStatus is an ending about which all has been said.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// ending turns what a call returns into what a subcommand does.
func ending(code int, err error) error {
	if err != nil {
		return err
	}
	return exitStatus(code)
}

// problem is an error that is an answer, and no fault of cb's.
type problem struct{ error }

func (p problem) Unwrap() error { return p.error }

// exitCode reports an error, and gives the exit code that it stands for. If that is a
// signal, cb dies of it.
func (a *app) exitCode(err error) int {
	status, isStatus := errors.AsType[exitStatus](err)
	stop, isStop := errors.AsType[proc.Stop](err)
	answer, isProblem := errors.AsType[problem](err)
	switch {
	case isProblem:
		a.log.Error(answer.error)
		status = exitProblem
	case err != nil && !isStatus && !isStop:
		a.log.Error(err)
		status = exitError
		if errors.Is(err, client.ErrUnknown) || errors.Is(err, client.ErrNotDrained) {
			status = exitProblem
		}
	}
	a.signals.Release()
	a.streams.Close(a.signals)
	if isStop {
		stop.Obey()
	}
	return int(status)
}
