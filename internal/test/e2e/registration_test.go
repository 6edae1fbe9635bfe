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
	"cb/internal/test/testbed/rig"
)

func untilPS(r *rig.Rig, want string) {
	r.Helper()
	until(r, "cb ps lists: "+want, func() bool {
		if r.PsStates() == want {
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

func pastRuns(r *rig.Rig, args ...string) (past []pastRun) {
	r.Helper()
	must(r, json.Unmarshal(r.CB(append([]string{"history", "--json"}, args...)...).Exits(0).Printed.Bytes(), &past))
	return past
}

// pastInWords gives a circuit's history in the form "failure/lost success".
func pastInWords(r *rig.Rig, name string) string {
	r.Helper()
	var words []string
	for _, e := range pastRuns(r, name) {
		words = append(words, strings.TrimSuffix(e.Outcome+"/"+e.Reason, "/"))
	}
	return strings.Join(words, " ")
}

// untilPastFirstSecond waits until every run has noted that it outlived its first second.
func untilPastFirstSecond(r *rig.Rig) {
	until(r, "every run is a second old", func() bool {
		time.Sleep(50 * time.Millisecond)
		return !slices.ContainsFunc(r.StoredRuns(), func(run breaker.Run) bool { return run.Ticket.Began.IsZero() })
	})
}

// lasting starts a run that goes on for as long as the file gate is there.
func lasting(r *rig.Rig, name, gate, flags string) *rig.Process {
	p := r.CB(slices.Concat([]string{"run", "-n", name}, strings.Fields(flags), []string{"sh", "-c", "echo $$ >" + gate + "; " + idlesWhile(gate)})...)
	r.PID(gate)
	return p
}

// idlesWhile is untilGone for a job that may have to last, and so should take little time of the processor.
func idlesWhile(gate string) string { return "while [ -e " + gate + " ]; do sleep .2; done" }

// crash kills cb together with its job, as the end of a container does.
func crash(p *rig.Process) {
	must(p.Rig, syscall.Kill(-p.Process.Pid, syscall.SIGKILL))
	p.Exits(137)
}

func TestPSListsARunFromItsStart(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.CB("ps", "--json").Exits(0).Prints("[]\n")
		first, finishFirst := r.Going("first", "", 0)
		second := lasting(r, "k", "second", "")
		host, err := os.Hostname()
		must(r, err)

		lines := r.PsLines()
		if len(lines) != 2 {
			r.Fatalf("cb ps lists %+v", lines)
		}
		rig.Equal(r, "the oldest run", lines[0], rig.PsLine{Circuit: "j", Host: host, State: "running", PID: first.Process.Pid, Started: lines[0].Started, Trial: false})
		rig.Equal(r, "the other's process", lines[1].PID, second.Process.Pid)
		rig.Equal(r, "runs of k", r.PsStates("k"), "running")
		rig.Equal(r, "the state on a first run", r.Status().State, "closed")
		for args, want := range map[string]string{"": "running", "j": "running", "--json": `"running":1`, "--prometheus": `cb_running{circuit="j"} 1`} {
			rig.Equal(r, "status "+args+" has "+want, strings.Contains(r.Sh("cb status "+args).Exits(0).Printed.String(), want), true)
		}

		r.CB("allow", "j").Exits(0)
		rig.Equal(r, "runs beside a ticket", r.PsStates("j"), "running")
		r.CB("hold", "j").Exits(0)
		r.Job("", "true").Exits(rig.Skipped)
		finishFirst()
		must(r, syscall.Kill(lines[1].PID, syscall.SIGTERM))
		second.Exits(143)
		rig.Equal(r, "registrations left", len(r.StoredRuns()), 0)
	})
}

func TestPSTellsATrial(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		r.HalfOpen()
		_, finish := r.Going("gate", "", 0)
		rig.Equal(r, "it is a trial", r.PsLines()[0].Trial, true)
		rig.Equal(r, "status says trying", strings.Contains(r.CB("status").Exits(0).Printed.String(), "trying"), true)
		finish()
	})
}

func TestARunWithAllThatARegistrationCanHoldIsListed(t *testing.T) {
	r := rig.New(t)
	name := strings.Repeat("n", 200)
	r.CB("run", "-n", name, "--threshold=1", "--cooldown=1ns", "false").Exits(1)
	lasting(r, name, "gate", "--force --no-overlap --lock other --timeout 300d --min-interval 1h")
	untilPastFirstSecond(r)
	rig.Equal(t, "runs", r.PsStates(name), "running")
}

func TestARunThatCannotBeRegisteredRunsAllTheSame(t *testing.T) {
	r := rig.New(t)
	r.Write("precious", "keep")
	for _, obstacle := range []string{"mkdir", "mkfifo", "ln -s precious", "ln precious"} {
		r.Sh("rm -rf state.db.runs; " + obstacle + " state.db.runs").Exits(0)
		r.Job("--no-overlap", "echo ran").Exits(0).Prints("ran\n")
		r.CB("ps").Exits(0)
	}
	rig.Equal(t, "the linked file", r.Read("precious"), "keep")
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 4})
}

func TestReadPermissionIsEnoughToSeeRuns(t *testing.T) {
	r := rig.New(t)
	reader := r.Stranger()
	r.Job("", "true").Exits(0)
	must(t, os.Chmod(r.Path("state.db"), 0o644))
	lasting(r, "j", "alive", "")
	crash(lasting(r, "j", "dead", ""))
	untilPS(r, "running lost")

	before := r.Read("state.db")
	rig.Equal(t, "what a reader sees", reader.PsStates(), "running lost")
	reader.CB("status").Exits(0).Says(0)
	r.CB("status").Exits(0)
	rig.Equal(t, "runs after reading", r.PsStates(), "running lost")
	rig.Equal(t, "the state file is unchanged", r.Read("state.db") == before, true)
}

// The file keeps 64 cells in hand, and a few to spare.
func TestRegistrationsDoNotPileUpInTheFile(t *testing.T) {
	r := rig.New(t)
	crowd := r.Sh(`for i in $(seq 80); do cb run -n j -- sh -c 'echo >>up; exec sleep 600' & done; wait`)
	until(t, "all have begun", func() bool { return len(r.Read("up")) == 80 })
	rig.Equal(t, "runs", len(r.PsLines()), 80)
	crash(crowd)
	untilPS(r, strings.TrimSpace(strings.Repeat("lost ", 80)))

	until(t, "all are recorded", func() bool { return r.Job("", "true").ExitCode() == 0 && r.PsStates() == "" })
	r.Job("", "true").Exits(0)
	rig.Equal(t, "lost runs", strings.Count(pastInWords(r, "j"), "/lost"), 80)
	rig.Equal(t, "the registry has shrunk", len(r.Read("state.db.runs")) <= 72*512, true)
	r.Sh("ls").Exits(0).Prints("state.db\nstate.db.lock\nstate.db.runs\nup\n")
}
