package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cb/internal/account"
	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
	"cb/internal/hint"
	"cb/internal/host"
	"cb/internal/human"
	"cb/internal/job/call"
)

// tryVariable tells the cb that a line starts that a person has started the line.
const (
	tryVariable = "CB_TRY"
	tryObeying  = "obey"
	tryForcing  = "force"
)

func (a *app) tryCommand() *cobra.Command {
	var force bool
	c := &cobra.Command{
		Use:   "try [flags] NAME",
		Short: "Run a job's crontab line now, as cron would",
		Long: `Run the line that calls a circuit, with the user, environment, directory and
stdin that cron gives it, and with no terminal. Show its output, record the run,
and exit as the line did. For timer/NAME, start the timer's service.`,
		Example:           `  cb try backup`,
		ValidArgsFunction: a.completeName,
		RunE: func(c *cobra.Command, args []string) error {
			name, err := circuitName(c, args)
			if err != nil {
				return err
			}
			return a.try(name, force)
		},
	}
	c.Flags().BoolVar(&force, "force", false, "run it even if it is held")
	return c
}

func (a *app) try(name string, force bool) error {
	cron, err := prepareForCrontabs("")
	if err != nil {
		return err
	}
	if isTimer, err := a.tryTimer(cron, name); isTimer {
		return err
	}
	user, line, err := a.findLine(cron, name)
	if errors.Is(err, client.ErrUnknown) {
		return problem{hint.With(fmt.Errorf("no crontab line in force calls the circuit %s", hint.Quote(name)), "cb crontab lists the lines with their circuits, and the files that cron ignores")}
	} else if err != nil {
		return err
	}
	script, stdin := line.Start()
	job := host.Command(context.Background(), user, "/bin/sh", "-c", script)
	mode := tryObeying
	if force {
		mode = tryForcing
	}
	job.Env = append(cron.Environ(line, user), tryVariable+"="+mode)
	job.Path, job.Dir = cmp.Or(line.Getenv("SHELL"), cron.Getenv("SHELL"), job.Path), cmp.Or(line.Getenv("HOME"), user.Home)
	if _, err := os.Stat(job.Dir); err != nil {
		job.Dir = "/"
	}
	job.Args[0], job.Stdin = job.Path, strings.NewReader(stdin)
	job.Stdout, job.Stderr = shown{os.Stdout, user}, shown{os.Stderr, user}

	syscall.Umask(0o022) // cron's. With the caller's, the job could make a file that its next run cannot use.
	stopped := a.signals.Watch()
	if err := job.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(stopped, func() { _ = syscall.Kill(-job.Process.Pid, syscall.SIGINT) })()
	_ = job.Wait() // its state has all that matters
	if status := job.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitStatus(breaker.CodeSignal + status.Signal())
	}
	return exitStatus(job.ProcessState.ExitCode())
}

// tryTimer starts a timer's service, if the circuit is a timer's. Only root's store has those.
func (a *app) tryTimer(cron *daemon.Cron, name string) (isTimer bool, _ error) {
	if !breaker.IsTimerName(name) || a.user != "" && a.user != account.Current().Name {
		return false, nil
	}
	settings, err := a.source(a.flags).LoadAdmin(true)
	if err != nil {
		return true, err
	}
	w, err := a.newWatchdog(cron, settings)
	if err != nil {
		return true, err
	}
	l, err := w.Client.Read(context.Background(), name)
	if err != nil || !l.Circuits[0].Timer.IsWatched() {
		return err != nil, err
	}
	code, err := w.TryTimer(&l.Circuits[0], shown{os.Stdout, account.Current()})
	return true, cmp.Or(err, error(exitStatus(code)))
}

// findLine reads the crontabs, since a circuit keeps its line only with the secrets masked.
func (a *app) findLine(cron *daemon.Cron, name string) (account.User, *crontab.Line, error) {
	me := account.Current()
	view, err := a.hostView([]string{name})
	if err != nil {
		return me, nil, err
	}
	if view != nil {
		user, line, err := view.Line()
		if err != nil {
			return me, nil, err
		}
		return user.User, line, nil
	}
	cl, settings, err := a.open(reading)
	if err != nil {
		return me, nil, err
	}
	var sources []string
	if l, err := cl.Read(context.Background(), name); err == nil && filepath.IsAbs(l.Circuits[0].Job.Crontab) {
		sources = append(sources, l.Circuits[0].Job.Crontab)
	}
	reader := jobs.NewReader(cron, a.flags, settings.Location(), client.ServerName)
	for _, source := range slices.Concat(sources, []string{jobs.Installed}, host.SystemTables(cron)) {
		tab, _ := reader.Read(source, false) // one that cannot be read has no jobs
		if _, job := jobs.FirstLine([]*jobs.Crontab{tab}, name); job != nil {
			return me, job.Line, nil
		}
	}
	return me, nil, client.ErrUnknown
}

// shown passes a line's output on. It is no file, so the line gets a pipe and never the terminal.
type shown struct {
	to   *os.File
	from account.User
}

func (s shown) Write(output []byte) (int, error) {
	if s.from.ID == os.Geteuid() || !term.IsTerminal(int(s.to.Fd())) {
		return s.to.Write(output)
	}
	_, err := s.to.WriteString(human.SafeLines(string(output)))
	return len(output), err
}

// heedTry makes a call a try if cb try has started its line. The job does not see the variable.
func heedTry(c *call.Call) {
	how := os.Getenv(tryVariable)
	if how != tryObeying && how != tryForcing {
		return
	}
	_ = os.Unsetenv(tryVariable)
	l, err := c.Client.Read(context.Background(), c.Name)
	isHeld := err == nil && l.Circuits[0].Hold.Active(l.Now)
	c.IsTry, c.Settings.Show, c.Settings.Capture, c.Settings.Splay, c.Settings.Wait = true, config.ShowAll, false, 0, 0
	c.Settings.Force = c.Settings.Force || how == tryForcing || !isHeld
}
