package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/view/report"
)

type statusOptions struct {
	words                            []string
	json, prometheus, check, failing bool
	maxAge                           time.Duration
	labels                           report.Labels
}

func (a *app) statusCommand() *cobra.Command {
	var o statusOptions
	var labels []string
	c := &cobra.Command{
		Use:   "status [flags] [NAME... | -- COMMAND [ARG...]]",
		Short: "Show circuits",
		Long: `Show all circuits or the named ones in a table, or one circuit in full. It needs
only read permission, and changes nothing. RECENT has the newest outcome last:

  ` + report.Legend,
		Example: `  cb status --failing
  cb status backup
  cb status -- ./backup.sh --full
  cb status --max-age 26h 'db/*' >/dev/null`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.json && o.prometheus {
				return usageError(c, "--json and --prometheus cannot both be printed")
			}
			if len(labels) > 0 && !o.prometheus {
				return usageError(c, "--label needs --prometheus")
			}
			for _, label := range labels {
				if err := o.labels.Add(label); err != nil {
					return fmt.Errorf("--label %s %w", hint.Quote(label), err)
				}
			}
			if o.maxAge, err = ownFlag(c, "max-age", config.ParseTime); err != nil {
				return err
			}
			if o.words, err = circuitWords(c, args); err != nil {
				return err
			}
			o.check = o.check || o.maxAge > 0
			return a.status(o)
		},
	}
	c.Flags().BoolVar(&o.failing, "failing", false, "list only those that are not closed, are overdue, or have failures in a row")
	c.Flags().BoolVar(&o.json, "json", false, "print a JSON array")
	c.Flags().BoolVar(&o.prometheus, "prometheus", false, "print metrics for node_exporter's textfile collector")
	c.Flags().StringArrayVar(&labels, "label", nil, "add the label `KEY=VALUE` to every metric; repeatable")
	c.Flag("label").DefValue = "" // and not pflag's "[]"
	c.Flags().BoolVar(&o.check, "check", false, "exit 1 if a circuit is in an outage, held with no end, overdue or making no progress, if an alert or a ping does not arrive, or if there is no circuit")
	c.Flags().String("max-age", "", "like --check, and also if a circuit has had no success for `TIME`")
	return c
}

func (a *app) status(o statusOptions) error {
	chosen, unknown := a.read(o.words)
	if chosen == nil {
		return unknown
	}
	printer := a.statusPrinter(o, chosen)
	var problems []string
	found, listed := 0, 0
	unreadable := chosen.Each(func(c *breaker.Snapshot) error {
		found++
		if problem := c.Problem(o.maxAge); o.check && problem != breaker.NoProblem {
			problems = append(problems, report.FullName(c)+": "+report.Problem(c, problem))
		}
		if o.failing && !c.Failing() {
			return nil
		}
		listed++
		return printer.Add(c)
	})
	failure := cmp.Or(unreadable, unknown)
	if found == 0 && failure != nil && (!o.json || !errors.Is(failure, client.ErrUnknown)) {
		return failure
	}
	if err := cmp.Or(printer.Close(), failure); err != nil {
		return err
	}

	if found == 0 && (o.check || !o.json && !o.prometheus) {
		a.log.Printf("no circuits in the store %s", chosen)
	} else if listed == 0 && !o.json && !o.prometheus {
		a.explainEmpty("no circuit is failing")
	}
	for _, problem := range problems { // on stderr, where cron finds them with stdout discarded
		a.log.Printf("%s", problem)
	}
	if o.check && (found == 0 || len(problems) > 0) {
		return exitStatus(exitProblem)
	}
	return nil
}

func (a *app) statusPrinter(o statusOptions, store fmt.Stringer) report.Printer {
	switch {
	case o.json:
		return report.CircuitsJSON(os.Stdout)
	case o.prometheus:
		return report.Prometheus(os.Stdout, o.labels)
	case !isOneName(o.words):
		return view().Table()
	case a.flags.Has(config.Store):
		return view().Full("--store", store.String())
	case a.flags.Has(config.FileFlag):
		return view().Full("--config", a.flags[config.FileFlag])
	}
	return view().Full()
}

func view() report.View {
	colour := term.IsTerminal(1) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	width, _, _ := term.GetSize(1)
	return report.View{W: os.Stdout, Colour: colour, Width: width}
}

// explainEmpty tells a person why a list is empty. Under cron an empty list is to send no mail.
func (a *app) explainEmpty(why string) {
	if term.IsTerminal(1) {
		a.log.Printf("%s", why)
	}
}
