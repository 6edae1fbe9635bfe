package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Script prepares a user's shell command. Facts reach it only as variables, each
// NAME=VALUE, so no byte of them is ever read as code.
func Script(script string, variables []string) Command {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.ContainsFunc(variables, func(own string) bool { return strings.HasPrefix(own, name+"=") })
	})
	return Command{Args: []string{Shell, "-c", script}, Env: append(inherited, variables...)}
}

// RunAside runs a command that is not the job: with no stdin, and with a time limit, after
// which it has the grace to heed TERM. It says in the error how the command failed.
func (c Command) RunAside(signals *Signals, output *Output, limit, grace time.Duration) (exit Exit, err error) {
	if c.Stdin, err = os.Open(os.DevNull); err != nil {
		return exit, err
	}
	defer c.Stdin.Close()
	c.Output, c.Tree, c.Timeout, c.KillAfter = output, NewTree(), limit, grace
	exit = c.Run(signals)
	output.Finish(false, signals)
	switch {
	case exit.Err != nil:
		return exit, exit.Err
	case exit.TimedOut:
		return exit, errors.New("it was ended after " + limit.Round(time.Second).String())
	case exit.Code != 0:
		return exit, fmt.Errorf("exit code %d", exit.Code)
	}
	return exit, nil
}
