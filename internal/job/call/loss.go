package call

import (
	"context"
	"slices"

	"cb/internal/breaker"
	"cb/internal/job/proc"
	"cb/internal/notify/alert"
	"cb/internal/notify/outbox"
	"cb/internal/view/report"
	"cb/store"
)

// mostLossTries is how often one call stops to record lost runs. More are left to the next.
const mostLossTries = 5

// lostRuns keeps a call from deciding: these runs must be recorded first, since that can open
// the circuit.
type lostRuns struct {
	runs    []breaker.Run
	request breaker.Request // that was to be decided
}

func (*lostRuns) Error() string { return "the circuit has lost runs" }

// recordLoss records lost runs as a death by KILL, by this call's rules. The runs of one crash
// can come to light one by one, and are still one failure.
func (c *Call) recordLoss(stopped context.Context, lost *lostRuns, earlier []breaker.Event) (breaker.Event, error) {
	ctx, cancel := c.Client.Within(stopped)
	defer cancel()
	result := c.Settings.Judge.Judge(breaker.Result{ExitCode: proc.CodeKilled})
	if slices.ContainsFunc(earlier, func(ev breaker.Event) bool { return ev.Outcome == breaker.Failure }) {
		result.Outcome = breaker.Ignored
	}
	op := &breaker.Loss{Finish: c.finishOp(lost.request.ID, breaker.Ticket{}, result), Runs: lost.runs}
	return c.apply(ctx, store.Change{Op: op, Lost: lost.runs})
}

// refusalAfter gives the refusal that stands if the store fails before the call has asked again.
func refusalAfter(loss *breaker.Event, request breaker.Request) *refusal {
	r := &reading{view: store.View{Circuit: loss.Circuit, Now: loss.Now}, request: request}
	_ = r.ask() // with no answer, nothing stands
	return r.refusalThatStands(nil)
}

// announceLoss pings, runs the hook and prints, all before the call decides for itself.
func (c *Call) announceLoss(stopped context.Context, loss *breaker.Event, pings *alert.Pings) error {
	cause := report.Lost(loss)
	if loss.Outcome == breaker.Failure {
		pings.End(loss.RunID, alert.Result{Outcome: loss.Outcome, ExitCode: loss.ExitCode, Duration: loss.Duration, Line: cause})
	}
	ctrlC := c.runHook(loss)
	c.Signals.WatchAgain()
	c.print(c.resultLines(loss, c.isShown(loss), cause))
	if ctrlC {
		return proc.CtrlC
	}
	return context.Cause(stopped)
}

// lossAlerts is the sending of the alerts about lost runs. The zero value has none to send.
type lossAlerts struct {
	stored bool // the losses stored some
	sent   chan struct{}
}

// sendLossAlerts sends them beside the job, in case that takes this cb with it too.
//
// It sends only to URLs. cb waits for any child, so a command beside the job could take its exit code.
func (c *Call) sendLossAlerts(losses []breaker.Event) lossAlerts {
	if len(losses) == 0 {
		return lossAlerts{}
	}
	last := &losses[len(losses)-1]
	l := lossAlerts{slices.ContainsFunc(losses, func(ev breaker.Event) bool { return ev.Alerted }), make(chan struct{})}
	go func() {
		defer close(l.sent)
		c.sender().Send(outbox.Item{Circuit: last.Circuit, Now: last.Now, To: c.Settings.Alerts, Stored: l.stored})
	}()
	return l
}

func (l lossAlerts) wait() {
	if l.sent != nil {
		<-l.sent
	}
}
