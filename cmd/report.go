package cmd

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/client"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/internal/view/page"
	"cb/internal/view/past"
	"cb/internal/view/report"
)

type reportOptions struct {
	words        []string
	since, until past.When
	json, html   bool
}

func (a *app) reportCommand() *cobra.Command {
	var o reportOptions
	c := &cobra.Command{
		Use:   "report [flags] [NAME... | -- COMMAND [ARG...]]",
		Short: "Tell how the jobs have done, in a table or on a page",
		Long: `Tell how all circuits or the named ones have done over the last 30 days, the
worst first. MEAN is how long a success took, and MEM the peak of memory. For
one circuit it also lists the outages. A time for which the watchdog found a
job overdue is an outage too. DAYS has the newest day (UTC) last:

` + report.DayLegend,
		Example: `  cb report --since 7d
  cb report backup --since 2027-02-01 --until 2027-02-28
  cb report --html >report.html`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.json && o.html {
				return usageError(c, "--json and --html cannot both be printed")
			}
			if o.since, err = ownFlag(c, "since", parseWhen); err != nil {
				return err
			}
			if o.until, err = ownFlag(c, "until", parseWhen); err != nil {
				return err
			}
			if o.words, err = circuitWords(c, args); err != nil {
				return err
			}
			return a.report(o)
		},
	}
	c.Flags().String("since", "", "begin with the day of `WHEN`: a TIME ago, a date, or a date and a time")
	c.Flags().String("until", "", "end with the whole day of `WHEN`")
	c.Flags().BoolVar(&o.json, "json", false, "print a JSON array")
	c.Flags().BoolVar(&o.html, "html", false, "print one page that needs no network and no script")
	return c
}

func (a *app) report(o reportOptions) error {
	if o.html {
		time.Local = time.UTC // a page is read in many zones, and its days are those of UTC
	}
	chosen, err := a.read(o.words)
	if i := slices.IndexFunc(o.words, looksLikeAFile); o.html && i >= 0 && errors.Is(err, client.ErrUnknown) {
		return hint.With(err, "the page goes to stdout, so write cb report --html >%s", human.ShellWords(o.words[i]))
	} else if err != nil {
		return err
	}
	period, err := chosen.Period(o.since, o.until)
	if err != nil {
		return err
	}
	printer := view().Summaries()
	if o.json {
		printer = report.SummariesJSON(os.Stdout)
	} else if o.html {
		printer = page.New(os.Stdout, chosen.String())
	}
	empty := true
	unreadable := chosen.Summaries(period, func(s *past.Summary) error {
		empty = false
		return printer.Add(s)
	})
	if empty && unreadable != nil {
		return unreadable
	}
	if empty && !o.json && !o.html {
		a.log.Printf("no circuits in the store %s", chosen)
	}
	return cmp.Or(printer.Close(), unreadable)
}

// looksLikeAFile reports whether a word that names no circuit may have been meant for the page's file.
func looksLikeAFile(word string) bool {
	return filepath.Ext(word) != "" || filepath.IsAbs(word) || word == "-"
}
