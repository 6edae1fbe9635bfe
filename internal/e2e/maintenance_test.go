package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestHoldWaitsForTheRunsThatAreGoing(t *testing.T) {
	onEachStore(t, func(r *rig) {
		first, finishFirst := r.going("first", "", 0) // the circuit has no record yet
		second, finishSecond := r.going("second", "", 0)
		host, _ := os.Hostname()
		names := func(p *process) string { return fmt.Sprintf("j: still running: pid %d on %s", p.Process.Pid, host) }
		r.cb("hold", "j", "--wait", "50ms").exits(1).says(3, names(first), names(second))
		equal(r, "the state after giving up", r.status().State, "held")
		r.cb("hold", "j", "--wait", "0").exits(1)
		r.cb("hold", "j", "--wait", "off").exits(0)

		finishFirst()
		r.cb("hold", "j", "--for", "200ms", "--wait", "1h").exits(1).says(3, "the hold has ended", names(second))

		hold := r.sh("cb hold 'j*' --wait 1h && test ! -e second")
		until(r, "the circuit is held", func() bool { return r.status().State == "held" })
		finishSecond()
		hold.exits(0)
	})
}

func TestHoldGivesUpWaitingWhenOneOfItsHoldsIsGone(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"resume", "reset", "forget"} {
		t.Run(verb, func(t *testing.T) {
			onEachStore(t, func(r *rig) {
				r.going("gate", "", 0)
				r.cb("run", "-n", "k", "--", "true").exits(0)
				hold := r.cb("hold", "j", "k", "--wait", "1h")
				until(r, "both are held", func() bool { return r.circuits("k")[0].State == "held" })
				r.cb(verb, "k").exits(0)
				hold.exits(1).says(4, "k: the hold has ended", "j: still running")
			})
		})
	}
}

// Each job fails if, at its beginning or its end, hold --wait has returned and the hold stands.
func TestNoRunOutlastsHoldWaitHoweverManyRaceIt(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.job("", "true").exits(0)
		r.write("gate", "")
		var callers []*process
		for _, flags := range []string{"", "", "--wait 50ms", "--observe", "--lock disk", "--min-interval 1ns"} {
			const job = `[ -e drained ] && echo began >>caught; printf x >>ran; sleep .01; [ ! -e drained ] || echo ended >>caught`
			callers = append(callers, r.sh(fmt.Sprintf("while [ -e gate ]; do cb run -q -n j %s -- sh -c '%s'; done; true", flags, job)))
		}
		for range 10 {
			ran := len(r.read("ran"))
			until(r, "runs begin", func() bool { return len(r.read("ran")) > ran })
			r.sh("cb hold j --wait 5m && : >drained").exits(0)
			skips := r.status().Totals.Skips
			until(r, "the callers are turned away", func() bool { return r.status().Totals.Skips >= skips+len(callers) })
			must(r, os.Remove(r.path("drained")))
			r.cb("resume", "j").exits(0)
		}
		must(r, os.Remove(r.path("gate")))
		for _, p := range callers {
			p.exits(0).says(0)
		}
		equal(r, "runs during maintenance", r.read("caught"), "")
	})
}

func TestAFailureOutlastsAHundredSuccesses(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.job("", "exit 9").exits(9)
		r.sh("for i in " + strings.Repeat("x ", 101) + "; do cb run -n j -- true || exit; done").exits(0)
		equal(r, "failures in the history", strings.Count(r.cb("history", "j").exits(0).stdout.String(), "failure"), 0)
		equal(r, "failures with --failed", strings.Count(r.cb("history", "j", "--failed").exits(0).stdout.String(), "failure     9"), 1)
	})
}

// screenOf gives what a command prints on a terminal of 80 columns.
func (r *rig) screenOf(command string) string {
	r.Helper()
	t := r.terminal("sh", "-c", "read go; "+command+"; echo THE END")
	must(r, pty.Setsize(t.keyboard, &pty.Winsize{Cols: 80, Rows: 24}))
	t.press("\n")
	t.expect("THE END")
	t.exits(0)
	return strings.ReplaceAll(strings.TrimPrefix(t.screen[:t.unread-len("THE END")], "\r\n"), "\r\n", "\n")
}

func TestTheViewsFitATerminalAndLoseNothing(t *testing.T) {
	r := newRig(t).with("NO_COLOR=1")
	const long, words = "sync/customers-to-the-warehouse-eu", 30
	text := strings.Repeat("word ", words)
	r.cb("run", "-n", long, "-q", "--threshold", "1", "--retry", "1", "--retry-delay", "1ms", "--", "sh", "-c", "echo "+text+"; exit 1").exits(1)
	r.job("--needs "+long, "true").exits(skipped)
	r.cb("hold", "j", "--reason", text).exits(0)
	for command, want := range map[string]int{"status": 0, "status j": words, "status " + long: words, "history": words, "history j": words} {
		screen := r.screenOf("cb " + command)
		for line := range strings.Lines(screen) {
			if len(line) > 80+len("\n") {
				t.Errorf("cb %s has the line %q", command, line)
			}
		}
		equal(t, "the words of cb "+command, strings.Count(screen, "word"), want)
	}
	equal(t, "lines in a pipe", strings.TrimSpace(r.screenOf("cb history | wc -l")), strconv.Itoa(1+3))
}

func TestAnEmptyListIsExplainedOnATerminal(t *testing.T) {
	r := newRig(t)
	r.job("", "true").exits(0)
	equal(t, "the screen", r.screenOf("cb status --failing; cb ps; cb history --failed"),
		"cb: no circuit is failing\ncb: no run is going\ncb: no failures in the last 1d\n")
}

func TestKeptOutputIsEscapedOnATerminal(t *testing.T) {
	r := newRig(t)
	r.job("--quiet", `printf 'a\tb\n\033[2Jc\r'; exit 3`).exits(3)
	heading, output, _ := strings.Cut(r.screenOf("cb logs j"), "\n")
	equal(t, "the output", output, "a\tb\n\\x1b[2Jc\\r\n")
	if !strings.HasPrefix(heading, "cb: j: failure with exit code 3 at ") {
		t.Errorf("the heading is %q", heading)
	}
}
