package call

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"cb/internal/alert"
	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/proc"
	"cb/internal/report"
	"cb/store"
)

// job is a call that has become a run.
type job struct {
	*Call
	ticket    breaker.Ticket
	unguarded bool
	command   proc.Command
	pings     *alert.Pings // nil without --ping

	began     time.Time
	attemptAt atomic.Int64 // the time from began to the start of the latest attempt
	touchSoon chan struct{}
	stopBeat  func()

	exit     proc.Exit // of the last attempt
	result   breaker.Judged
	cutShort bool  // output still came when cb stopped reading
	noRetry  error // why an attempt that was asked for was not made
}

// begin makes ready all that the run needs.
func (c *Call) begin(d *decision) *job {
	awaitThreads := proc.ReserveThreads()
	c.Signals.Shield()
	s := c.Settings
	j := &job{Call: c, ticket: d.Ticket, unguarded: d.unrecorded(), began: time.Now()}
	j.command = proc.Command{Args: c.Args, Timeout: s.Timeout, EndSignal: s.TimeoutSignal, KillAfter: s.KillAfter}
	if s.Timeout > 0 || len(c.lockKeys()) > 0 {
		j.command.Tree = proc.NewTree()
	}
	if s.Show != config.ShowAll {
		j.command.Output = c.newOutput(proc.HoldBack)
	} else if s.Keep != config.KeepNone {
		j.command.Output = c.newOutput(proc.PassOn)
	}
	if d.Ticket.Trial != 0 && c.mark == nil {
		c.Log.Warn(fmt.Errorf("this trial could not be marked in the store %s: if cb is killed, it keeps its slot until --trial-limit", c.Circuits))
	}
	j.stopBeat = j.beat()
	if j.pings = c.pings(); j.pings != nil {
		j.pings.Start()
	}
	awaitThreads()
	return j
}

func (c *Call) newOutput(handling proc.Handling) *proc.Output {
	output := proc.NewOutput(handling, c.Streams, c.Log.Warn)
	c.outputs = append(c.outputs, output)
	return output
}

// beat touches the run's mark after its first second, and then at a steady pace. A touch that
// fails is not worth a warning: the next may get through, and the result is what counts.
func (j *job) beat() (stop func()) {
	j.touchSoon = make(chan struct{}, 1)
	if j.mark == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	mark, run := j.mark, j.run
	run.Ticket = j.ticket
	beating.Add(1)
	first := time.AfterFunc(time.Second, func() {
		defer beating.Done()
		for ctx.Err() == nil {
			run.Attempt = time.Duration(j.attemptAt.Load())
			_ = mark.Touch(ctx, run)
			select {
			case <-time.After(store.TouchEvery):
			case <-j.touchSoon:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		if cancel(); !first.Stop() {
			beating.Wait()
		}
	}
}

// attempt runs the command, and again for as long as --retry allows and that is of any use.
// The run's result is the last attempt's.
func (j *job) attempt(stopped context.Context) {
	var input proc.Input
	if j.Settings.Retry > 0 {
		input = proc.NoteInput()
	}
	var first time.Time
	for n := 1; ; n++ {
		began := time.Now()
		if n == 1 {
			first = began
		}
		j.exit = j.command.Run(j.Signals)
		j.result = j.Settings.Judge.Judge(breaker.Result{
			ExitCode: j.exit.Code, Duration: j.exit.Duration, TimedOut: j.exit.TimedOut, Interrupted: j.exit.Interrupted,
		})
		j.result.Attempts, j.result.Duration = n, began.Sub(first)+j.exit.Duration
		if j.exit.Err != nil {
			j.Log.Error(j.exit.Err)
		}
		if output := j.command.Output; output != nil {
			j.cutShort = output.Finish(j.result.Outcome == breaker.Failure, j.Signals) || j.cutShort
		}
		if n > j.Settings.Retry || !j.result.WorthRetrying() || !j.pause(stopped, input) {
			return
		}
		j.attemptAt.Store(int64(time.Since(j.began)))
		select {
		case j.touchSoon <- struct{}{}:
		default:
		}
	}
}

// pause comes between two attempts, and reports whether to make the second.
func (j *job) pause(stopped context.Context, input proc.Input) bool {
	s := j.Settings
	if j.noRetry = input.Check(); stopped.Err() != nil {
		j.noRetry = nil
	}
	if j.noRetry != nil || stopped.Err() != nil {
		return false
	}
	left := s.RetryPause(s.RetryDelay, j.result.Attempts, rand.Float64())
	if s.Show == config.ShowAll {
		j.Log.Printf("%s", report.Retrying(j.result.Attempts, s.Retry+1, j.exit.Code, left))
	}
	if j.exit.Signal != 0 {
		left = max(left, 50*time.Millisecond) // a signal to the whole group can reach cb after it has killed the command
	}
	// The circuit is read during a long pause too, so that `hold --wait` need not sit it out.
	for end := time.Now().Add(left); ; {
		if sleep(stopped, min(time.Until(end), time.Second)) != nil {
			return false
		}
		if j.noRetry = j.circuitStopsRetries(stopped); j.noRetry != nil || stopped.Err() != nil {
			return false
		}
		if time.Until(end) <= 0 {
			j.noRetry = input.Rewind()
			return j.noRetry == nil
		}
	}
}

// circuitStopsRetries gives nil if the store does not answer soon, since the job comes first.
func (j *job) circuitStopsRetries(ctx context.Context) error {
	if j.unguarded {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	l, err := j.Circuits.Read(ctx, j.Name)
	if err != nil || !l.Circuits[0].StopsRetries(&j.by.Policy, j.ticket, l.Now) {
		return nil
	}
	return fmt.Errorf("the circuit is %s now", l.Circuits[0].Status(l.Now).State)
}

// outputEnd gives the end of what the run wrote, if that came through cb.
func (j *job) outputEnd() string {
	if j.command.Output == nil {
		return ""
	}
	text, _ := j.command.Output.End()
	return text
}

// finish records the result, and only then lets the next run in. If it cannot record it, it
// gives the event that would have been, as far as that is known without the circuit.
func (j *job) finish() (ev breaker.Event, recorded bool) {
	j.stopBeat()
	ctx, cancel := j.Circuits.Within(context.Background())
	defer cancel()
	var err error
	if !j.unguarded {
		output := j.keep()
		ev, err = j.apply(ctx, store.Change{Op: new(j.finishing(j.ticket, j.result)), Mark: j.mark, Lease: j.lease, Output: output})
	}
	j.release(ctx)

	// A Ctrl-C that came too late for the command should still stop the caller's loop.
	j.ctrlC = !j.exit.Interrupted && j.Signals.Interrupted()
	if err != nil {
		j.Log.Warn(fmt.Errorf("the result is not recorded: %w", j.Circuits.Named(err)))
	}
	if j.unguarded || err != nil {
		return breaker.Event{Entry: j.result.Entry()}, false
	}
	return ev, true
}

// keep gives the output to store, if any, and puts a failure's last error into the result.
func (j *job) keep() *store.Output {
	failed, keep := j.result.Outcome == breaker.Failure, j.Settings.Keep
	if keep == config.KeepNone || keep == config.KeepFailures && !failed {
		return nil
	}
	if failed {
		j.result.LastError = j.command.Output.LastError()
	}
	text, cut := j.command.Output.End()
	if text == "" {
		return nil
	}
	return &store.Output{Outcome: j.result.Outcome, ExitCode: j.result.ExitCode, Host: j.by.Host, Text: text, Cut: cut}
}
