package cmd

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cb/internal/config"
	"cb/internal/guard"
	"cb/internal/report"
	"cb/store"
)

type statusOptions struct {
	names                   []string
	json, prometheus, check bool
	maxAge                  time.Duration
}

func (a *app) statusCommand() *cobra.Command {
	var o statusOptions
	c := &cobra.Command{
		Use:   "status [flags] [NAME... | -- COMMAND [ARG...]]",
		Short: "Show circuits",
		Long: `Show all circuits or the named ones in a table, or one circuit in full. It needs
only read permission, and changes nothing. RECENT has the newest outcome last:

  ` + report.Legend,
		Example: `  cb status
  cb status backup
  cb status -- ./backup.sh --full
  cb status --max-age 26h backup >/dev/null`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.json && o.prometheus {
				return usageError(c, "--json and --prometheus cannot both be printed")
			}
			if o.maxAge, err = timeFlag(c, "max-age", config.ParseTime); err != nil {
				return err
			}
			if o.names, err = circuitNames(c, args); err != nil {
				return err
			}
			return a.status(o)
		},
	}
	c.Flags().BoolVar(&o.json, "json", false, "print a JSON array")
	c.Flags().BoolVar(&o.prometheus, "prometheus", false, "print metrics for node_exporter's textfile collector")
	c.Flags().BoolVar(&o.check, "check", false, "exit 1 if a circuit is open, half-open or held with no end, or if there is none")
	c.Flags().String("max-age", "", "like --check, and also if a circuit has had no success for `TIME`")
	return c
}

func (a *app) status(o statusOptions) error {
	circuits, err := a.circuits(reading)
	if err != nil {
		return err
	}
	// The store is closed again before anything is written, however slow the reader.
	l, listErr := circuits.List(o.names...)
	switch v := view(l.Now); {
	case len(l.Circuits) == 0 && listErr != nil && (!o.json || !errors.Is(listErr, guard.ErrUnknown)):
	case o.json:
		err = report.CircuitsJSON(os.Stdout, l.Circuits, l.Now)
	case o.prometheus:
		err = report.Prometheus(os.Stdout, l.Circuits, l.Now)
	case len(l.Circuits) == 0:
	case len(o.names) == 1:
		err = v.Circuit(&l.Circuits[0], a.resetCommandLine(o.names[0], circuits.String()))
	default:
		err = v.Table(l.Circuits)
	}
	if err := cmp.Or(listErr, err); err != nil {
		return err
	}

	checking := o.check || o.maxAge > 0
	if len(l.Circuits) == 0 && (checking || !o.json && !o.prometheus) {
		a.log.Printf("no circuits in the store %s", circuits)
	}
	if checking && !a.healthy(l, o.maxAge) {
		return exitStatus(exitProblem)
	}
	return nil
}

// healthy names each problem on stderr, where cron finds it with stdout discarded.
func (a *app) healthy(l store.Listing, maxAge time.Duration) bool {
	healthy := len(l.Circuits) > 0
	for i := range l.Circuits {
		if problem := report.Problem(&l.Circuits[i], maxAge, l.Now); problem != "" {
			a.log.Printf("%s: %s", l.Circuits[i].Name, problem)
			healthy = false
		}
	}
	return healthy
}

// resetCommandLine leads to the store that this call read.
func (a *app) resetCommandLine(name, location string) string {
	words := []string{"cb", "reset"}
	if a.flags.Has(config.Store) {
		words = append(words, "--store", location)
	} else if path, typed := a.flags[config.File]; typed {
		words = append(words, "--config", path)
	}
	return report.ShellWords(append(words, name)...)
}

func view(now time.Time) report.View {
	colour := term.IsTerminal(1) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return report.View{W: os.Stdout, Now: now, Colour: colour}
}
