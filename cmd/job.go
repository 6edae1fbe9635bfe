package cmd

import (
	"io"
	"strings"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/proc"
	"cb/internal/report"
)

// job is the guarded command, and then what became of it.
type job struct {
	*app
	settings *config.Settings
	args     []string

	exit proc.Exit
	held *proc.Output // nil if the output passed through
}

func (j *job) run() breaker.Result {
	if j.settings.Show != breaker.ShowAll {
		j.held = proc.NewOutput(proc.NewStream(1), j.log.W, j.log.Warn)
	}
	j.exit = proc.Command{Args: j.args, Held: j.held, Timeout: j.settings.Timeout, KillAfter: j.settings.KillAfter}.Run(j.signals)
	result := breaker.Result{ExitCode: j.exit.Code, Duration: j.exit.Duration, TimedOut: j.exit.TimedOut, Interrupted: j.exit.Interrupted}
	if j.exit.Err != nil {
		j.log.Error(j.exit.Err)
	}
	if j.held != nil {
		result.Output = j.held.Tail()
	}
	return result
}

// report prints the held output, if the event calls for it, and then cb's own lines.
func (j *job) report(ev breaker.Event) {
	j.signals.Release() // the result is safe, and the reader may be slow
	midLine := j.held != nil && ev.Shown && j.held.Replay()

	var lines strings.Builder
	report.Log{W: &lines, Circuit: j.log.Circuit}.Event(ev, &j.settings.Policy)
	if lines.Len() == 0 {
		return
	}
	if midLine {
		_, _ = io.WriteString(j.log.W, "\n")
	}
	_, _ = io.WriteString(j.log.W, lines.String())
}
