package e2e

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"cb/internal/test/testbed/rig"
)

// terminal is a program on a pseudo-terminal of its own.
type terminal struct {
	*rig.Process
	keyboard *os.File
	screen   string
	unread   int
}

func onTerminal(r *rig.Rig, argv ...string) *terminal {
	keyboard, tty, err := pty.Open()
	must(r, err)
	defer tty.Close()
	r.Cleanup(func() { keyboard.Close() })
	p := r.With("TERM=xterm", "PS1=$ ").Command(argv...)
	p.Stdin, p.Stdout, p.Stderr, p.SysProcAttr.Setctty = tty, tty, tty, true
	return &terminal{Process: p.Begin(), keyboard: keyboard}
}

func (t *terminal) press(keys string) {
	_, err := t.keyboard.WriteString(keys)
	must(t.Rig, err)
}

// expect reads until the text shows, after whatever was expected before.
func (t *terminal) expect(text string) {
	t.Rig.Helper()
	hung := time.AfterFunc(time.Minute, func() { _ = syscall.Kill(-t.Cmd.Process.Pid, syscall.SIGKILL) })
	defer hung.Stop()
	for buf := make([]byte, 4096); !strings.Contains(t.screen[t.unread:], text); {
		n, err := t.keyboard.Read(buf)
		if t.screen += string(buf[:n]); err != nil {
			t.Rig.Fatalf("no %q on the screen: %q", text, t.screen)
		}
	}
	t.unread += strings.Index(t.screen[t.unread:], text) + len(text)
}

// logSignals is a command that prints each signal as it comes, until TERM.
func logSignals() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	fmt.Println("ready")
	for sig := range signals {
		if fmt.Println("got", sig); sig == syscall.SIGTERM {
			return
		}
	}
}

// untilSignalsAreTaken returns once a process has no signal pending, and no thread that could be handling one.
func untilSignalsAreTaken(r *rig.Rig, pid int) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	if len(threads) == 0 {
		r.Skip("cannot see a process's threads")
	}
	for _, thread := range threads {
		until(r, "the thread sleeps", func() bool {
			status, _ := os.ReadFile(thread)
			return strings.Contains(string(status), "State:\tS") && strings.Contains(string(status), "ShdPnd:\t0000000000000000")
		})
	}
}

func TestAKeyboardSignalArrivesOnce(t *testing.T) {
	term := onTerminal(rig.New(t).With("AS_SIGNAL_LOGGER=1"), "cb", "run", os.Args[0])
	term.expect("ready")
	// While cb is stopped, a copy from it cannot merge with the terminal's own.
	must(t, term.Cmd.Process.Signal(syscall.SIGSTOP))
	term.press("\x03")
	term.expect("got interrupt")
	term.press("\x1c")
	term.expect("got quit")
	must(t, term.Cmd.Process.Signal(syscall.SIGCONT))
	untilSignalsAreTaken(term.Rig, term.Cmd.Process.Pid) // or TERM could overtake them, and Ctrl-C would end cb after the command
	must(t, term.Cmd.Process.Signal(syscall.SIGTERM))
	term.expect("got terminated")
	rig.Equal(t, "signals seen", strings.Count(term.screen, "got"), 3)
	term.Exits(0)
}

func TestCtrlCStopsALoopAndIsNoFailure(t *testing.T) {
	r := rig.New(t)
	term := onTerminal(r, r.Needs("bash"), "-c", `for i in 1 2; do cb run -n j -- cat; echo next; done`)
	term.press("hello\n")
	term.expect("hello\r\nhello")
	term.press("\x03")
	term.Exits(130)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Ignored: 1})
}

func TestPromptsAndJobControlWorkUnderATimeout(t *testing.T) {
	r := rig.New(t)
	r.Write("ask", `printf 'password? '; stty -echo; read x </dev/tty; stty echo; echo "got $x"`)
	term := onTerminal(r, r.Needs("bash"), "--norc", "-i")
	term.press("cb run --timeout 1h -- sh ask\n")
	term.expect("password? ")
	term.press("\x1a")
	term.expect("Stopped")
	term.press("fg\n")
	term.expect("sh ask\r\n")
	term.expect("sh ask\r\n")
	term.press("sesame\n")
	term.expect("got sesame")
	term.press("exit\n")
	term.Exits(0)
}

func TestAPagerKeepsTheTerminalUnderATimeout(t *testing.T) {
	r := rig.New(t)
	r.Write("gate", "")
	r.Write("job", "echo text; "+rig.UntilGone("gate"))
	r.Write("pager", `read page; echo "page of $page"; read key </dev/tty; echo "key $key"; rm gate`)
	term := onTerminal(r, r.Needs("bash"), "--norc", "-i")
	term.press("cb run --timeout 1h -- sh job | sh pager\n")
	term.expect("page of text")
	term.press("q\n")
	term.expect("key q")
	term.press("exit\n")
	term.Exits(0)
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	r := rig.New(t)
	r.Job("", "true").Exits(0)
	for env, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false} {
		term := onTerminal(r.With(env), "sh", "-c", "cb status; echo end")
		term.expect("end")
		rig.Equal(t, "colour with "+env, strings.Contains(term.screen, "\x1b[32mclosed"), want)
	}
}

func TestCtrlCLeavesAlertsToTheNextCall(t *testing.T) {
	r := rig.New(t)
	const pager = "test -e up && echo $CB_EVENT >>sent"
	r.Job("--threshold 1", "exit 1", "--alert-cmd", pager).Exits(1)
	r.Write("up", "")
	term := onTerminal(r, "cb", "run", "-n", "j", "--force", "--alert-cmd", pager, "sh", "-c", "sleep 1; echo due; exec cat")
	term.expect("due")
	term.press("\x03")
	term.Exits(130)
	rig.Equal(t, "sent after Ctrl-C", r.Read("sent"), "")
	r.Job("", "true", "--alert-cmd", pager).ExitCode()
	rig.Equal(t, "sent by the next call", strings.HasPrefix(r.Read("sent"), "opened\n"), true)
}
