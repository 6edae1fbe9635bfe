package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cb/internal/config"
	"cb/internal/human"
)

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "help [COMMAND]",
		Short:  "Explain a command",
		Hidden: true,
		ValidArgsFunction: func(_ *cobra.Command, args []string, begun string) (names []string, _ cobra.ShellCompDirective) {
			for _, group := range commandGroups {
				for name := range strings.FieldsSeq(group.names) {
					if len(args) == 0 && strings.HasPrefix(name, begun) {
						names = append(names, name)
					}
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(c *cobra.Command, args []string) error {
			topic, rest, err := c.Root().Find(args)
			if err != nil || len(rest) > 0 {
				return unknownCommand(c.Root(), strings.Join(args, " "))
			}
			return topic.Help()
		},
	}
}

// commandGroups has the commands in the order in which they are needed.
var commandGroups = []struct{ heading, names string }{
	{"Set up", "setup crontab config completion"},
	{"Look", "status ps history report logs alerts"},
	{"Act", "try hold mute resume reset forget"},
	{"For crontabs and scripts", "run allow record watchdog"},
}

// usage is cobra's, but fitted to 80 columns and with commands and flags in groups.
func usage(c *cobra.Command) error {
	var b strings.Builder
	if c.HasParent() {
		fmt.Fprintf(&b, "Usage:\n  cb %s\n", c.Use)
	} else {
		b.WriteString("Usage:\n  cb COMMAND [flags]\n\n")
		writeCommands(&b, c)
	}
	if c.HasExample() {
		fmt.Fprintf(&b, "\nExamples:\n%s\n", c.Example)
	}
	if all := c.Flag(helpAll); all != nil && !all.Changed {
		writeCommonFlags(&b, c)
	} else {
		writeFlags(&b, c)
	}
	_, err := fmt.Fprint(c.OutOrStderr(), b.String())
	return err
}

func writeCommands(b *strings.Builder, root *cobra.Command) {
	for _, group := range commandGroups {
		fmt.Fprintf(b, "%s:\n", group.heading)
		for name := range strings.FieldsSeq(group.names) {
			sub, _, _ := root.Find([]string{name})
			fmt.Fprintf(b, "  %-12s%s\n", name, sub.Short)
		}
	}
}

// helpAll is the flag of a command that has too many for one screen.
const helpAll = "help-all"

func writeCommonFlags(b *strings.Builder, c *cobra.Command) {
	const common = "name quiet observe no-overlap timeout retry threshold cooldown ok-exit fail-on alert ping"
	b.WriteString("\nThe flags that most lines need:\n")
	for name := range strings.FieldsSeq(common) {
		writeFlag(b, c.Flag(name))
	}
	fmt.Fprintf(b, "\n%s --%s lists them all.\n", c.CommandPath(), helpAll)
}

// writeFlags puts a command's own flags first, and then the settings under their headings.
func writeFlags(b *strings.Builder, c *cobra.Command) {
	const own = "Flags"
	headings, groups := []string{own}, map[string][]*pflag.Flag{}
	c.Flags().SortFlags = false // each command declares its most useful flag first
	c.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !config.IsSetting(f) && f.Name != "help" {
			groups[own] = append(groups[own], f)
		}
	})
	for _, s := range config.Table() {
		if f := c.Flag(s.Name); f != nil && config.IsSetting(f) {
			if !c.HasParent() { // so that it fits a screen
				groups[own] = append(groups[own], f)
				continue
			}
			if groups[s.Heading] == nil {
				headings = append(headings, s.Heading)
			}
			groups[s.Heading] = append(groups[s.Heading], f)
		}
	}
	for _, heading := range headings {
		if len(groups[heading]) > 0 {
			fmt.Fprintf(b, "\n%s:\n", heading)
		}
		for _, f := range groups[heading] {
			writeFlag(b, f)
		}
	}
}

func writeFlag(b *strings.Builder, f *pflag.Flag) {
	const width, indent = 80, 24
	value, help := pflag.UnquoteUsage(f)
	if config.IsSetting(f) && value != "" && f.DefValue != "" && f.DefValue != "off" {
		help += " (default " + f.DefValue + ")"
	}
	line := "  --" + f.Name + " " + value
	if f.Shorthand != "" {
		line = "  -" + f.Shorthand + "," + line[1:]
	}
	for _, part := range human.Wrap(help, width-indent) {
		fmt.Fprintf(b, "%-*s %s\n", indent-1, line, part)
		line = ""
	}
}
