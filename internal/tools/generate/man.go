package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

const overview = `

# ENVIRONMENT
**CB_STORE**
: The state file or Redis URL, unless --store gives one.

**CB_CONFIG**
: The config file, unless --config gives one.

**CB_SHELL**
: The real shell, with any options, when cb is a crontab's SHELL. The default is /bin/sh.

**XDG_STATE_HOME**, **XDG_CONFIG_HOME**
: The folders that stand for ~/.local/state and ~/.config.

**TMPDIR**
: Where output beyond 1 MiB is held back.

**HTTPS_PROXY**, **HTTP_PROXY**, **NO_PROXY**
: The proxy for alerts and pings.

**SSL_CERT_FILE**
: The CAs that TLS trusts.

**NO_COLOR**
: Turns colour off.

# FILES
The whole manual is in /usr/share/doc/cb.`

// writeManPages spends the tree that it is given.
func writeManPages(root *cobra.Command, dir string) error {
	all := append([]*cobra.Command{root}, root.Commands()...)
	// cobra/doc leaves out what a flag takes, so the flags become part of the text.
	for _, c := range all {
		c.Long += "\n\n# OPTIONS\n" + options(c.LocalFlags()) + options(c.InheritedFlags())
	}
	for _, c := range all {
		c.InitDefaultHelpFlag()
		c.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	}
	root.Use, root.Long, root.DisableAutoGenTag = "cb COMMAND [flags]", root.Long+overview, true
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "cb", Manual: "User Commands"}, dir)
}

// options writes flags as a Markdown list of definitions.
func options(flags *pflag.FlagSet) string {
	var list strings.Builder
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Shorthand != "" {
			fmt.Fprintf(&list, "**-%s**, ", f.Shorthand)
		}
		value, help := pflag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "[]" && value != "" {
			help += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(&list, "**--%s** %s\n: %s\n\n", f.Name, value, strings.ReplaceAll(help, "~", `\~`))
	})
	return list.String()
}
