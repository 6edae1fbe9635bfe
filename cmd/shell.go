package cmd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/jobs"
	"cb/internal/cron/steps"
	"cb/internal/job/call"
	"cb/internal/job/proc"
	"cb/internal/job/secret"
)

const longestLine = 1000 // bytes of a line that its circuit keeps

// shell is `cb -c LINE`, as cron calls its SHELL. Every job of a host comes through here, so
// whatever keeps cb from guarding the line, the real shell still runs it.
func (a *app) shell() error {
	proc.HideArguments(2) // a script that looks for itself with pgrep -f must not find cb
	line := os.Args[2]
	shell, err := realShell()
	if namesCb(os.Getenv("SHELL")) { // flock -c, su and editors start $SHELL
		_ = os.Setenv("SHELL", shell[crontab.ShellProgram(shell)])
	}
	args := slices.Concat(shell, os.Args[1:])

	var guarded *call.Call
	if err == nil {
		guarded, err = a.lineCall(line, shell)
	}
	if err == nil && guarded != nil {
		guarded.Args, guarded.LineIndex = args, len(shell)+1
		heedTry(guarded)
		return ending(guarded.Run())
	}
	if err != nil {
		a.log.Error(fmt.Errorf("warning: running unguarded: %w", err))
		a.streams.Close(a.signals)
	}
	exit := proc.Exec(args, os.Environ())
	a.log.Error(exit.Err)
	return exitStatus(exit.Code)
}

// realShell gives the shell that runs lines, with its options. It gives one beside an error too.
func realShell() ([]string, error) {
	words := strings.Fields(os.Getenv("CB_SHELL"))
	switch {
	case len(words) == 0:
		return []string{proc.Shell}, nil
	case namesCb(words[crontab.ShellProgram(words)]):
		return []string{proc.Shell}, errors.New("CB_SHELL names cb itself, and not a shell")
	}
	return words, nil
}

// namesCb knows cb by its name, and this very program by any.
func namesCb(program string) bool { return filepath.Base(program) == "cb" || proc.IsSelf(program) }

// lineCall prepares the call for a line. It gives nil for one that is to have no circuit.
func (a *app) lineCall(line string, shell []string) (_ *call.Call, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("internal error: %v", bug)
		}
	}()
	var explicit bool
	var badName error
	var settings *config.Settings
	name, err := jobs.NameLine(os.Getuid(), func(owner crontab.Owner) (name string) {
		name, explicit, badName = crontab.NameOf(line, owner)
		return name
	}, func(name string) (store string, err error) {
		if settings, err = a.source(a.flags).Load(config.Run, config.Circuit{Name: name, Line: true}); err != nil {
			return "", err
		}
		return settings.Location().Where, nil
	})
	if name == "" {
		return nil, badName
	}
	if err != nil {
		return nil, err
	}
	if settings.Location().IsOutOfReach() && !settings.RequireStore {
		return nil, errors.New("this user has no folder for a state file; cb setup, as root, makes one")
	}
	guarded, err := a.callWith(settings, name)
	if err != nil {
		return nil, err
	}
	if !explicit && !settings.Private {
		secrets := secret.InEnvironment(os.Environ()) // no file is read yet, since few runs need that
		secrets.AddScript(line)
		guarded.Command = secrets.Head(line, longestLine)
	}
	guarded.Line = steps.Parse(line, steps.ShellOf(shell, crontab.ShellProgram(shell), realProgram, os.Getenv), workingDirectory(), os.Getenv, time.Now())
	guarded.Secrets = sync.OnceValue(func() *secret.Set {
		secrets := secretsOf(shell)
		for _, file := range guarded.Line.Sourced { // the set only guesses at these, where the parser knows
			secrets.Source(file)
		}
		secrets.AddScript(line)
		return secrets
	})
	return guarded, nil
}

// realProgram finds a program and follows its links, or gives "".
func realProgram(name string) string {
	path, _ := exec.LookPath(name)
	path, _ = filepath.EvalSymlinks(path)
	return path
}
