package proc

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// Run reaps every child, so none of these tests is parallel.

func ignoreStop(Stop) {}

func runScript(t *testing.T, script string, change func(*Command)) (Exit, *Output) {
	signals, c := NewSignals(ignoreStop), Script(script, nil)
	c.Output = NewOutput(Capture, Streams{}, func(err error) { t.Error(err) })
	if change != nil {
		change(&c)
	}
	exit := c.Run(signals)
	c.Output.Finish(false, signals)
	return exit, c.Output
}

func TestHowACommandEnded(t *testing.T) {
	for script, want := range map[string]Exit{
		"exit 3":        {Code: 3},
		"kill -USR1 $$": {Code: breaker.CodeSignal + int(syscall.SIGUSR1), Signal: syscall.SIGUSR1},
	} {
		exit, _ := runScript(t, script, nil)
		if exit.Code != want.Code || exit.Signal != want.Signal || exit.Usage.MaxRSS < 100<<10 || exit.Duration <= 0 {
			t.Errorf("%s: %+v", script, exit)
		}
	}
}

func TestATimeoutEndsTheWholeTree(t *testing.T) {
	tree := NewTree()
	exit, _ := runScript(t, "(trap '' TERM; sleep 600) & sleep 600", func(c *Command) { c.Tree, c.Timeout = tree, 50*time.Millisecond })
	if exit.Code != breaker.CodeTimedOut || exit.Survivors || tree.IsAlive() {
		t.Errorf("%+v, and the tree is alive: %v", exit, tree.IsAlive())
	}
}

func TestTheEndsOfTheStreams(t *testing.T) {
	const script = "echo a; echo b >&2; echo c"
	_, apart := runScript(t, script, nil)
	if stdout, stderr := apart.Ends(); stdout != "a\nc\n" || stderr != "b\n" || apart.LastError() != stderr {
		t.Errorf("apart they are %q and %q", stdout, stderr)
	}
	_, merged := runScript(t, script, func(c *Command) { c.Output.Merged = true })
	if got := merged.LastError(); got != "a\nb\nc\n" {
		t.Errorf("merged they are %q", got)
	}
}

func TestWhatNeedsAShellGetsAHint(t *testing.T) {
	for word, want := range map[string]bool{"cd": true, "LANG=C": true, "ls /tmp | wc": true, "no-such-program": false, "./no/such": false} {
		exit := Command{Args: []string{word}}.Run(NewSignals(ignoreStop))
		if exit.Code != breaker.CodeNotFound || strings.Contains(hint.Of(exit.Err), "sh -c") != want {
			t.Errorf("%q: exit code %d and the hint %q", word, exit.Code, hint.Of(exit.Err))
		}
	}
}

func TestWhatStopsACallWithNoCommand(t *testing.T) {
	for sig, stops := range map[syscall.Signal]bool{
		syscall.SIGHUP: true, syscall.SIGINT: true, syscall.SIGTERM: true, syscall.SIGQUIT: true, syscall.SIGALRM: true, syscall.SIGABRT: true,
		syscall.SIGUSR1: false, syscall.SIGWINCH: false,
	} {
		obeyed := false
		signals := NewSignals(func(Stop) { obeyed = true })
		ctx := signals.Watch()
		signals.Shield()
		signals.Handle(sig)
		if (context.Cause(ctx) == Stop(sig)) != stops || obeyed {
			t.Errorf("%v while shielded: the cause is %v, and obeyed is %v", sig, context.Cause(ctx), obeyed)
		}
		signals.Release()
		if signals.Handle(sig); obeyed != stops {
			t.Errorf("%v once released: obeyed is %v", sig, obeyed)
		}
	}
}
