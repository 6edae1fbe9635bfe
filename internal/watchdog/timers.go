package watchdog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/timers"
	"cb/store"
)

// timerPass is the part of a pass that brings the circuits of systemd's timers up to date.
//
// Each circuit has its own progress through the journal, which changes together with its runs. The
// host's cursor only saves reading. It is stored last, so it is never ahead of any circuit.
type timerPass struct {
	*Watchdog
	host     string                      // "" on a state file, which is one host's whatever its name
	circuits map[string]*breaker.Circuit // those with a timer's name, and the record with the cursor
	damaged  map[string]error
	now      time.Time // by the store's clock
	journal  *timers.Journal
	warn     func(error)
	unread   error // why some of the journal could not be read
	try      *try  // nil unless cb try has started a service
}

// watched is a timer that has a circuit.
type watched struct {
	*timers.Timer
	circuit  *breaker.Circuit
	settings *config.Settings
}

// errOvertaken says that another pass has changed a circuit since this one read it.
var errOvertaken = errors.New("another pass came first")

// watchTimers records the runs of the host's timers. It comes before the circuits are reviewed, which
// sends their alerts, and which meets and tells any lasting fault of the store.
func (p *pass) watchTimers() {
	if !timers.IsBooted() {
		return
	}
	unread, err := p.newTimerPass().run()
	if err != nil {
		p.Log.Warn(fmt.Errorf("the runs of timers are left to the next pass: %w", err))
		return
	}
	p.troubles = append(p.troubles, troubleOf("timers", "", unread))
}

func (w *Watchdog) newTimerPass() *timerPass {
	p := &timerPass{Watchdog: w, circuits: map[string]*breaker.Circuit{}, warn: w.Log.WarnOnce()}
	if !w.Client.Local {
		p.host = w.Client.Host
	}
	return p
}

// cursorName names the record that has the host's cursor.
func (p *timerPass) cursorName() string {
	return strings.TrimSpace(client.OwnPrefix + "journal " + p.host)
}

// run gives what kept it from reading systemd, and any error of the store.
func (p *timerPass) run() (trouble, _ error) {
	defer p.takeTurn()()
	// The circuits come first, so that what systemd says is newer than anything in them.
	if err := p.readCircuits(); err != nil {
		return nil, err
	}
	list, err := timers.List(p.knownUnits())
	if err != nil {
		return fmt.Errorf("systemd's timers cannot be read: %w", err), nil
	}
	all, gone := p.choose(list)
	var services []string
	for _, t := range all {
		if t.circuit.Timer.IsWatched() {
			services = append(services, t.Service.Unit)
		}
	}
	if p.journal, p.unread = timers.ReadJournal(p.circuit(p.cursorName()).Cursor, services); p.unread == nil {
		err = p.updateAll(all)
	}
	for _, g := range gone {
		if err == nil {
			err = p.remove(g)
		}
	}
	if p.unread != nil {
		trouble = fmt.Errorf("the journal cannot be read, so the runs of timers are not recorded: %w", p.unread)
	}
	return trouble, err
}

// updateAll moves the cursor only if every circuit has got as far.
func (p *timerPass) updateAll(all []watched) error {
	isBehind := false
	for _, t := range all {
		if err := p.update(t); errors.Is(err, errOvertaken) {
			isBehind = true
		} else if err != nil {
			return err
		}
	}
	if isBehind || p.unread != nil || p.journal.Cursor == p.circuit(p.cursorName()).Cursor {
		return nil
	}
	_, err := p.Client.Apply(context.Background(), p.cursorName(), &breaker.SaveCursor{Cursor: p.journal.Cursor})
	return err
}

// takeTurn waits a while for another pass, so that this one does not review a circuit whose runs are
// half recorded. Nothing is lost or doubled without the turn.
func (p *timerPass) takeTurn() (release func()) {
	ctx, cancel := p.Client.Within(context.Background())
	defer cancel()
	for {
		lease, err := p.Client.Store.Lock(ctx, store.TimersKey(p.host))
		if err == nil {
			return func() {
				ctx, cancel := p.Client.Within(context.Background())
				defer cancel()
				lease.Release(ctx)
			}
		}
		if _, isTaken := errors.AsType[*store.TakenError](err); !isTaken || ctx.Err() != nil {
			return func() {}
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// readCircuits leaves it to the rest of the pass to report those that are damaged.
func (p *timerPass) readCircuits() error {
	names, err := p.Client.Names()
	if err != nil {
		return err
	}
	names = append(slices.DeleteFunc(names, func(name string) bool { return !breaker.IsTimerName(name) }), p.cursorName())
	slices.Sort(names)
	p.damaged = map[string]error{}
	for batch := range slices.Chunk(names, store.Batch) {
		l, err := p.Client.Read(context.Background(), batch...)
		if bad, is := errors.AsType[*store.UnreadableError](err); is {
			maps.Copy(p.damaged, bad.Causes)
		} else if err != nil {
			return err
		}
		for i := range l.Circuits {
			p.circuits[l.Circuits[i].Name] = &l.Circuits[i]
		}
		p.now = l.Now
	}
	return nil
}

// circuit is blank if there is no record.
func (p *timerPass) circuit(name string) *breaker.Circuit {
	return cmp.Or(p.circuits[name], &breaker.Circuit{Name: name})
}

func (p *timerPass) knownUnits() (units []string) {
	for _, c := range p.circuits {
		if c.Timer.IsWatched() && c.Timer.Host == p.host {
			units = append(units, c.Timer.Unit)
		}
	}
	return units
}

// circuitOfTimer gives timer/NAME. If another host on the server has that, it gives timer/NAME/HOST.
func (p *timerPass) circuitOfTimer(unit string) *breaker.Circuit {
	plain := p.circuit(breaker.TimerPrefix + strings.TrimSuffix(unit, ".timer"))
	own := p.circuit(plain.Name + "/" + p.host)
	if own.Exists() || plain.Timer.Host != "" && plain.Timer.Host != p.host {
		return own
	}
	return plain
}

// ended is a circuit whose timer is no longer to be watched.
type ended struct {
	watched
	why string
}

// choose gives the timers to watch, and those that were watched and are not to be.
func (p *timerPass) choose(list []timers.Timer) (all []watched, gone []ended) {
	for i := range list {
		t := watched{Timer: &list[i], circuit: p.circuitOfTimer(list[i].Unit)}
		name, isKnown := t.circuit.Name, t.circuit.Timer.IsWatched()
		t.settings = p.timerSettings(name)
		why := ""
		switch {
		case p.damaged[name] != nil:
			continue
		case !t.IsActive && (!isKnown || !t.IsEnabled), t.IsTransient:
			why = breaker.ReasonTimerGone
		case t.Service.RunsCB, strings.HasPrefix(t.Unit, "cb-watchdog."):
			why = "its service runs cb"
		case t.settings.Schedule != nil && !t.settings.Schedule.IsSet():
			why = "its schedule is off"
		case !isKnown && t.circuit.Job.Kind != breaker.Timer && !t.circuit.LastCall.IsZero():
			p.warn(fmt.Errorf("%s is left out: another job calls the circuit %s", t.Unit, name))
			continue
		case breaker.CheckName(name) != nil:
			p.warn(fmt.Errorf("%s is left out: the name of its circuit %w", t.Unit, breaker.CheckName(name)))
			continue
		}
		if why == "" {
			all = append(all, t)
		} else if isKnown {
			gone = append(gone, ended{t, why})
		}
	}
	return all, gone
}

// timerSettings are those of a line. After a mistake in them, only those of its alerts apply.
func (p *timerPass) timerSettings(name string) *config.Settings {
	circuit := config.Circuit{Name: name, Line: true}
	settings, err := p.Settings.File.Settings(config.Flags{}, config.Run, circuit)
	if err != nil {
		p.warn(err)
		settings, _ = p.Settings.Alerting(circuit) // the mistake has just been told
	}
	return settings
}

func (p *timerPass) remove(t ended) error {
	ev, err := p.Client.Apply(context.Background(), t.circuit.Name, &breaker.RemoveTimer{Caller: p.timerCaller(t.settings), Serial: t.circuit.Timer.Serial})
	if err == nil && ev.Changed {
		p.Log.Printf("%s: no longer watched: %s", t.circuit.Name, t.why)
	}
	return err
}
