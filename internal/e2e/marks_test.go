package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/file"
	"cb/store/redis"
)

// psLine is a run as `cb ps --json` lists it.
type psLine struct {
	Circuit, Host, State string
	PID                  int
	Started              time.Time
	Trial                bool
}

func (r *rig) psLines(names ...string) (lines []psLine) {
	r.Helper()
	must(r, json.Unmarshal(r.cb(append([]string{"ps", "--json"}, names...)...).exits(0).stdout.Bytes(), &lines))
	return lines
}

// psStates gives the states of the listed runs, oldest first, with spaces between.
func (r *rig) psStates(names ...string) string {
	r.Helper()
	var states []string
	for _, line := range r.psLines(names...) {
		states = append(states, line.State)
	}
	return strings.Join(states, " ")
}

func (r *rig) untilPS(want string) {
	r.Helper()
	until(r, "cb ps lists: "+want, func() bool {
		if r.psStates() == want {
			return true
		}
		time.Sleep(100 * time.Millisecond)
		return false
	})
}

// pastRun is an entry of `cb history --json`.
type pastRun struct {
	Time                     time.Time
	Circuit, Outcome, Reason string
	ExitCode                 int `json:"exit_code"`
	Count                    int
}

func (r *rig) pastRuns(args ...string) (past []pastRun) {
	r.Helper()
	must(r, json.Unmarshal(r.cb(append([]string{"history", "--json"}, args...)...).exits(0).stdout.Bytes(), &past))
	return past
}

// pastInWords gives a circuit's history in the form "failure/lost success".
func (r *rig) pastInWords(name string) string {
	r.Helper()
	var words []string
	for _, e := range r.pastRuns(name) {
		words = append(words, strings.TrimSuffix(e.Outcome+"/"+e.Reason, "/"))
	}
	return strings.Join(words, " ")
}

// storedMarks reads the marks from the rig's store.
func (r *rig) storedMarks() []breaker.Run {
	var where string
	for _, variable := range r.env {
		if value, ok := strings.CutPrefix(variable, "CB_STORE="); ok {
			where = value
		}
	}
	var s store.Store = file.Open(where, store.Options{ReadOnly: true})
	if store.IsURL(where) {
		server, err := redis.Open(where, store.Options{ReadOnly: true})
		must(r, err)
		s = server
	}
	defer s.Close()
	marks, err := s.Runs(r.Context(), "")
	must(r, err)
	return marks
}

// untilPastFirstSecond waits until every run has noted that it outlived its first second.
func (r *rig) untilPastFirstSecond() {
	until(r, "every run is a second old", func() bool {
		time.Sleep(50 * time.Millisecond)
		return !slices.ContainsFunc(r.storedMarks(), func(run breaker.Run) bool { return run.Ticket.Began.IsZero() })
	})
}

// lasting starts a run that goes on for as long as the file gate is there.
func (r *rig) lasting(name, gate, flags string) *process {
	p := r.cb(slices.Concat([]string{"run", "-n", name}, strings.Fields(flags), []string{"sh", "-c", "echo $$ >" + gate + "; " + idlesWhile(gate)})...)
	r.pid(gate)
	return p
}

// idlesWhile is untilGone for a job that may have to last, and so should take little time of the processor.
func idlesWhile(gate string) string { return "while [ -e " + gate + " ]; do sleep .2; done" }

// crash kills cb together with its job, as the end of a container does.
func (p *process) crash() {
	must(p.rig, syscall.Kill(-p.Process.Pid, syscall.SIGKILL))
	p.exits(137)
}

func TestPSListsARunFromItsStart(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.cb("ps", "--json").exits(0).prints("[]\n")
		first, finishFirst := r.going("first", "", 0)
		second := r.lasting("k", "second", "")
		host, err := os.Hostname()
		must(r, err)

		lines := r.psLines()
		if len(lines) != 2 {
			r.Fatalf("cb ps lists %+v", lines)
		}
		equal(r, "the oldest run", lines[0], psLine{"j", host, "running", first.Process.Pid, lines[0].Started, false})
		equal(r, "the other's process", lines[1].PID, second.Process.Pid)
		equal(r, "runs of k", r.psStates("k"), "running")
		equal(r, "the state on a first run", r.status().State, "closed")
		for args, want := range map[string]string{"": "running", "j": "running", "--json": `"running":1`, "--prometheus": `cb_running{circuit="j"} 1`} {
			equal(r, "status "+args+" has "+want, strings.Contains(r.sh("cb status "+args).exits(0).stdout.String(), want), true)
		}

		r.cb("allow", "j").exits(0)
		equal(r, "runs beside a ticket", r.psStates("j"), "running")
		r.cb("hold", "j").exits(0)
		r.job("", "true").exits(skipped)
		finishFirst()
		must(r, syscall.Kill(lines[1].PID, syscall.SIGTERM))
		second.exits(143)
		equal(r, "marks left", len(r.storedMarks()), 0)
	})
}

func TestPSTellsATrial(t *testing.T) {
	onEachStore(t, func(r *rig) {
		r.halfOpen()
		_, finish := r.going("gate", "", 0)
		equal(r, "it is a trial", r.psLines()[0].Trial, true)
		equal(r, "status says trying", strings.Contains(r.cb("status").exits(0).stdout.String(), "trying"), true)
		finish()
	})
}

func TestARunWithAllThatAMarkCanHoldIsListed(t *testing.T) {
	r := newRig(t)
	name := strings.Repeat("n", 200)
	r.cb("run", "-n", name, "--threshold=1", "--cooldown=1ns", "false").exits(1)
	r.lasting(name, "gate", "--force --no-overlap --lock other --timeout 300d --min-interval 1h")
	r.untilPastFirstSecond()
	equal(t, "runs", r.psStates(name), "running")
}

func TestARunThatCannotBeMarkedRunsAllTheSame(t *testing.T) {
	r := newRig(t)
	r.write("precious", "keep")
	for _, obstacle := range []string{"mkdir", "mkfifo", "ln -s precious", "ln precious"} {
		r.sh("rm -rf state.db.runs; " + obstacle + " state.db.runs").exits(0)
		r.job("--no-overlap", "echo ran").exits(0).prints("ran\n")
		r.cb("ps").exits(0)
	}
	equal(t, "the linked file", r.read("precious"), "keep")
	equal(t, "totals", r.status().Totals, totals{Successes: 4})
}

func TestReadPermissionIsEnoughToSeeRuns(t *testing.T) {
	r := newRig(t)
	reader := r.stranger()
	r.job("", "true").exits(0)
	must(t, os.Chmod(r.path("state.db"), 0o644))
	r.lasting("j", "alive", "")
	r.lasting("j", "dead", "").crash()
	r.untilPS("running lost")

	before := r.read("state.db")
	equal(t, "what a reader sees", reader.psStates(), "running lost")
	reader.cb("status").exits(0).says(0)
	r.cb("status").exits(0)
	equal(t, "runs after reading", r.psStates(), "running lost")
	equal(t, "the state file is unchanged", r.read("state.db") == before, true)
}

func TestMarksDoNotPileUpInTheFile(t *testing.T) {
	r := newRig(t)
	crowd := r.sh(`for i in $(seq 30); do cb run -n j -- sh -c 'echo >>up; exec sleep 600' & done; wait`)
	until(t, "all have begun", func() bool { return len(r.read("up")) == 30 })
	equal(t, "runs", len(r.psLines()), 30)
	crowd.crash()
	r.untilPS(strings.TrimSpace(strings.Repeat("lost ", 30)))

	until(t, "all are recorded", func() bool { return r.job("", "true").wait() == 0 && r.psStates() == "" })
	r.job("", "true").exits(0)
	equal(t, "lost runs", strings.Count(r.pastInWords("j"), "/lost"), 30)
	equal(t, "the file of marks has shrunk", len(r.read("state.db.runs")) <= 8*512, true)
	r.sh("ls").exits(0).prints("state.db\nstate.db.runs\nup\n")
}
