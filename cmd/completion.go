package cmd

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/host"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a completion script for a shell",
		Long: `Print a script that completes commands, flags and the names of circuits. The
packages install these scripts already. bash needs its bash-completion package.`,
		Example: `  source <(cb completion bash)
  cb completion zsh >"${fpath[1]}/_cb"
  cb completion fish >~/.config/fish/completions/cb.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(c *cobra.Command, args []string) error {
			switch shell := strings.Join(args, " "); shell {
			case "bash":
				return c.Root().GenBashCompletionV2(os.Stdout, true)
			case "zsh":
				return c.Root().GenZshCompletion(os.Stdout)
			case "fish":
				return c.Root().GenFishCompletion(os.Stdout, true)
			default:
				return usageError(c, "the shell %s is not bash, zsh or fish", hint.Quote(shell))
			}
		},
	}
}

// completeSettings says what can follow each flag. Without it a shell offers files.
func (a *app) completeSettings(root *cobra.Command) {
	for _, s := range config.Table() {
		complete := cobra.FixedCompletions(s.Choices, cobra.ShellCompDirectiveNoFileComp)
		switch {
		case s.Name == config.Name, s.Name == config.Lock, s.Kind == config.Names:
			complete = a.completeValue
		case s.Name == config.Store, s.Name == config.FileFlag, s.Kind == config.Shell, s.Kind == config.Switch:
			continue
		}
		for _, c := range root.Commands() {
			if c.Flag(s.Name) != nil {
				_ = c.RegisterFlagCompletionFunc(s.Name, complete) // fails for the root's, after the first time
			}
		}
	}
	for _, c := range root.Commands() {
		c.Flags().VisitAll(func(f *pflag.Flag) {
			if !config.IsSetting(f) && f.NoOptDefVal == "" {
				_ = c.RegisterFlagCompletionFunc(f.Name, cobra.NoFileCompletions) // fails if the command has given its own
			}
		})
	}
}

// completeValue is completeNames for a flag's value, which may be among the arguments too.
func (a *app) completeValue(c *cobra.Command, _ []string, begun string) ([]string, cobra.ShellCompDirective) {
	return a.completeNames(c, nil, begun)
}

// completeName is completeNames for a command that takes only one.
func (a *app) completeName(c *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeNames(c, args, begun)
}

// completeNames offers the circuits that are not on the line yet. Someone is
// waiting at a prompt, so a store that is away gets a moment and no complaint.
func (a *app) completeNames(_ *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	a.flags[config.StoreTimeout], a.log.W = "500ms", io.Discard
	var names []string
	switch all, _ := a.read(nil); all := all.(type) {
	case *client.Selection:
		names = all.Names
	case *host.View:
		_ = all.Each(func(c *breaker.Snapshot) error { // what could be read is still of use
			if breaker.CheckName(c.Name) == nil && !slices.Contains(names, c.Name) {
				names = append(names, c.Name)
			}
			return nil
		})
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, begun) || slices.Contains(args, name)
	}), cobra.ShellCompDirectiveNoFileComp
}
