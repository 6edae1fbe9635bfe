package cmd

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/jobs"
	"cb/internal/hint"
	"cb/internal/host"
	"cb/internal/view/past"
)

// circuits is what a command reads: a selection in one store, or root's view of a whole host.
type circuits interface {
	fmt.Stringer
	Each(visit func(*breaker.Snapshot) error) error
	Entries(since past.When, onlyFailures bool, visit func(owner, circuit string, e *breaker.Entry) error) (cut []string, _ error)
	Period(since, until past.When) (past.Period, error)
	Summaries(period past.Period, visit func(*past.Summary) error) error
}

// withUser gives commands the flag --user.
func (a *app) withUser(commands ...*cobra.Command) []*cobra.Command {
	for _, c := range commands {
		c.Flags().Var(userFlag{&a.user}, "user", "of a whole host, cover only the user `NAME`; for root")
		_ = c.RegisterFlagCompletionFunc("user", a.completeUsers) // the flag exists
	}
	return commands
}

// userFlag refuses an empty name, as from a variable that is not set, which would mean every user.
type userFlag struct{ name *string }

func (f userFlag) String() string { return *f.name }
func (f userFlag) Type() string   { return "string" }
func (f userFlag) Set(name string) error {
	if *f.name = name; name == "" {
		return errors.New("it is empty")
	}
	return nil
}

func (a *app) completeUsers(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if view, _ := a.hostView(nil); view != nil {
		for _, user := range view.Users {
			names = append(names, user.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// checkUser refuses a --user that could mean nothing.
func (a *app) checkUser(isWholeHost bool) error {
	switch {
	case a.user == "" || isWholeHost:
		return nil
	case os.Geteuid() != 0:
		return errors.New("--user is for root only")
	}
	return hint.With(errors.New("--user needs whole-host in root's config file, and neither --store nor CB_STORE"), "cb setup sets that key")
}

// hostView gives nil unless the command is to cover a whole host.
func (a *app) hostView(words []string) (*host.View, error) {
	if a.pinned != nil || os.Geteuid() != 0 {
		return nil, a.checkUser(false)
	}
	settings, err := a.source(a.flags).LoadAdmin(false)
	if err != nil {
		return nil, err
	}
	if !settings.IsWholeHost() {
		return nil, a.checkUser(false)
	}
	cron, err := prepareForCrontabs("")
	if err != nil {
		return nil, err
	}
	h := host.Read(cron, jobs.NewReader(cron, a.flags, settings.Location(), client.ServerName), settings.StoreTimeout)
	if a.user != "" {
		err = h.Narrow(a.user)
	}
	return &host.View{Host: h, Words: words, Flags: a.flags, Log: a.log}, err
}

// read chooses the circuits that the words stand for. Beside client.ErrUnknown it gives those that it did find.
func (a *app) read(words []string) (circuits, error) {
	if view, err := a.hostView(words); err != nil {
		return nil, err
	} else if view != nil {
		return view, nil
	}
	chosen, _, err := a.choose(reading, words)
	if chosen == nil {
		return nil, err
	}
	return chosen, err
}

// change does here what a command is to do or, on a whole host, has each user's agent run the
// command. That may wait so long for the runs that are going.
func (a *app) change(c *cobra.Command, words []string, wait time.Duration, here func() error) error {
	view, err := a.hostView(words)
	if err != nil {
		return err
	}
	if view == nil {
		return here()
	}
	args := []string{c.Name()}
	c.Flags().Visit(func(f *pflag.Flag) {
		if !config.IsSetting(f) && f.Name != "user" && f.Name != "json" {
			args = append(args, "--"+f.Name+"="+f.Value.String())
		}
	})
	const forAlerts = time.Minute
	code, err := view.Change(args, wait+forAlerts)
	if err == nil && code != 0 {
		return exitStatus(code)
	}
	return err
}
