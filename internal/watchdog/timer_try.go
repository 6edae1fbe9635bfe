package watchdog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/cron/timers"
	"cb/internal/notify/destination"
	"cb/internal/notify/outbox"
)

// try is a start of a timer's service by a person.
type try struct {
	unit  string
	began time.Time
}

func (t *try) made(unit string, r *timers.Run) bool {
	return t != nil && t.unit == unit && r.Began.After(t.began)
}

// TryTimer starts the service of a circuit's timer, and waits for it. It then writes the end of the
// output, records the run, and gives its exit code.
func (w *Watchdog) TryTimer(c *breaker.Circuit, output io.Writer) (code int, _ error) {
	p := w.newTimerPass()
	if c.Timer.Host != p.host {
		return 0, fmt.Errorf("%s is a timer of the host %s", c.Name, c.Timer.Host)
	}
	p.try = &try{c.Timer.Unit, time.Now()}
	service, run, err := timers.Start(context.Background(), c.Timer.Unit)
	if err != nil {
		return 0, err
	}
	const shown = 1 << 20 // bytes
	text, _, err := service.Output(run, time.Time{}, shown)
	if err != nil {
		p.warn(err)
	}
	fmt.Fprint(output, text)

	trouble, err := p.run()
	if err = cmp.Or(err, trouble); err != nil {
		p.warn(fmt.Errorf("the next pass of the watchdog will record the run: %w", err))
	}
	to := slices.Concat(w.Settings.Settings.Destinations(), p.timerSettings(c.Name).Mentioned)
	w.Sender.Send(outbox.Item{Circuit: *p.circuit(c.Name), Now: p.now, To: destination.Distinct(to)})
	return run.Judge(&breaker.Judge{}).ExitCode, nil
}
