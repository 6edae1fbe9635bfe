package cmd

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/proc"
	"cb/internal/report"
)

// How long a hook may take, and how long it then has to heed TERM.
const (
	hookTimeout   = 30 * time.Second
	hookKillAfter = time.Second
)

// skip follows a call that did not run: it says why, and runs the fallback.
func (a *app) skip(ev breaker.Event, s *config.Settings) error {
	a.log.Event(ev, &s.Policy)
	if s.Fallback == "" {
		return exitStatus(s.SkipExit)
	}
	exit := a.shell(s.Fallback, ev).Run(a.signals)
	if exit.Err != nil {
		a.log.Error(fmt.Errorf("--fallback: %w", exit.Err))
	}
	return statusOf(exit)
}

// hook runs the one that a stored result calls for. It comes before any printing,
// since no later call would run it if a stalled reader had kept cb from doing so.
func (a *app) hook(ev breaker.Event, s *config.Settings) {
	flag, script := config.OnOpen, s.OnOpen
	if ev.Change == breaker.Recovered {
		flag, script = config.OnClose, s.OnClose
	} else if ev.Change != breaker.Opened {
		return
	}
	if script == "" {
		return
	}
	if err := a.runHook(a.shell(script, ev)); err != nil {
		a.log.Warn(fmt.Errorf("the --%s hook failed: %w", flag, err))
	}
}

func (a *app) runHook(hook proc.Command) (err error) {
	if hook.Stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	defer hook.Stdin.Close()
	hook.Stdout, hook.Timeout, hook.KillAfter = os.Stderr, hookTimeout, hookKillAfter
	switch exit := hook.Run(a.signals); {
	case exit.Err != nil:
		return exit.Err
	case exit.TimedOut:
		return errors.New("it was ended after " + hookTimeout.String())
	case exit.Code != 0:
		return fmt.Errorf("exit code %d", exit.Code)
	}
	return nil
}

// shell prepares a user's script. Names and output reach it only as variables, so
// no byte of them is ever read as code.
func (a *app) shell(script string, ev breaker.Event) proc.Command {
	facts := report.HookEnv(a.log.Circuit, ev)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.ContainsFunc(facts, func(fact string) bool { return strings.HasPrefix(fact, name+"=") })
	})
	return proc.Command{Args: []string{proc.Shell, "-c", script}, Env: append(inherited, facts...)}
}
