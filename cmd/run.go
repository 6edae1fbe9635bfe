package cmd

import (
	"os"
	"sync"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/steps"
	"cb/internal/human"
	"cb/internal/job/secret"
)

func (a *app) runCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "run [flags] [--] COMMAND [ARG...]",
		Short: "Run a command unless its circuit is open",
		Long: `Run COMMAND and exit as it did. While its circuit is open, skip it and exit 75.
Flags after COMMAND are the command's own.

Times are written 90s, 5min, 1h30m or 2d. cb exits 124 after --timeout, 125 on
an error of its own, and 126 or 127 if COMMAND cannot be executed or found.`,
		Example: `  # Stop polling for a while after three failures in a row.
  cb run --name feed -- curl -fsS https://example.com/feed

  # A nightly job: never skipped, one at a time, and silent unless it fails.
  cb run -n backup -q --observe --no-overlap --timeout 6h -- ./backup.sh`,
		RunE: func(c *cobra.Command, args []string) error {
			if c.Flag(helpAll).Changed {
				return c.Help()
			}
			if len(args) == 0 {
				return usageError(c, "no command to run")
			}
			return a.run(args)
		},
	}
	c.Flags().SetInterspersed(false)
	c.Flags().Bool(helpAll, false, "list every flag")
	a.flags.Declare(c.Flags(), config.Run)
	return c
}

const longestCommand = 200 // bytes of a command that its circuit keeps

// secretsOf gives those of a command that cb starts.
func secretsOf(args []string) *secret.Set {
	set := secret.InEnvironment(os.Environ())
	set.ReadFiles(steps.ReadSourced)
	set.AddArgs(args)
	return set
}

func (a *app) run(args []string) error {
	name, named := a.flags[config.Name]
	secrets := sync.OnceValue(func() *secret.Set { return secretsOf(args) })
	var command, directory string
	if !named {
		command, directory = human.Head(human.ShellWords(secrets().Args(args)...), longestCommand), workingDirectory()
		name = breaker.DeriveName(directory, args)
	}
	run, err := a.call(a.flags, config.Run, config.Circuit{Name: name, Derived: !named})
	if err != nil {
		return err
	}
	run.Args, run.Command, run.Directory, run.Secrets = args, command, directory, secrets
	heedTry(run)
	return ending(run.Run())
}
