package cmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/view/report"
)

type holdOptions struct {
	words        []string
	length, wait time.Duration
	reason       string
}

func (a *app) holdCommand() *cobra.Command {
	var o holdOptions
	c := &cobra.Command{
		Use:   "hold [flags] NAME... | -- COMMAND [ARG...]",
		Short: "Skip every call of circuits, for maintenance",
		Long: `Skip every call until cb resume or cb reset, or until --for runs out. A run that
is going is left to finish. With --wait, exit 0 once none is going, or exit 1 if
that time or the hold runs out first. In a NAME, * stands for any characters;
such a pattern never shortens a hold.`,
		Example: `  cb hold backup --for 2h --reason "moving the disks"
  cb hold 'db/*' --wait 10min`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.words, err = someCircuitWords(c, args); err != nil {
				return err
			}
			if o.length, err = ownFlag(c, "for", config.ParseLength); err != nil {
				return err
			}
			if o.wait, err = ownFlag(c, "wait", config.ParseTime); err != nil {
				return err
			}
			if o.reason, err = ownFlag(c, "reason", parseReason); err != nil {
				return err
			}
			wait := c.Flag("wait") // a time of 0 still asks whether a run is going
			return a.change(c, o.words, o.wait, func() error { return a.hold(o, wait.Changed && !config.IsOff(wait.Value.String())) })
		},
	}
	c.Flags().String("for", "", "end the hold after `TIME`")
	c.Flags().String("reason", "", "show `TEXT` in cb status and with every skip")
	c.Flags().String("wait", "", "wait up to `TIME` for the runs that are going")
	return c
}

func (a *app) hold(o holdOptions, drain bool) error {
	chosen, _, err := a.choose(writing, o.words)
	if err != nil {
		return err
	}
	err = chosen.Hold(o.length, o.reason, func(ev *breaker.Event) { a.tellPause(ev, "held", "hold", ev.Circuit.Hold) })
	if len(chosen.Timers) > 0 && err == nil {
		a.log.Printf("not held, because cb cannot skip a timer: %s", strings.Join(chosen.Timers, ", "))
	}
	if err != nil || !drain {
		return err
	}
	if a.pinned != nil { // the user's other stores are held before any is waited for
		a.pinned.drain = func(since time.Time) error { return chosen.Drain(o.wait - time.Since(since)) }
		return nil
	}
	return chosen.Drain(o.wait)
}

// tellPause says what came of a hold or a mute.
func (a *app) tellPause(ev *breaker.Event, participle, noun string, pause breaker.Hold) {
	switch name, replaces := ev.Circuit.Name, ev.Replaced.Active(ev.Now); {
	case ev.Changed && replaces:
		a.log.Printf("%s: %s %s; that replaces a %s %s", name, participle, report.Hold(pause), noun, report.Hold(ev.Replaced))
	case ev.Changed:
		a.log.Printf("%s: %s %s", name, participle, report.Hold(pause))
	case replaces:
		a.log.Printf("%s: already %s %s", name, participle, report.Hold(ev.Replaced))
	}
}

func parseReason(to *string, text string) error {
	const longest = 500 // it is kept in the history
	if *to = text; len(text) > longest {
		return fmt.Errorf("is longer than %d bytes", longest)
	}
	return nil
}
