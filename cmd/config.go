package cmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/internal/view/report"
)

func (a *app) configCommand() *cobra.Command {
	var all bool
	c := &cobra.Command{
		Use:   "config [flags] [NAME | -- COMMAND [ARG...]]",
		Short: "Check the config file and show the settings in force",
		Long: `Check every table of the config file, and warn of those that match no circuit.
Then show what is set for a circuit, or for any that has no table, and where.`,
		Example: `  cb config
  cb config --all backup
  cb config --config new.toml`,
		ValidArgsFunction: a.completeName,
		RunE: func(c *cobra.Command, args []string) error {
			if a.user == "" && len(args) == 1 && c.ArgsLenAtDash() < 0 && !breaker.IsPattern(args[0]) && !a.flags.Has(config.FileFlag) {
				a.user = a.otherOwner(args[0])
			}
			if a.user != "" {
				return a.configOfUser(c, args, all)
			}
			if len(args) == 0 {
				return a.config(config.Circuit{Derived: true}, all) // to which no pattern applies
			}
			name, err := circuitName(c, args)
			if err != nil {
				return err
			}
			return a.config(config.Circuit{Name: name, Derived: c.ArgsLenAtDash() >= 0}, all)
		},
	}
	c.Flags().BoolVar(&all, "all", false, "show the defaults too")
	return c
}

// otherOwner gives "" unless root asks about a circuit of a whole host that is surely another user's.
func (a *app) otherOwner(name string) string {
	if view, _ := a.hostView([]string{name}); view != nil { // a mistake in root's file is told later
		if owner, _ := view.Owner(); owner != nil && owner.ID != 0 {
			return owner.Name
		}
	}
	return ""
}

func (a *app) configOfUser(c *cobra.Command, args []string, all bool) error {
	names, err := circuitWords(c, args)
	if err != nil {
		return err
	}
	view, err := a.hostView(nil)
	if err != nil {
		return err
	}
	return ending(view.Print(os.Stdout, append([]string{"config", "--all=" + strconv.FormatBool(all)}, names...)))
}

func (a *app) config(circuit config.Circuit, all bool) error {
	file, err := a.source(a.flags).Open()
	if err != nil {
		return err
	}
	settings, err := file.Check(circuit)
	if err != nil {
		return err
	}
	cl, err := a.connect(settings, true)
	if err != nil {
		return err
	}
	cl.Timeout = 500 * time.Millisecond // the answer is of use without the store
	if circuit.Name != "" && !circuit.Derived {
		stored := breaker.Circuit{Name: circuit.Name}
		if l, err := cl.Read(context.Background(), circuit.Name); err == nil {
			stored = l.Circuits[0]
		}
		circuit = config.CircuitOf(&stored)
		if settings, err = file.Check(circuit); err != nil {
			return err
		}
	}

	tables := file.Tables()
	rows := [][]string{{"SETTING", "VALUE", "FROM"}}
	for _, s := range settings.Explain(cl.String()) {
		if s.IsSet || all {
			rows = append(rows, []string{s.Name, cmp.Or(s.Value, "-"), s.Origin})
		}
	}
	for _, table := range tables {
		if circuit.Name == "" && breaker.IsPattern(table) {
			rows = append(rows, []string{"pattern", table, "see cb config NAME"})
		} else if circuit.Name == "" {
			rows = append(rows, []string{"circuit", table, "see " + human.ShellWords("cb", "config", table)})
		}
	}
	if circuit.Name != "" && !circuit.HasTable(tables) {
		a.log.Error(hint.Near(fmt.Errorf("the config file has no table for %s", hint.Quote(circuit.Name)), circuit.Name, tables))
	}
	a.warnOfUnusedTables(cl, tables)
	const widest = 24
	return report.Columns(os.Stdout, widest, rows)
}

// warnOfUnusedTables catches a misspelt name. It says nothing if the store does not answer soon.
func (a *app) warnOfUnusedTables(cl *client.Client, tables []string) {
	if len(tables) == 0 {
		return
	}
	ctx, cancel := cl.Within(context.Background())
	defer cancel()
	names, err := cl.Names()
	for _, table := range tables {
		_, found := slices.BinarySearch(names, table)
		if err == nil && !found && !patternApplies(ctx, cl, table, names) {
			a.log.Error(hint.Near(fmt.Errorf("warning: the table %s matches no circuit yet", hint.Quote(table)), table, names))
		}
	}
}

// patternApplies reports whether a table is a pattern that matches a name which cb run did not
// derive. It reports true if it cannot tell.
func patternApplies(ctx context.Context, cl *client.Client, table string, names []string) bool {
	return breaker.IsPattern(table) && slices.ContainsFunc(names, func(name string) bool {
		if !breaker.Match(table, name) {
			return false
		}
		l, err := cl.Read(ctx, name)
		return err != nil || ctx.Err() != nil || !l.Circuits[0].IsDerived()
	})
}
