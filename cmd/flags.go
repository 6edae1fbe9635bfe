package cmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cb/internal/config"
	"cb/internal/hint"
)

// addSettings gives a command the flags that the table of settings has for it.
// Those of all commands are the root's.
func (a *app) addSettings(flags *pflag.FlagSet, commands config.Commands) {
	flags.SortFlags = false
	for _, s := range config.Table() {
		if s.Commands&commands == 0 || (s.Commands == config.All) != (commands == config.All) {
			continue
		}
		flag := flags.VarPF(typed{a.flags, s.Name, s.Kind}, s.Name, s.Short, s.Help)
		if s.Kind == config.Switch {
			flag.NoOptDefVal = "true"
		} else {
			flag.DefValue = s.Default
		}
	}
}

// typed keeps a flag's text for package config, which parses it as it does a key's.
type typed struct {
	flags config.Flags
	name  string
	kind  config.Kind
}

func (t typed) String() string { return t.flags[t.name] }

// Type is the word for the value in the help, where pflag leaves out "bool".
func (t typed) Type() string {
	if t.kind == config.Switch {
		return "bool"
	}
	return string(t.kind)
}

func (t typed) Set(text string) error {
	if earlier := t.flags[t.name]; t.kind == config.Codes && earlier != "" {
		text = earlier + "," + text
	}
	t.flags[t.name] = text
	return nil
}

// timeFlag reads one of a subcommand's own flags. It gives 0 if that was not typed.
func timeFlag(c *cobra.Command, name string, parse func(*time.Duration, string) error) (d time.Duration, _ error) {
	if flag := c.Flag(name); flag.Changed {
		if err := parse(&d, flag.Value.String()); err != nil {
			return 0, fmt.Errorf("--%s %s %w", name, hint.Quote(flag.Value.String()), err)
		}
	}
	return d, nil
}

func flagError(c *cobra.Command, err error) error {
	err = usageError(c, "%w", err)
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var known []string
	c.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	return hint.Near(err, "--"+unknown.GetSpecifiedName(), known)
}

func usageError(c *cobra.Command, format string, args ...any) error {
	return hint.With(fmt.Errorf(format, args...), "see %s --help", c.CommandPath())
}
