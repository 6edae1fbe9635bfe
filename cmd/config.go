package cmd

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/report"
)

func (a *app) configCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "config [NAME | -- COMMAND [ARG...]]",
		Short: "Check the config file and show the settings in force",
		Long: `Check every table of the config file. Then show the settings of a circuit, or of
any that has no table, and where each comes from. The store is not opened.`,
		Example: `  cb config
  cb config backup
  cb config --config new.toml`,
		ValidArgsFunction: a.completeName,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.config("")
			}
			name, err := circuitName(c, args)
			if err != nil {
				return err
			}
			return a.config(name)
		},
	}
}

func (a *app) config(name string) error {
	settings, tables, err := config.Check(a.flags, name)
	if err != nil {
		return err
	}
	inForce, err := settings.Explain()
	if err != nil {
		return err
	}
	rows := [][]string{{"SETTING", "VALUE", "FROM"}}
	for _, s := range inForce {
		rows = append(rows, []string{s.Name, cmp.Or(s.Value, "-"), s.Origin})
	}
	if name == "" {
		for _, table := range tables {
			rows = append(rows, []string{"circuit", table, "see " + report.ShellWords("cb", "config", table)})
		}
	} else if !slices.Contains(tables, name) {
		a.log.Error(hint.Near(fmt.Errorf("the config file has no table for %s", hint.Quote(name)), name, tables))
	}
	const widest = 24
	return report.Columns(os.Stdout, widest, rows)
}
