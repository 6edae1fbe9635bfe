package call

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/human"
	"cb/internal/job/proc"
	"cb/internal/notify/alert"
	"cb/internal/view/report"
	"cb/store"
)

// run runs the job and records its result. From its start until the result is safe, no
// signal ends cb.
func (c *Call) run(stopped context.Context, g *grant, pings *alert.Pings) outcome {
	proc.ReserveThreads()
	c.Signals.Shield()
	if g.ticket.Trial != 0 && g.registration == nil {
		c.Log.Warn(fmt.Errorf("this trial could not be registered in the store %s: if cb is killed, it keeps its slot until --trial-limit", c.Client))
	}
	command := c.command()
	heartbeat := startHeartbeat(g)
	pings.Start(g.run.ID)

	last := c.attemptAll(stopped, g, command, heartbeat)

	heartbeat.stop()
	pings.End(g.run.ID, c.pingOf(&last, command.Output)) // it waits neither for the store nor for a hook
	ev, recorded := c.record(g, &last, command.Output)

	o := outcome{event: ev, recorded: recorded, ran: true, code: last.exit.Code}
	if ev.Reason == breaker.BadOutput && (o.code == 0 || last.lostData) {
		o.code = 1
	}
	// A command that lived through Ctrl-C has dealt with it. One that came too late for it has not been dealt with.
	o.ctrlC = last.exit.DiedOfCtrlC || !last.exit.Interrupted && c.Signals.Interrupted()
	o.output, o.lines = c.describeRun(&ev, recorded, &last, command.Output)
	return o
}

// command is the job. Its output goes through cb only if a setting calls for that.
func (c *Call) command() proc.Command {
	s := c.Settings
	command := proc.Command{Args: c.Args, Timeout: s.Timeout, EndSignal: s.TimeoutSignal, KillAfter: s.KillAfter}
	if isGuarded := s.Timeout > 0 || c.takesLocks(); isGuarded || s.IsLine() {
		command.Tree, command.OnlyAfterTerm = proc.NewTree(), !isGuarded // a shell passes no TERM on
	}
	judged := len(s.FailOn) > 0 || s.FailOnStderr
	switch {
	case s.Capture:
		command.Output = proc.NewOutput(proc.Capture, c.Streams, c.Log.Warn)
	case s.Keep != config.KeepNone || judged || c.readsLineOutput():
		command.Output = proc.NewOutput(proc.PassOn, c.Streams, c.Log.Warn)
	case s.Retry > 0 && c.Streams.StdoutIsDump(): // only what has passed through cb is sure to be the attempt's own
		command.Output = proc.NewOutput(proc.PassOn, c.Streams, c.Log.Warn)
		command.Output.OnlyStdout = true
	default:
		return command
	}
	command.Output.Merged, command.Output.Secrets = s.IsLine() && !judged && c.Streams.AreOne(), c.Secrets
	return command
}

// record saves the result, and only then lets the next run in. If it cannot, it gives the
// event that would have been, as far as that is known without the circuit.
func (c *Call) record(g *grant, last *attempt, output *proc.Output) (_ breaker.Event, recorded bool) {
	ctx, cancel := c.Client.Within(context.Background())
	defer cancel()
	defer g.release(ctx)
	if !g.unguarded {
		ev, err := c.saveWhatFits(ctx, g, c.withDetails(last, output), c.keptOutput(&last.result, output))
		if err == nil {
			return ev, true
		}
		c.Log.Warn(fmt.Errorf("the result is not recorded: %w", c.Client.Named(err)))
	}
	return breaker.Event{Entry: last.result.Entry()}, false
}

// saveWhatFits saves a result. The record and each alert hold the end of a failure's output,
// so a store that is short of room is offered less and less of that.
func (c *Call) saveWhatFits(ctx context.Context, g *grant, result breaker.Judged, kept *store.KeptOutput) (breaker.Event, error) {
	const fewLines = 240 // bytes
	asked := c.Settings.KeepIsChosen()
	versions := slices.Compact([]breaker.Judged{result, shortened(result, fewLines), shortened(result, 0)})
	for i := 0; ; i++ {
		ev, err := c.apply(ctx, store.Change{
			Op: new(c.finishOp(g.run.ID, g.ticket, versions[i])), Registration: g.registration, Lease: g.lease,
			Output: kept, OutputAsked: asked, Reducible: versions[i] != shortened(versions[i], fewLines),
		})
		if !errors.Is(err, store.ErrNoRoom) || i == len(versions)-1 {
			return ev, err
		}
		if kept != nil && asked {
			c.Log.Warn(fmt.Errorf("the run's output was not kept: %w", c.Client.Named(err)))
		}
		kept = nil
	}
}

// shortened gives a result with at most so many bytes of each text that the job wrote.
func shortened(result breaker.Judged, limit int) breaker.Judged {
	result.LastError = human.Tail(result.LastError, limit)
	result.Details.Output = human.Tail(result.Details.Output, limit)
	result.Details.Match = human.Head(result.Details.Match, limit)
	return result
}

// withDetails gives the result with what is stored of a failure, or of a guard's skip, for its alerts.
func (c *Call) withDetails(last *attempt, output *proc.Output) breaker.Judged {
	const longestGuard = 200 // bytes
	result := last.result
	if result.Guard = ""; last.result.Guard != "" && !c.Settings.Private {
		result.Guard = c.Secrets().Head(last.result.Guard, longestGuard)
	}
	if result.Outcome != breaker.Failure {
		return result
	}
	result.Details.Signal = report.SignalName(last.exit.Signal)
	if c.Settings.Private {
		return result
	}
	result.Details.Scripts = last.scripts
	if result.Reason == breaker.BadOutput {
		result.Details.Match = last.match
	}
	if last.exit.Err != nil {
		result.Details.Output = c.Secrets().Text(last.exit.Err.Error())
	} else if c.Settings.Keep != config.KeepNone {
		if stdout, stderr := output.Ends(); stderr != "" {
			result.Details.Output = stdout
		}
		result.LastError = output.LastError()
	}
	return result
}

// keptOutput gives the output to store for cb logs, or nil.
func (c *Call) keptOutput(result *breaker.Judged, output *proc.Output) *store.KeptOutput {
	if keep := c.Settings.Keep; keep == config.KeepNone || result.Outcome == breaker.Skipped || keep == config.KeepFailures && result.Outcome != breaker.Failure {
		return nil
	}
	text, cut := output.End()
	if text == "" {
		return nil
	}
	return &store.KeptOutput{Outcome: result.Outcome, ExitCode: result.ExitCode, Host: c.Client.Host, Text: text, Cut: cut}
}

// pingOf is what the monitors are told of a run.
func (c *Call) pingOf(last *attempt, output *proc.Output) alert.Result {
	result := &last.result
	ping := alert.Result{Outcome: result.Outcome, ExitCode: result.ExitCode, Duration: result.Duration}
	switch result.Outcome {
	case breaker.Skipped:
		ping.Line = report.SkippedByLine(result.Reason)
	case breaker.Ignored:
		ping.Line = report.Ignored(result.Entry())
	case breaker.Failure:
		ping.Line = c.Secrets().Text(c.cause(last, !c.Settings.Private))
		if c.Settings.Keep != config.KeepNone {
			ping.Output, _ = output.End()
		}
	default:
	}
	return ping
}
