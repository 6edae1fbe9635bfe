package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/report"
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

  # A nightly job: one at a time, two hours at most, silent unless it fails.
  cb run -n backup -q --no-overlap --timeout 2h --cooldown 1run -- ./backup.sh`,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(c, "no command to run")
			}
			return a.run(args)
		},
	}
	c.Flags().SetInterspersed(false)
	a.addSettings(c.Flags(), config.Run)
	return c
}

func (a *app) run(args []string) error {
	name, named := a.flags[config.Name]
	var command, directory string
	if !named {
		command, directory = storedCommand(args), workingDirectory()
		name = breaker.DeriveName(directory, args)
	}
	settings, err := config.Load(a.flags, name)
	if err == nil && !named {
		err = settings.NeedsName()
	}
	if err != nil {
		return err
	}
	g, err := a.guard(name, settings)
	if err != nil {
		return err
	}
	g.Command, g.Directory = command, directory

	j := job{app: a, settings: settings, args: args}
	ev, err := g.Run(j.run)
	switch {
	case err != nil:
		return err
	case ev.Outcome == breaker.Skipped:
		return a.skip(ev, settings)
	}
	// A Ctrl-C that came too late for the command should still stop the caller's loop.
	lateCtrlC := !j.exit.Interrupted && a.signals.Interrupted()
	a.hook(ev, settings)
	j.report(ev)
	if lateCtrlC {
		return errCtrlC
	}
	return statusOf(j.exit)
}

// storedCommand is as much of a command line as a circuit keeps.
func storedCommand(args []string) string {
	const limit = 200
	line := report.ShellWords(args...)
	return strings.ToValidUTF8(line[:min(len(line), limit)], "")
}
