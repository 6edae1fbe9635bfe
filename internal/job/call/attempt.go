package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"cb/internal/breaker"
	"cb/internal/job/match"
	"cb/internal/job/proc"
	"cb/internal/view/report"
)

// attempt is one go at the command.
type attempt struct {
	exit     proc.Exit
	result   breaker.Judged // of the run so far: its attempts, duration and usage cover the earlier ones
	match    string         // the first line that --fail-on or --fail-on-stderr forbids, or why data was not written
	lostData bool           // so the job's own exit code must not pass for a success
	scripts  string         // those that failed under run-parts
	cutShort bool           // in this or an earlier attempt, output still came when cb stopped reading
	noRetry  error          // why another attempt, which --retry allowed, was not made
}

// attemptAll runs the command, and again for as long as --retry allows and that is of any use.
// It gives the last attempt, whose result is the run's.
func (c *Call) attemptAll(stopped context.Context, g *grant, command proc.Command, heartbeat *heartbeat) attempt {
	var input proc.Input
	if c.Settings.Retry > 0 {
		input = proc.NoteInput(0)
	}
	rules := match.NewRules(c.Settings.FailOn, c.Settings.FailOnStderr)
	var earlier attempt
	for began, elapsed := c.Clock.Now(), time.Duration(0); ; elapsed = c.Clock.Now().Sub(began) {
		heartbeat.noteAttempt(elapsed)
		this := c.attempt(command, rules)
		this.result.Attempts += earlier.result.Attempts
		this.result.Duration += elapsed
		this.result.Usage = this.result.Usage.Plus(earlier.result.Usage)
		this.cutShort = this.cutShort || earlier.cutShort
		if this.result.Attempts > c.Settings.Retry || !this.result.WorthRetrying() {
			return this
		}
		pause := c.Settings.RetryPause(c.Settings.RetryDelay, this.result.Attempts, rand.Float64())
		heartbeat.noteAttempt(this.result.Duration + pause) // or the pause could pass for a hang
		if err := c.awaitRetry(stopped, g, &this, pause, command.Tree, input); err != nil {
			if stopped.Err() == nil { // whoever has stopped cb knows why
				this.noRetry = err
			}
			return this
		}
		if err := command.Output.CutBack(); err != nil {
			c.Log.Warn(fmt.Errorf("stdout keeps what the failed attempt wrote: %w", err))
		}
		earlier = this
	}
}

// attempt runs the command once, and judges it. The rules are nil unless its output counts.
func (c *Call) attempt(command proc.Command, rules *match.Rules) (a attempt) {
	var search *match.Search
	if rules != nil {
		search = rules.Search()
		command.Output.Watch = search.Stream
	}
	line := c.watchLine(&command)
	defer line.close()
	a.exit = c.Runner(command, c.Signals)
	if a.exit.Err != nil {
		c.Log.Error(a.exit.Err)
	}
	facts := breaker.Result{
		ExitCode: a.exit.Code, Duration: a.exit.Duration, TimedOut: a.exit.TimedOut,
		Interrupted: a.exit.Interrupted, Terminated: a.exit.Terminated, Steps: line.judge(&a.exit),
	}
	if command.Output != nil {
		a.cutShort = command.Output.Finish(search != nil || c.Settings.Judge.Judge(facts).Outcome == breaker.Failure, c.Signals)
	}
	if search != nil {
		a.match, facts.BadOutput = search.Result(c.Secrets)
	}
	lost := command.Output.LostData()
	if a.lostData = lost != nil; a.lostData {
		a.match, facts.BadOutput = "it could not be written: "+lost.Error(), true
	}
	line.scanLogs()
	facts.Steps = line.judge(&a.exit)
	if a.result = c.Settings.Judge.Judge(facts); a.result.Outcome == breaker.Failure {
		a.scripts = line.keepCause()
	}
	if a.lostData && a.result.Reason != breaker.BadOutput {
		command.Output.TellOfLoss(lost)
	}
	a.result.Usage = breaker.Usage(a.exit.Usage)
	return a
}

// awaitRetry is the pause between two attempts. An error says why there must be no second one.
func (c *Call) awaitRetry(stopped context.Context, g *grant, failed *attempt, pause time.Duration, tree *proc.Tree, input proc.Input) error {
	if err := cmp.Or(context.Cause(stopped), input.Check()); err != nil {
		return err
	}
	if !c.isQuiet() {
		c.Log.Printf("%s", report.Retrying(failed.result.Entry(), c.Settings.Retry+1, pause))
	}
	if failed.exit.Signal != 0 {
		pause = max(pause, 50*time.Millisecond) // a signal to the whole group can reach cb after it has killed the command
	}

	// The circuit is read during a long pause too, so that `hold --wait` need not sit it out.
	// Only the read at the end may take a whole --store-timeout.
	end := c.Clock.Now().Add(pause)
	for left := pause; left > time.Second; left = end.Sub(c.Clock.Now()) {
		if err := c.Clock.Sleep(stopped, time.Second); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(stopped, left-time.Second)
		err := c.checkCircuit(ctx, g)
		cancel()
		if err != nil {
			return err
		}
	}
	if err := c.Clock.Sleep(stopped, end.Sub(c.Clock.Now())); err != nil {
		return err
	}
	if err := cmp.Or(c.checkCircuit(stopped, g), c.checkLocks(stopped, g), context.Cause(stopped)); err != nil {
		return err
	}
	if failed.exit.Survivors && tree.IsAlive() {
		return errors.New("processes of the failed attempt live on, and cb may not end them")
	}
	return input.Rewind()
}

// checkCircuit gives nil if the store does not answer, since the job comes first.
func (c *Call) checkCircuit(ctx context.Context, g *grant) error {
	l, err := c.Client.Read(ctx, c.Name)
	if err != nil || !l.Circuits[0].StopsRetries(&c.Settings.Policy, g.ticket, c.Settings.Force, l.Now) {
		return nil
	}
	return fmt.Errorf("the circuit is %s now", report.State(&l.Circuits[0], l.Now))
}

func (c *Call) checkLocks(ctx context.Context, g *grant) error {
	if g.lease == nil {
		return nil
	}
	ctx, cancel := c.Client.Within(ctx)
	defer cancel()
	return g.lease.Check(ctx)
}
