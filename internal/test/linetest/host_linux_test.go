package linetest

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

var (
	must  = testbed.Must
	until = testbed.Until
)

func TestMain(m *testing.M) { rig.Main(m) }

// shells are the values of CB_SHELL under which cb follows a line.
var shells = []string{"dash", "bash", "busybox sh"}

// stubs are the programs that the lines run. Some tell what a job can see of its surroundings.
var stubs = map[string]string{
	"job":     `echo done "$@"`,
	"broken":  `echo partial; echo no route >&2; exit 5`,
	"code":    `exit $1`,
	"sink":    `cat; exit ${1:-0}`,
	"crash":   `kill -KILL $$`,
	"quit":    `kill -TERM $$`,
	"logger":  `cat >>"$HOME/syslog"`,
	"mail":    `echo "$@" >>"$HOME/mailbox"`,
	"files":   `exec ls /proc/self/fd`,
	"vars":    `env | sort`,
	"setting": `grep '^Sig[IB]' /proc/self/status; ulimit -n; umask; pwd`,
	"parent":  `case $PPID:$(cat /proc/$PPID/comm) in $TEST_PID:*|*:cb) echo the caller;; *) cat /proc/$PPID/comm;; esac`,
	// Of what pgrep -f would find, only the ancestors do not depend on the timing.
	"copies": `p=$$ n=0; while [ $p != $TEST_PID ]; do grep -qa copies /proc/$p/cmdline && n=$((n+1)); read _ _ _ p _ </proc/$p/stat; done; echo $n`,

	"systemctl":   `[ "$2" = up ] || exit 3`,
	"on_ac_power": `exit 255`,
	"pkill":       `exit $1`,
	"killall":     `exit $1`,
}

// fixtures are the files of the folder that a line starts in.
var fixtures = map[string]string{
	"app.log": "yesterday\n", "data/list": "b\na\n",
	"app.env": "DIR=data\n", "strict.env": "set -eu\n", "trace.env": "set -x\n", "tasks.env": "task() { broken; }\n",
	"deaf.env":      "trap '' PIPE TERM\n",
	"daily/10-fine": "#!/bin/sh\necho fine\n", "daily/20-purge": "#!/bin/sh\necho cannot purge >&2; exit 4\n",
	"daily/30-chatty": "#!/bin/sh\nseq 20000 >&2\n",
}

// host runs lines under one shell. Its file ../taken is locked.
type host struct {
	*rig.Rig
	shell []string
}

func newHost(t *testing.T, shell string) *host {
	r, words := rig.New(t), strings.Fields(shell)
	for _, program := range []string{"flock", "pgrep", "cronic", "run-parts"} {
		r.Needs(program)
	}
	words[0] = r.Needs(words[0])
	h := &host{shell: words, Rig: r.With(
		"CB_SHELL="+strings.Join(words, " "), "CB_CONFIG="+r.Path("config.toml"), "HOME="+r.Path("home"),
		"PATH="+r.Path("bin")+":/usr/bin:/bin", fmt.Sprint("TEST_PID=", os.Getpid()),
	)}
	h.configure("")
	for name, script := range stubs {
		h.stub(name, script)
	}
	h.writeProgram("bin/headless", "echo \"$@\" of a script with no first line\n")
	h.writeProgram("bin/orphan", "#!/no/interpreter\n")
	lock, err := os.Create(h.Path("taken"))
	must(t, err)
	t.Cleanup(func() { lock.Close() })
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	h.resetHome()
	return h
}

func onEachShell(t *testing.T, test func(h *host)) {
	t.Parallel()
	for _, shell := range shells {
		t.Run(strings.Fields(shell)[0], func(t *testing.T) { test(newHost(t, shell)) })
	}
}

// configure gives every line some settings. No outage begins, so cb has nothing of its own to print.
func (h *host) configure(settings string) {
	h.Write("config.toml", "[circuit.'cron/*']\nthreshold = 1000\n"+settings+"\n")
}

func (h *host) stub(name, script string) { h.writeProgram("bin/"+name, "#!/bin/sh\n"+script+"\n") }

// writeProgram keeps other tests from forking meanwhile, since a file that a child has open for
// writing cannot be run.
func (h *host) writeProgram(name, text string) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	h.Write(name, text)
	must(h, os.Chmod(h.Path(name), 0o755))
}

func (h *host) resetHome() {
	must(h, os.RemoveAll(h.Path("home")))
	for name, text := range fixtures {
		if strings.HasPrefix(name, "daily/") {
			h.writeProgram("home/"+name, text)
		} else {
			h.Write("home/"+name, text)
		}
	}
}

// start runs a line in the home, with a program in the place of cron's SHELL.
func (h *host) start(line string, program ...string) *rig.Process {
	p := h.Command(slices.Concat(program, []string{"-c", line})...)
	p.Dir, p.Stdin = h.Path("home"), strings.NewReader("input\n")
	return p.Begin()
}

// effects are all that a line has done: its exit code, its output and its files, each under a name.
type effects map[string]string

// killReport matches what bash says of a killed command, which it may quote differently under cb.
// It quotes a compound command over several lines, and gives no state for a stage that has the last one's.
var killReport = regexp.MustCompile(
	`(?m)^(.*: line \d+:)? +\d+ (Killed|Terminated|Done|Exit \d+|Broken pipe| +\|).*(\n( {4,}[^ \d]|(fi|else|do|done|esac)\b).*)*$`)

func (h *host) effectsOf(line string, program ...string) effects {
	h.resetHome()
	p := h.start(line, program...)
	all := effects{"exit code": fmt.Sprint(p.ExitCode()), "stdout": p.Printed.String(), "stderr": p.Said.String()}
	must(h, filepath.WalkDir(p.Dir, func(path string, entry fs.DirEntry, err error) error {
		if name := path[len(h.Dir)+1:]; err == nil && !entry.IsDir() {
			all[name] = h.Read(name)
		}
		return err
	}))
	for name, text := range all {
		all[name] = killReport.ReplaceAllString(text, "$1 $2")
	}
	return all
}

// differences gives "" if there are none.
func (e effects) differences(want effects) (text string) {
	for name, content := range e {
		if other, exists := want[name]; !exists || other != content {
			text += fmt.Sprintf("\n%s is %.600q, want %.600q", name, content, other)
		}
	}
	if len(e) < len(want) {
		text += "\na file is missing"
	}
	return text
}

// lastRun is how cb has judged the only line in its store.
type lastRun struct {
	Outcome, Reason, Step string
	ExitCode              int `json:"exit_code"`
	Attempts              int
	kept                  string
}

func (h *host) lastRun() lastRun {
	h.Helper()
	var history []lastRun
	must(h, json.Unmarshal(h.CB("history", "--json", "cron/*").Exits(0).Printed.Bytes(), &history))
	last := history[len(history)-1]
	if last.Outcome == "failure" {
		logs := h.CB("logs", h.Circuits()[0].Name)
		logs.ExitCode()
		last.kept = logs.Printed.String()
	}
	return last
}

// verdict gives words such as "failure 5", "failure 5 step broken" or "skipped guard".
func (r lastRun) verdict() string {
	if r.Outcome == "failure" || r.Outcome == "ignored" {
		r.Outcome += fmt.Sprint(" ", r.ExitCode)
	}
	return strings.TrimSpace(r.Outcome + " " + r.Reason + " " + r.Step)
}

func (h *host) forget() { must(h, os.RemoveAll(h.Path("state.db"))) }
