package client

import (
	"errors"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/store/storetest"
)

// into collects the names of the circuits that a command reports.
func into(names *[]string) func(*breaker.Event) {
	return func(ev *breaker.Event) { *names = append(*names, ev.Circuit.Name) }
}

func (f fixture) hold(words string, length time.Duration) *Selection {
	s := f.choose(words)
	must(f.t, s.Hold(length, "upgrade", func(*breaker.Event) {}))
	return s
}

func (f fixture) forget(words string, idle time.Duration) (gone, spared []string) {
	must(f.t, f.choose(words).Forget(idle, func(name string) { gone = append(gone, name) }, func(name string) { spared = append(spared, name) }))
	return gone, spared
}

func isHeld(c *breaker.Snapshot) any { return c.Hold.Active(c.Now) }

func TestOnlyANameShortensAHold(t *testing.T) {
	f := newFixture(t, "a b c")
	f.hold("a b", 2*time.Hour)
	s := f.hold("* b", time.Hour)
	storetest.Equal(t, "holds", f.describe(s, func(c *breaker.Snapshot) any { return c.Hold.For.Round(time.Hour).Hours() }), "a:2 b:1 c:1")
}

func TestResumeReportsWhatWasHeldOrNamed(t *testing.T) {
	f := newFixture(t, "a b c")
	f.hold("a", 0)
	var done []string
	must(t, f.choose("* c").Resume(into(&done)))
	f.equal("reported", done, "a c")
	storetest.Equal(t, "held", f.describe(f.choose(""), isHeld), "a:false b:false c:false")
}

func TestOnlyANameResetsAHeldCircuit(t *testing.T) {
	f := newFixture(t, "a b c")
	f.hold("a b", 0)
	nobody := func(*breaker.Circuit) []breaker.Destination { return nil }
	must(t, f.choose("* b").Reset(nobody, func(*breaker.Event) {}))
	storetest.Equal(t, "reset", f.describe(f.choose(""), func(c *breaker.Snapshot) any { return !c.LastReset.IsZero() }), "a:false b:true c:true")
}

func TestDrainWaitsOnlyForRunsThatTheHoldDidNotStop(t *testing.T) {
	f := newFixture(t, "a other")
	f.lose("a")
	f.start("other")
	before := f.start("a")
	s := f.hold("a", 0)
	f.start("a") // it will find the hold

	err := s.Drain(0)
	storetest.Equal(t, "it is ErrNotDrained", errors.Is(err, ErrNotDrained), true)
	storetest.FailsWith(t, err, "a: still running")
	before.Release(t.Context())
	must(t, s.Drain(0))
}

func TestDrainFailsAtOnceWhenTheHoldIsGone(t *testing.T) {
	f := newFixture(t, "resumed forgotten expired")
	f.start("resumed")
	held := map[string]*Selection{
		"resumed": f.hold("resumed", 0), "forgotten": f.hold("forgotten", 0), "expired": f.hold("expired", time.Nanosecond),
	}
	must(t, f.choose("resumed").Resume(func(*breaker.Event) {}))
	f.forget("forgotten", 0)
	for name, s := range held {
		storetest.FailsWith(t, s.Drain(time.Hour), name+": the hold has ended")
	}
}

func TestOnlyANameForgetsAHeldCircuit(t *testing.T) {
	f := newFixture(t, "a b c")
	f.hold("a b", 0)
	f.lose("c")
	gone, spared := f.forget("* b", 0)
	f.equal("gone", gone, "b c")
	f.equal("spared", spared, "a")
	f.equal("left, with a record or a run", f.choose("").Names, "a")
}

func TestForgetSparesACircuitThatIsHeldMeanwhile(t *testing.T) {
	f := newFixture(t, "a b")
	f.hold("b", 0)
	// By the time that b is reported, a has been chosen and is not yet deleted.
	must(t, f.choose("*").Forget(0, func(name string) { t.Error("deleted", name) }, func(string) { f.hold("a", 0) }))
	f.equal("left", f.choose("").Names, "a b")
}

func TestForgetOfIdleCircuits(t *testing.T) {
	f := newFixture(t, "held idle lost running")
	f.hold("held", 0)
	f.lose("lost")
	f.start("running")
	gone, _ := f.forget("", time.Hour)
	f.equal("idle for an hour", gone, "")
	gone, spared := f.forget("", time.Nanosecond)
	f.equal("idle at all", gone, "idle lost")
	f.equal("reported as spared", spared, "")
	f.equal("left", f.choose("").Names, "held running")
}
