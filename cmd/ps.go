package cmd

import (
	"cmp"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/host"
	"cb/internal/view/report"
)

func (a *app) psCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "ps [flags] [NAME... | -- COMMAND [ARG...]]",
		Short: "List the runs that are going",
		Long: `List the runs that have begun and are not recorded, oldest first. To end one,
kill its PID. It needs only read permission, and changes nothing.

  running   its cb is alive
  orphaned  its cb was killed, and steps of the job live on; PID is one of them
  lost      its cb is gone and left no result; the next call records it`,
		Example: `  cb ps
  cb ps 'db/*' --json`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) error {
			words, err := circuitWords(c, args)
			if err != nil {
				return err
			}
			return a.ps(words, asJSON)
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return c
}

func (a *app) ps(words []string, asJSON bool) error {
	chosen, noRuns, err := a.running(words)
	if err != nil {
		return err
	}
	if noRuns != nil {
		a.log.Warn(noRuns)
	}
	var lines []report.RunLine
	unreadable := chosen.Each(func(c *breaker.Snapshot) error {
		for _, r := range c.Runs {
			lines = append(lines, report.RunLine{Run: r, Owner: c.Owner, Trial: c.IsTrial(&r), Observed: c.Observed, Now: c.Now})
		}
		return nil
	})
	slices.SortStableFunc(lines, func(a, b report.RunLine) int { return a.Started.Compare(b.Started) })
	if asJSON {
		return cmp.Or(report.RunsJSON(os.Stdout, lines), unreadable)
	}
	if len(lines) == 0 && unreadable == nil && noRuns == nil {
		a.explainEmpty("no run is going")
	}
	return cmp.Or(view().Runs(lines), unreadable)
}

// running chooses the circuits that have runs in flight. noRuns says why those could not be read.
func (a *app) running(words []string) (_ circuits, noRuns, _ error) {
	if view, err := a.hostView(words); err != nil {
		return nil, nil, err
	} else if view != nil {
		view.Verb = host.Running
		return view, nil, nil
	}
	cl, _, err := a.open(reading)
	if err != nil {
		return nil, nil, err
	}
	chosen, err := cl.Running(words)
	if err != nil {
		return nil, nil, err
	}
	return chosen, chosen.NoRuns, nil
}
