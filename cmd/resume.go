package cmd

import (
	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/view/report"
)

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume NAME... | -- COMMAND [ARG...]",
		Short: "Lift holds and mutes",
		Long: `Lift the holds and mutes of circuits. An outage beneath them goes on as it was;
to end that too, use cb reset.`,
		Example: `  cb resume backup
  cb resume 'db/*'`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) error {
			words, err := someCircuitWords(c, args)
			if err != nil {
				return err
			}
			return a.change(c, words, 0, func() error { return a.resume(words) })
		},
	}
}

func (a *app) resume(words []string) error {
	chosen, _, err := a.choose(writing, words)
	if err != nil {
		return err
	}
	said := false
	err = chosen.Resume(func(ev *breaker.Event) {
		said = true
		switch name, state := ev.Circuit.Name, report.State(&ev.Circuit, ev.Now); {
		case !ev.Changed:
			a.log.Printf("%s: was not held or muted", name)
		case state == string(breaker.Closed):
			a.log.Printf("%s: resumed", name)
		default:
			a.log.Printf("%s: resumed, but the circuit is %s", name, state)
		}
	})
	if err == nil && !said {
		a.log.Printf("none of these circuits was held or muted")
	}
	return err
}
