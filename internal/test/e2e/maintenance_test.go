package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"

	"cb/internal/test/testbed/rig"
)

func TestHoldWaitsForTheRunsThatAreGoing(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		first, finishFirst := r.Going("first", "", 0) // the circuit has no record yet
		second, finishSecond := r.Going("second", "", 0)
		host, _ := os.Hostname()
		names := func(p *rig.Process) string { return fmt.Sprintf("j: still running: pid %d on %s", p.Process.Pid, host) }
		r.CB("hold", "j", "--wait", "50ms").Exits(1).Says(3, names(first), names(second))
		rig.Equal(r, "the state after giving up", r.Status().State, "held")
		r.CB("hold", "j", "--wait", "0").Exits(1)
		r.CB("hold", "j", "--wait", "off").Exits(0)

		finishFirst()
		r.CB("hold", "j", "--for", "200ms", "--wait", "1h").Exits(1).Says(3, "the hold has ended", names(second))

		hold := r.Sh("cb hold 'j*' --wait 1h && test ! -e second")
		until(r, "the circuit is held", func() bool { return r.Status().State == "held" })
		finishSecond()
		hold.Exits(0)
	})
}

func TestHoldGivesUpWaitingWhenOneOfItsHoldsIsGone(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"resume", "reset", "forget"} {
		t.Run(verb, func(t *testing.T) {
			rig.OnEachStore(t, func(r *rig.Rig) {
				r.Going("gate", "", 0)
				r.CB("run", "-n", "k", "--", "true").Exits(0)
				hold := r.CB("hold", "j", "k", "--wait", "1h")
				until(r, "both are held", func() bool { return r.Circuits("k")[0].State == "held" })
				r.CB(verb, "k").Exits(0)
				hold.Exits(1).Says(4, "k: the hold has ended", "j: still running")
			})
		})
	}
}

// Each job fails if, at its beginning or its end, hold --wait has returned and the hold stands.
func TestNoRunOutlastsHoldWaitHoweverManyRaceIt(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.Job("", "true").Exits(0)
		r.Write("gate", "")
		var callers []*rig.Process
		for _, flags := range []string{"", "", "--wait 50ms", "--observe", "--lock disk", "--min-interval 1ns"} {
			const job = `[ -e drained ] && echo began >>caught; printf x >>ran; sleep .01; [ ! -e drained ] || echo ended >>caught`
			callers = append(callers, r.Sh(fmt.Sprintf("while [ -e gate ]; do cb run -q -n j %s -- sh -c '%s'; done; true", flags, job)))
		}
		for range 10 {
			ran := len(r.Read("ran"))
			until(r, "runs begin", func() bool { return len(r.Read("ran")) > ran })
			r.Sh("cb hold j --wait 5m && : >drained").Exits(0)
			skips := r.Status().Totals.Skips
			until(r, "the callers are turned away", func() bool { return r.Status().Totals.Skips >= skips+len(callers) })
			must(r, os.Remove(r.Path("drained")))
			r.CB("resume", "j").Exits(0)
		}
		must(r, os.Remove(r.Path("gate")))
		for _, p := range callers {
			p.Exits(0).Says(0)
		}
		rig.Equal(r, "runs during maintenance", r.Read("caught"), "")
	})
}

func TestAFailureOutlastsAHundredSuccesses(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.Job("", "exit 9").Exits(9)
		r.Sh("for i in " + strings.Repeat("x ", 101) + "; do cb run -n j -- true || exit; done").Exits(0)
		rig.Equal(r, "failures in the history", strings.Count(r.CB("history", "j").Exits(0).Printed.String(), "failure"), 0)
		rig.Equal(r, "failures with --failed", strings.Count(r.CB("history", "j", "--failed").Exits(0).Printed.String(), "failure     9"), 1)
	})
}

// screenOf gives what a command prints on a terminal of 80 columns.
func screenOf(r *rig.Rig, command string) string {
	r.Helper()
	t := onTerminal(r, "sh", "-c", "read go; "+command+"; echo THE END")
	must(r, pty.Setsize(t.keyboard, &pty.Winsize{Cols: 80, Rows: 24}))
	t.press("\n")
	t.expect("THE END")
	t.Exits(0)
	return strings.ReplaceAll(strings.TrimPrefix(t.screen[:t.unread-len("THE END")], "\r\n"), "\r\n", "\n")
}

func TestTheViewsFitATerminalAndLoseNothing(t *testing.T) {
	r := rig.New(t).With("NO_COLOR=1")
	const long, words = "sync/customers-to-the-warehouse-eu", 30
	text := strings.Repeat("word ", words)
	r.CB("run", "-n", long, "-q", "--threshold", "1", "--retry", "1", "--retry-delay", "1ms", "--", "sh", "-c", "echo "+text+"; exit 1").Exits(1)
	r.Job("--needs "+long, "true").Exits(rig.Skipped)
	r.CB("hold", "j", "--reason", text).Exits(0)
	for command, want := range map[string]int{"status": 0, "status j": words, "status " + long: words, "history": words, "history j": words} {
		screen := screenOf(r, "cb "+command)
		for line := range strings.Lines(screen) {
			if len(line) > 80+len("\n") {
				t.Errorf("cb %s has the line %q", command, line)
			}
		}
		rig.Equal(t, "the words of cb "+command, strings.Count(screen, "word"), want)
	}
	rig.Equal(t, "lines in a pipe", strings.TrimSpace(screenOf(r, "cb history | wc -l")), strconv.Itoa(1+3))
}

func TestAnEmptyListIsExplainedOnATerminal(t *testing.T) {
	r := rig.New(t)
	r.Job("", "true").Exits(0)
	rig.Equal(t, "the screen", screenOf(r, "cb status --failing; cb ps; cb history --failed"),
		"cb: no circuit is failing\ncb: no run is going\ncb: no failures in the last 1d\n")
}

func TestKeptOutputIsEscapedOnATerminal(t *testing.T) {
	r := rig.New(t)
	r.Job("--quiet", `printf 'a\tb\n\033[2Jc\r'; exit 3`).Exits(3)
	heading, output, _ := strings.Cut(screenOf(r, "cb logs j"), "\n")
	rig.Equal(t, "the output", output, "a\tb\n\\x1b[2Jc\\r\n")
	if !strings.HasPrefix(heading, "cb: j: failure with exit code 3 at ") {
		t.Errorf("the heading is %q", heading)
	}
}
