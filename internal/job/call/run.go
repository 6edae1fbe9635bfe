package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cb/internal/breaker"
	"cb/internal/config"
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

	o := outcome{event: ev, recorded: recorded, code: last.exit.Code}
	if ev.Reason == breaker.BadOutput {
		o.code = cmp.Or(o.code, 1)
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
	if s.Timeout > 0 || c.takesLocks() {
		command.Tree = proc.NewTree()
	}
	judged := len(s.FailOn) > 0 || s.FailOnStderr
	switch {
	case s.Capture:
		command.Output = proc.NewOutput(proc.Capture, c.Streams, c.Log.Warn)
	case s.Keep != config.KeepNone || judged:
		command.Output = proc.NewOutput(proc.PassOn, c.Streams, c.Log.Warn)
	default:
		return command
	}
	command.Output.Merged = s.IsLine() && !judged && c.Streams.AreOne()
	return command
}

// record saves the result, and only then lets the next run in. If it cannot, it gives the
// event that would have been, as far as that is known without the circuit.
func (c *Call) record(g *grant, last *attempt, output *proc.Output) (_ breaker.Event, recorded bool) {
	ctx, cancel := c.Client.Within(context.Background())
	defer cancel()
	defer g.release(ctx)
	if !g.unguarded {
		save := func(result breaker.Judged, kept *store.KeptOutput) (breaker.Event, error) {
			return c.apply(ctx, store.Change{Op: new(c.finishOp(g.run.ID, g.ticket, result)), Registration: g.registration, Lease: g.lease, Output: kept})
		}
		detailed := c.withDetails(last, output)
		ev, err := save(detailed, c.keptOutput(&last.result, output))
		if errors.Is(err, store.ErrNoRoom) && detailed != last.result { // the record and each alert hold the end of the output
			c.Log.Warn(fmt.Errorf("the run's output was not kept: %w", err))
			ev, err = save(last.result, nil)
		}
		if err == nil {
			return ev, true
		}
		c.Log.Warn(fmt.Errorf("the result is not recorded: %w", c.Client.Named(err)))
	}
	return breaker.Event{Entry: last.result.Entry()}, false
}

// withDetails gives the result with what is stored of a failure for its alerts.
func (c *Call) withDetails(last *attempt, output *proc.Output) breaker.Judged {
	result := last.result
	if result.Outcome != breaker.Failure {
		return result
	}
	result.Details.Signal = report.SignalName(last.exit.Signal)
	if c.Settings.Private {
		return result
	}
	if result.Reason == breaker.BadOutput {
		result.Details.Match = last.match
	}
	if last.exit.Err != nil {
		result.Details.Output = last.exit.Err.Error()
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
	if keep := c.Settings.Keep; keep == config.KeepNone || keep == config.KeepFailures && result.Outcome != breaker.Failure {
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
	case breaker.Ignored:
		ping.Line = report.Ignored(result.Entry())
	case breaker.Failure:
		ping.Line = c.cause(last, !c.Settings.Private)
		if c.Settings.Keep != config.KeepNone {
			ping.Output, _ = output.End()
		}
	default:
	}
	return ping
}
