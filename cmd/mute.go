package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"cb/internal/breaker"
	"cb/internal/config"
)

func (a *app) muteCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "mute --for TIME [flags] NAME... | -- COMMAND [ARG...]",
		Short: "Send no alerts about jobs for a time, and let them run",
		Long: `Let the jobs run and be recorded, and send no alert about them until the time is
up, or until cb resume. Trouble that lasts beyond that is told then. Whoever has
heard of an outage still hears of its end.`,
		Example:           `  cb mute 'db/*' --for 2h --reason "moving the database"`,
		ValidArgsFunction: a.completeNames,
		RunE: func(c *cobra.Command, args []string) error {
			words, err := someCircuitWords(c, args)
			if err != nil {
				return err
			}
			length, err := ownFlag(c, "for", config.ParseLength)
			if err != nil {
				return err
			}
			if length == 0 {
				return usageError(c, "mute needs --for, so that a job cannot be forgotten in silence")
			}
			reason, err := ownFlag(c, "reason", parseReason)
			if err != nil {
				return err
			}
			return a.change(c, words, 0, func() error { return a.mute(words, length, reason) })
		},
	}
	c.Flags().String("for", "", "end the mute after `TIME`")
	c.Flags().String("reason", "", "show `TEXT` in cb status")
	return c
}

func (a *app) mute(words []string, length time.Duration, reason string) error {
	chosen, _, err := a.choose(writing, words)
	if err != nil {
		return err
	}
	return chosen.Mute(length, reason, func(ev *breaker.Event) { a.tellPause(ev, "muted", "mute", ev.Circuit.Mute) })
}
