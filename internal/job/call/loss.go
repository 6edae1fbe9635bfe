package call

import (
	"context"
	"errors"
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

// recordLoss records lost runs as a death by KILL, by this call's rules. That comes before the call
// decides, since it can open the circuit. The runs of one crash can come to light one by one, and
// are still one failure.
func (a *admission) recordLoss() (step, error) {
	ctx, cancel := a.Client.Within(a.stopped)
	defer cancel()
	result := a.Settings.Judge.Judge(breaker.Result{ExitCode: breaker.CodeKilled})
	if slices.ContainsFunc(a.losses, func(ev breaker.Event) bool { return ev.Outcome == breaker.Failure }) {
		result.Outcome = breaker.Ignored
	}
	a.lossTries--
	op := &breaker.Loss{Finish: a.finishOp(a.request.ID, breaker.Ticket{}, result), Runs: a.lost}
	loss, err := a.apply(ctx, store.Change{Op: op, Lost: a.lost})
	if err != nil {
		if !errors.Is(err, store.ErrNotLost) {
			a.lossTries = 0 // they are left to a later call
		}
		return stepBegin, nil
	}
	a.losses, a.refusal, a.view = append(a.losses, loss), nil, store.View{Circuit: loss.Circuit, Now: loss.Now}
	_ = a.ask() // for the refusal that stands if the store fails before the call has asked again
	return stepBegin, a.announceLoss(a.stopped, &loss, a.pings)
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
