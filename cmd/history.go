package cmd

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/job/proc"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

type historyOptions struct {
	words        []string
	since        past.When
	sinceGiven   bool
	failed, json bool
}

func (a *app) historyCommand() *cobra.Command {
	var o historyOptions
	c := &cobra.Command{
		Use:   "history [flags] [NAME... | -- COMMAND [ARG...]]",
		Short: "Show recent runs and skips, in one timeline",
		Long: `Show the last 100 entries of each circuit, oldest first. With no name, show all
circuits over the last 24 hours. Skips in a row for one reason share an entry,
which has the time of the last.`,
		Example: `  cb history backup
  cb history --failed --since 3d
  cb history 'db/*' --json`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.words, err = circuitWords(c, args); err != nil {
				return err
			}
			if o.since, err = ownFlag(c, "since", parseWhen); err != nil {
				return err
			}
			if o.sinceGiven = c.Flag("since").Changed; !o.sinceGiven && len(o.words) == 0 {
				o.since.Ago = 24 * time.Hour
			}
			return a.history(o)
		},
	}
	c.Flags().String("since", "", "leave out what is older than `WHEN`: a TIME ago, a date, or a date and a time")
	c.Flags().BoolVar(&o.failed, "failed", false, "show only failures: the last 100 of each circuit")
	c.Flags().BoolVar(&o.json, "json", false, "print a JSON array")
	return c
}

func (a *app) history(o historyOptions) error {
	chosen, err := a.read(o.words)
	if err != nil {
		return err
	}
	timeline := view().Timeline(isOneName(o.words), proc.CreateUnnamed)
	if o.json {
		timeline = report.TimelineJSON(os.Stdout, proc.CreateUnnamed)
	}
	empty := true
	cut, unreadable := chosen.Entries(o.since, o.failed, func(owner, circuit string, e *breaker.Entry) error {
		empty = false
		return timeline.Add(owner, circuit, e)
	})
	if empty && unreadable == nil && !o.json {
		a.explainEmpty(report.NoEntriesSince(o.failed, o.since))
	}
	err = timeline.Close()
	if o.sinceGiven && len(cut) > 0 {
		a.log.Printf("%s", report.EntriesNotKept(cut))
	}
	return cmp.Or(err, unreadable)
}
