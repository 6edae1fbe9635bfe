package cmd

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/circuits"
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
				return a.config(config.Circuit{Derived: true}) // to which no pattern applies
			}
			name, err := circuitName(c, args)
			if err != nil {
				return err
			}
			return a.config(config.Circuit{Name: name, Derived: c.ArgsLenAtDash() >= 0})
		},
	}
}

func (a *app) config(circuit config.Circuit) error {
	settings, tables, err := config.Check(a.flags, circuit)
	if err != nil {
		return err
	}
	cs, err := circuits.Open(settings, true, a.log.Warn)
	if err != nil {
		return err
	}
	rows := [][]string{{"SETTING", "VALUE", "FROM"}}
	for _, s := range settings.Explain(cs.String()) {
		rows = append(rows, []string{s.Name, cmp.Or(s.Value, "-"), s.Origin})
	}
	for _, table := range tables {
		if circuit.Name == "" && breaker.IsPattern(table) {
			rows = append(rows, []string{"pattern", table, "see cb config NAME"})
		} else if circuit.Name == "" {
			rows = append(rows, []string{"circuit", table, "see " + report.ShellWords("cb", "config", table)})
		}
	}
	if circuit.Name != "" && !circuit.HasTable(tables) {
		a.log.Error(hint.Near(fmt.Errorf("the config file has no table for %s", hint.Quote(circuit.Name)), circuit.Name, tables))
	}
	const widest = 24
	return report.Columns(os.Stdout, widest, rows)
}
