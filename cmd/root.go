// Package cmd is cb's command line, with one file for each subcommand.
//
// A subcommand reads its arguments, asks the other packages to do the work, and
// returns an error. Only exit.go turns errors into exit codes.
package cmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cb/internal/config"
	"cb/internal/console"
	"cb/internal/hint"
	"cb/internal/host"
	"cb/internal/job/proc"
)

// app is what the subcommands share.
type app struct {
	flags   config.Flags
	log     console.Log
	signals *proc.Signals
	streams proc.Streams
	user    string  // from --user
	pinned  *pinned // set only in an agent
}

// Main runs the command line and returns its exit code.
func Main() int {
	if isStep(os.Args) {
		return step()
	}
	a := &app{signals: proc.HandleSignals(), flags: config.Flags{}, streams: proc.NewStreams()}
	a.log.W = a.streams.Stderr
	return a.exitCode(a.execute(os.Args[1:]))
}

// execute builds the tree of commands only if it must. Cron and scripts start cb -c and cb run
// all day, and those need cobra only for their help and their mistakes.
func (a *app) execute(args []string) error {
	if len(args) > 1 && args[0] == "-c" {
		return a.shell()
	}
	if len(args) == 1 && args[0] == host.AgentFlag {
		return a.agent()
	}
	if len(args) > 0 && args[0] == "run" {
		if flags, command, err := config.ParseRun(args[1:]); err == nil {
			a.flags = flags
			return a.run(command)
		}
	}
	return a.root().Execute()
}

// Root returns the tree of commands, for the generator of man pages.
func Root() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	var showVersion bool
	root := &cobra.Command{
		Use:   "cb",
		Short: "A circuit breaker for commands",
		Long: `cb tells you when a job fails, hangs or does not run, and why. After cb setup,
cron runs each line as cb -c LINE. cb run is a circuit breaker for one command.`,
		Example: `  sudo cb setup --alert ntfy+https://ntfy.example.com/jobs
  cb run --name fetch -- curl -fsS https://example.com/feed`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				return unknownCommand(c, args[0])
			}
			return nil
		},
		RunE: func(c *cobra.Command, _ []string) error {
			if showVersion {
				_, err := fmt.Println("cb", version())
				return err
			}
			_ = c.Usage()
			return exitStatus(exitError)
		},
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.Flags().BoolVar(&showVersion, "version", false, "print the version")
	a.flags.Declare(root.PersistentFlags(), config.All)
	root.SetFlagErrorFunc(flagError)
	root.SetUsageFunc(usage)
	root.SetHelpCommand(helpCommand())
	root.AddCommand(a.runCommand(), a.allowCommand(), a.recordCommand(), a.setupCommand(), completionCommand())
	root.AddCommand(a.withUser(
		a.watchdogCommand(), a.crontabCommand(), a.configCommand(), a.tryCommand(),
		a.statusCommand(), a.psCommand(), a.historyCommand(), a.reportCommand(), a.logsCommand(), a.alertsCommand(),
		a.holdCommand(), a.muteCommand(), a.resumeCommand(), a.resetCommand(), a.forgetCommand(),
	)...)
	a.completeSettings(root)
	return root
}

func unknownCommand(root *cobra.Command, name string) error {
	var known []string
	for _, c := range root.Commands() {
		if !c.Hidden {
			known = append(known, c.Name())
		}
	}
	err := hint.With(fmt.Errorf("unknown command %s", hint.Quote(name)), "to guard a command, write cb run -- COMMAND; cb --help lists the rest")
	return hint.Near(err, name, known)
}
