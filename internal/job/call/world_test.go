package call

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/console"
	"cb/internal/job/proc"
	"cb/internal/job/secret"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/file"
)

// The exit codes of a call whose job ran, that was skipped, that cb refused, and that TERM stopped.
const ran, skipped, refused, terminated = 7, 75, 125, 143

// world is all that a call on the circuit j touches: a real state file, a clock that jumps, and a
// command that exits with the code ran. Each use of one of them is a step.
type world struct {
	store.Store // the file, for what a test does behind the call's back

	t    *testing.T
	call *Call
	said strings.Builder
	now  time.Time
	exit proc.Exit

	steps  []string
	before func(step string) fault // is called before each step
	seen   breaker.Circuit         // as the call last read or changed it
	leases int                     // taken and not released
}

// fault is what goes wrong with a step of the store.
type fault string

const (
	none       fault = ""
	fails      fault = "fails"
	losesReply fault = "loses its reply"
)

func newWorld(t *testing.T, path string, flags config.Flags) *world {
	all := config.Flags{config.Store: path, config.FileFlag: os.DevNull, "threshold": "1"}
	maps.Copy(all, flags)
	settings, err := config.Source{Flags: all, Getenv: os.Getenv}.Load(config.Run, config.Circuit{Name: "j"})
	testbed.Must(t, err)
	w := &world{t: t, now: time.Now(), exit: proc.Exit{Code: ran}, before: func(string) fault { return none }}
	log := console.Log{W: &w.said}
	cs, err := client.Open(client.Options{Where: settings.Location().Where, Timeout: settings.StoreTimeout, Warn: log.Warn})
	testbed.Must(t, err)
	w.Store, cs.Store = cs.Store, steppedStore{cs.Store, w}
	w.call = &Call{
		Name: "j", Args: []string{"job"}, Settings: settings, Client: cs, Log: log, Streams: proc.NewStreams(),
		Secrets: func() *secret.Set { return nil }, Signals: proc.NewSignals(func(proc.Stop) {}), Clock: w,
		Runner: func(proc.Command, *proc.Signals) proc.Exit {
			w.step("attempt")
			return w.exit
		},
	}
	return w
}

func (w *world) step(name string) fault {
	w.steps = append(w.steps, name)
	return w.before(name)
}

func (w *world) count(step string) (n int) {
	for _, name := range w.steps {
		if name == step {
			n++
		}
	}
	return n
}

func (w *world) run() int {
	code, err := w.call.Run()
	if _, isStop := errors.AsType[proc.Stop](err); isStop {
		return terminated
	} else if err != nil {
		return refused
	}
	return code
}

func (w *world) Now() time.Time { return w.now }

func (w *world) Sleep(ctx context.Context, length time.Duration) error {
	w.step("sleep")
	w.now = w.now.Add(max(length, 0))
	return context.Cause(ctx)
}

func (w *world) circuit() *breaker.Circuit {
	l, err := w.Read(w.t.Context(), []string{"j"})
	testbed.Must(w.t, err)
	return &l.Circuits[0]
}

func (w *world) do(op breaker.Op) {
	_, err := w.Apply(w.t.Context(), store.Change{Name: "j", Op: op})
	testbed.Must(w.t, err)
}

func (w *world) hold() { w.do(&breaker.PutOnHold{Manual: breaker.Manual{Running: true}}) }

// loseRun leaves the registration of a run that has lasted for a second. The kernel does not show a
// process its own locks, so a registration that another Store has made passes for a dead run's.
func (w *world) loseRun(id uint64) {
	run := breaker.Run{ID: id, Circuit: "j"}
	view, err := file.Open(w.String(), store.Options{}).Query(w.t.Context(), store.Query{Name: "j", Run: &run})
	testbed.Must(w.t, err)
	run.Ticket = breaker.Ticket{Created: view.Circuit.Created, Generation: view.Circuit.Generation, Began: view.Now}
	testbed.Must(w.t, view.Registration.Heartbeat(w.t.Context(), run))
}

// steppedStore is the store as the call gets it.
type steppedStore struct {
	store.Store
	w *world
}

func stepOf[T any](w *world, name string, do func() (T, error), arrived func(T)) (nothing T, _ error) {
	switch w.step(name) {
	case none:
		answer, err := do()
		if err == nil {
			arrived(answer)
		}
		return answer, err
	case losesReply:
		_, _ = do()
	case fails:
	}
	return nothing, errors.New("injected fault")
}

func (s steppedStore) Query(ctx context.Context, q store.Query) (store.View, error) {
	var made store.Registration
	view, err := stepOf(s.w, "query", func() (view store.View, err error) {
		view, err = s.Store.Query(ctx, q)
		made = view.Registration
		return view, err
	}, func(view store.View) { s.w.seen = view.Circuit })
	if err != nil && made != nil {
		made.Release(ctx) // a store leaves no registration behind that its caller does not know of
	}
	return view, err
}

func (s steppedStore) Read(ctx context.Context, names []string) (store.Listing, error) {
	return stepOf(s.w, "read", func() (store.Listing, error) { return s.Store.Read(ctx, names) }, func(l store.Listing) { s.w.seen = l.Circuits[0] })
}

func (s steppedStore) Apply(ctx context.Context, change store.Change) (breaker.Event, error) {
	name := "finish"
	switch change.Op.(type) {
	case *breaker.Request:
		name = "commit"
	case *breaker.Loss:
		name = "loss"
	}
	return stepOf(s.w, name, func() (breaker.Event, error) { return s.Store.Apply(ctx, change) }, func(ev breaker.Event) { s.w.seen = ev.Circuit })
}

func (s steppedStore) LockSlot(ctx context.Context, slots []string, also ...string) (store.Lease, int, error) {
	if s.w.step("lock") != none {
		return nil, 0, errors.New("injected fault")
	}
	lease, slot, err := s.Store.LockSlot(ctx, slots, also...)
	s.w.leases++
	return steppedLease{lease, s.w}, slot, err
}

type steppedLease struct {
	store.Lease
	w *world
}

func (l steppedLease) Check(ctx context.Context) error {
	if l.w.step("check lock") != none {
		return store.ErrLeaseLost
	}
	return l.Lease.Check(ctx)
}

func (l steppedLease) Release(ctx context.Context) {
	l.w.leases--
	l.Lease.Release(ctx)
}

// state is a circuit to call on.
type state struct {
	cooldown string       // of the failure that opens it; "" leaves it closed
	then     func(*world) // comes after that
	refuses  bool
}

var states = map[string]state{
	"closed":       {},
	"half-open":    {cooldown: "1ns"},
	"open":         {cooldown: "1h", refuses: true},
	"open in runs": {cooldown: "2runs", refuses: true},
	"held":         {then: (*world).hold, refuses: true},
	"in a trial": {cooldown: "1ns", refuses: true, then: func(w *world) {
		w.do(&breaker.Request{Caller: breaker.Caller{ID: 1, Policy: breaker.Policy{TrialLimit: 1 << 60}}, Prepared: true})
	}},
}

func (s state) create(t *testing.T) (path string) {
	path = filepath.Join(t.TempDir(), "state.db")
	w := newWorld(t, path, config.Flags{"cooldown": cmp.Or(s.cooldown, "1h")})
	w.exit.Code = min(len(s.cooldown), 1)
	w.run()
	if s.then != nil {
		s.then(w)
	}
	return path
}
