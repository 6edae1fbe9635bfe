package cmd

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/internal/view/report"
	"cb/store"
)

func (a *app) logsCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "logs [flags] NAME | -- COMMAND [ARG...]",
		Short: "Print the output that was kept of a run",
		Long: `Print the kept output of the newest run that has any, or exit 1 if none has.
cb run --quiet keeps the last 32 KiB of each of the last 10 failures, and
--keep-output changes that.`,
		Example: `  cb logs backup
  cb logs backup --run 2`,
		ValidArgsFunction: a.completeName,
		RunE: func(c *cobra.Command, args []string) error {
			name, err := circuitName(c, args)
			if err != nil {
				return err
			}
			nth, err := ownFlag(c, "run", func(n *int, text string) error { return config.ParseCount(n, text, 1, 1_000_000) })
			if err != nil {
				return err
			}
			return a.logs(name, nth, asJSON)
		},
	}
	c.Flags().String("run", "", "print that of the `N`th newest run that has any")
	c.Flags().BoolVar(&asJSON, "json", false, "print all that is kept, as a JSON array")
	return c
}

// logs is given 0 if no run was chosen.
func (a *app) logs(name string, nth int, asJSON bool) error {
	kept, lastFailure, err := a.outputs(name)
	if err != nil {
		return err
	}
	var missing error
	switch index := len(kept) - max(nth, 1); {
	case len(kept) == 0:
		missing = problem{hint.With(fmt.Errorf("%s: no output is kept", name),
			"cb -c and --quiet keep it once a run has failed, and --keep-output all for any run; for a hang or a skip, see cb status")}
	case index < 0:
		kept, missing = nil, problem{fmt.Errorf("%s: the output of only %s is kept", name, human.Plural(len(kept), "run"))}
	case nth > 0 || !asJSON:
		kept = kept[index : index+1]
	}
	if asJSON {
		return cmp.Or(report.OutputsJSON(os.Stdout, kept), missing)
	}
	if missing != nil {
		return missing
	}
	if nth == 0 && lastFailure.After(kept[0].Time) {
		a.log.Printf("%s: no output is kept of the last failure, at %s; this is older", name, human.Moment(lastFailure, time.Now()))
	}
	return a.printOutput(name, &kept[0])
}

func (a *app) outputs(name string) (kept []store.KeptOutput, lastFailure time.Time, _ error) {
	if view, err := a.hostView([]string{name}); err != nil {
		return nil, lastFailure, err
	} else if view != nil {
		return view.Outputs()
	}
	cl, _, err := a.open(reading)
	if err != nil {
		return nil, lastFailure, err
	}
	return cl.Outputs(name)
}

// printOutput gives a program the bytes as they were, and a person text that is safe.
func (a *app) printOutput(name string, output *store.KeptOutput) error {
	text := output.Text
	if term.IsTerminal(1) {
		a.log.Printf("%s: %s", name, report.OutputHeading(output, time.Now()))
		text = strings.TrimSuffix(human.SafeLines(text), "\n") + "\n"
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}
