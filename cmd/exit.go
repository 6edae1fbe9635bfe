package cmd

import (
	"errors"
	"strconv"

	"cb/internal/guard"
	"cb/internal/proc"
)

// cb's own exit codes. Those of a command that did not end by itself are proc's.
const (
	exitProblem = 1   // status --check found one, or a name is unknown
	exitError   = 125 // usage, config or store
)

// exitStatus is an ending about which all has been said.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

var errCtrlC = errors.New("interrupted")

// statusOf ends cb as a command ended.
func statusOf(exit proc.Exit) error {
	if exit.DiedOfCtrlC {
		return errCtrlC
	}
	return exitStatus(exit.Code)
}

// exitCode reports an error, and gives the exit code that it stands for.
func (a *app) exitCode(err error) int {
	status, isStatus := errors.AsType[exitStatus](err)
	switch {
	case err == nil, isStatus:
		return int(status)
	case errors.Is(err, errCtrlC):
		return proc.DieOfCtrlC()
	}
	a.log.Error(err)
	if errors.Is(err, guard.ErrUnknown) {
		return exitProblem
	}
	return exitError
}
