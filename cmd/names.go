package cmd

import (
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// workingDirectory ignores $PWD, so that a path through a link gives the same name
// as cron's. A folder that has been deleted is "".
func workingDirectory() string {
	dir, _ := syscall.Getwd()
	return dir
}

// circuitNames reads arguments of the form NAME... [-- COMMAND [ARG...]].
func circuitNames(c *cobra.Command, args []string) ([]string, error) {
	dash := c.ArgsLenAtDash()
	if dash == len(args) {
		return nil, usageError(c, "no command after --")
	}
	if dash >= 0 {
		args = append(args[:dash:dash], breaker.DeriveName(workingDirectory(), args[dash:]))
	}
	for _, name := range args {
		if err := checkName(name); err != nil {
			return nil, err
		}
	}
	return args, nil
}

func circuitName(c *cobra.Command, args []string) (string, error) {
	names, err := circuitNames(c, args)
	if err != nil {
		return "", err
	}
	if len(names) != 1 {
		return "", usageError(c, "%s takes one name, and got %d", c.Name(), len(names))
	}
	return names[0], nil
}

func checkName(name string) error {
	if err := breaker.CheckName(name); err != nil {
		return fmt.Errorf("the name %s %w", hint.Quote(name), err)
	}
	return nil
}
