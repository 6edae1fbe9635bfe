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

// circuitWords reads arguments of the form NAME... [-- COMMAND [ARG...]], where a name may be a pattern.
func circuitWords(c *cobra.Command, args []string) ([]string, error) {
	dash := c.ArgsLenAtDash()
	if dash == len(args) {
		return nil, usageError(c, "no command after --")
	}
	if dash >= 0 {
		args = append(args[:dash:dash], breaker.DeriveName(workingDirectory(), args[dash:]))
	}
	for _, word := range args {
		if err := checkName(word, breaker.CheckPattern); err != nil {
			return nil, err
		}
	}
	return args, nil
}

// someCircuitWords is circuitWords for a command that needs at least one.
func someCircuitWords(c *cobra.Command, args []string) ([]string, error) {
	if len(args) == 0 && c.ArgsLenAtDash() < 0 {
		return nil, usageError(c, "%s needs the name of a circuit", c.Name())
	}
	return circuitWords(c, args)
}

// circuitName reads one name, which is no pattern.
func circuitName(c *cobra.Command, args []string) (string, error) {
	names, err := circuitWords(c, args)
	if err != nil {
		return "", err
	}
	if len(names) != 1 {
		return "", usageError(c, "%s takes one name, and got %d", c.Name(), len(names))
	}
	return names[0], checkName(names[0], breaker.CheckName)
}

func isOneName(words []string) bool { return len(words) == 1 && !breaker.IsPattern(words[0]) }

func checkName(name string, check func(string) error) error {
	if err := check(name); err != nil {
		return fmt.Errorf("the name %s %w", hint.Quote(name), err)
	}
	return nil
}
