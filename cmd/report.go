package cmd

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/view/page"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

type reportOptions struct {
	words      []string
	since      past.Since
	json, html bool
}

func (a *app) reportCommand() *cobra.Command {
	var o reportOptions
	c := &cobra.Command{
		Use:   "report [flags] [NAME... | -- COMMAND [ARG...]]",
		Short: "Tell how the jobs have done, in a table or on a page",
		Long: `Tell how all circuits or the named ones have done over the last 30 days, the
worst first. MEAN is how long a success took, and MEM the peak of memory. For
one circuit it also lists the outages. DAYS has the newest day (UTC) last:

  ` + report.DayLegend,
		Example: `  cb report --since 7d
  cb report backup --since 2027-03-01
  cb report --html >report.html`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.json && o.html {
				return usageError(c, "--json and --html cannot both be printed")
			}
			if o.words, err = circuitWords(c, args); err != nil {
				return err
			}
			if o.since, err = ownFlag(c, "since", parseSince); err != nil {
				return err
			}
			o.since = cmp.Or(o.since, past.Since{Ago: 30 * 24 * time.Hour})
			return a.report(o)
		},
	}
	c.Flags().String("since", "", "begin with the day of `WHEN`: a TIME ago, a date, or a date and a time")
	c.Flags().BoolVar(&o.json, "json", false, "print a JSON array")
	c.Flags().BoolVar(&o.html, "html", false, "print one page that needs no network and no script")
	return c
}

func (a *app) report(o reportOptions) error {
	chosen, _, err := a.choose(reading, o.words)
	if err != nil {
		return err
	}
	printer := view().Summaries()
	if o.json {
		printer = report.SummariesJSON(os.Stdout)
	} else if o.html {
		printer = page.New(os.Stdout)
	}
	empty := true
	unreadable := chosen.Summaries(o.since, func(s *past.Summary) error {
		empty = false
		return printer.Add(s)
	})
	if empty && unreadable != nil {
		return unreadable
	}
	if empty && !o.json && !o.html {
		a.log.Printf("no circuits in the store %s", chosen.Client)
	}
	return cmp.Or(printer.Close(), unreadable)
}
