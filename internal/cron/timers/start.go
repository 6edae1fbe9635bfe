package timers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"cb/internal/breaker"
)

// Start starts a timer's service, waits until it has ended, and gives the run. If the service is
// running already, that is the run.
func Start(ctx context.Context, timer string) (*Service, *Run, error) {
	units, err := show([]string{"Unit"}, timer)
	name := units[timer].get("Unit")
	if err != nil || name == "" {
		return nil, nil, cmp.Or(err, fmt.Errorf("systemd no longer has %s", timer))
	}
	began := time.Now()
	refusal := run(ctx, io.Discard, "systemctl", "start", "--", name) // for a failure, the run says more

	// systemctl --wait would wait for ever for a service that remains active after it has exited.
	service := Service{IsRunning: true}
	for pause := time.Duration(0); service.IsRunning; pause = min(2*pause+10*time.Millisecond, time.Second) {
		time.Sleep(pause)
		seen, err := now()
		if err == nil {
			units, err = show(serviceProperties, name)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		service = newService(units[name], seen)
	}

	if err := flush(); err != nil {
		return nil, nil, err
	}
	entries, err := Latest(name)
	if err != nil {
		return nil, nil, err
	}
	runs, _ := Follow(breaker.Progress{}, entries, &service, false)
	if i := slices.IndexFunc(runs, func(r Run) bool { return r.Ended.After(began) }); i >= 0 {
		return &service, &runs[i], nil
	}
	return nil, nil, cmp.Or(refusal, fmt.Errorf("systemd did not start %s, which is still active from its last run", name))
}
