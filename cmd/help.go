package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "help [COMMAND]",
		Short:  "Explain a command",
		Hidden: true,
		RunE: func(c *cobra.Command, args []string) error {
			topic, rest, err := c.Root().Find(args)
			if err != nil || len(rest) > 0 {
				return unknownCommand(c.Root(), strings.Join(args, " "))
			}
			return topic.Help()
		},
	}
}

// usage is cobra's, but fitted to 80 columns and with the commands in the order
// in which they are needed.
func usage(c *cobra.Command) error {
	const width = 80
	var b strings.Builder
	if c.HasParent() {
		fmt.Fprintf(&b, "Usage:\n  cb %s\n", c.Use)
	} else {
		b.WriteString("Usage:\n  cb COMMAND [flags]\n\nCommands:\n")
		for name := range strings.FieldsSeq("run status history reset hold forget allow record config completion") {
			sub, _, _ := c.Find([]string{name})
			fmt.Fprintf(&b, "  %-12s%s\n", name, sub.Short)
		}
	}
	if c.HasExample() {
		fmt.Fprintf(&b, "\nExamples:\n%s\n", c.Example)
	}
	if c.HasAvailableLocalFlags() {
		fmt.Fprintf(&b, "\nFlags:\n%s", c.LocalFlags().FlagUsagesWrapped(width))
	}
	if c.HasParent() {
		fmt.Fprintf(&b, "\nFlags of every command:\n%s", c.InheritedFlags().FlagUsagesWrapped(width))
	}
	_, err := fmt.Fprint(c.OutOrStderr(), b.String())
	return err
}
