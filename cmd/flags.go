package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cb/internal/config"
	"cb/internal/hint"
)

// addSettings gives a command the flags that the table of settings has for it.
// Those of all commands are the root's.
func (a *app) addSettings(flags *pflag.FlagSet, commands config.Commands) {
	flags.SortFlags = false
	settings := config.Table()
	for i := range settings {
		s := &settings[i]
		if s.Commands&commands == 0 || (s.Commands == config.All) != (commands == config.All) {
			continue
		}
		flag := flags.VarPF(typed{a.flags, s}, s.Name, s.Short, s.Help)
		if s.Kind == config.Switch {
			flag.NoOptDefVal = "true"
		} else {
			flag.DefValue = s.Default
		}
	}
}

// typed keeps a flag's text for package config, which parses it as it does a key's.
type typed struct {
	flags   config.Flags
	setting *config.Setting
}

func (t typed) String() string { return t.flags[t.setting.Name] }

func (t typed) Set(text string) error { return t.flags.Set(t.setting, text) }

// Type is the word for the value in the help, where pflag leaves out "bool".
func (t typed) Type() string {
	if t.setting.Kind == config.Switch {
		return "bool"
	}
	return strings.TrimSuffix(string(t.setting.Kind), "...")
}

// ownFlag reads one of a subcommand's own flags. It gives zero if that was not typed.
func ownFlag[T any](c *cobra.Command, name string, parse func(*T, string) error) (value T, _ error) {
	if flag := c.Flag(name); flag.Changed {
		if err := parse(&value, flag.Value.String()); err != nil {
			return value, fmt.Errorf("--%s %s %w", name, hint.Quote(flag.Value.String()), err)
		}
	}
	return value, nil
}

// borrowedFlags are the short flags of flock and timeout, with what cb has in their place.
var borrowedFlags = map[string]string{
	"c": "for a shell command, write cb run -- sh -c 'COMMAND'",
	"w": "to wait for the lock, write --no-overlap --wait TIME",
	"E": "for the exit code of a skip, write --skip-exit N",
	"s": "for the signal of a timeout, write --timeout-signal SIG",
	"k": "to follow a timeout with KILL, write --kill-after TIME",
}

func flagError(c *cobra.Command, err error) error {
	err = usageError(c, "%w", err)
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if fix := borrowedFlags[unknown.GetSpecifiedName()]; fix != "" && c.Name() == "run" {
		return hint.With(err, "%s", fix)
	}
	var known []string
	c.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	return hint.Near(err, "--"+unknown.GetSpecifiedName(), known)
}

func usageError(c *cobra.Command, format string, args ...any) error {
	return hint.With(fmt.Errorf(format, args...), "see %s --help", c.CommandPath())
}
