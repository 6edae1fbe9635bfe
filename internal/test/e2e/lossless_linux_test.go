package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed/rig"
)

func TestAFullMailFileStopsNoJob(t *testing.T) {
	r := rig.New(t)
	r.Sh("cb -c 'CB_NAME=j; echo a; sleep .2; echo b; sleep .2; echo c; touch done' >/dev/full 2>&1").Exits(0)
	r.Sh("cb run -n j --keep-output all -- sh -c 'echo a; sleep .2; echo b; sleep .2; echo c' >>/dev/full").Exits(0).Says(1, "some output is lost")
	rig.Equal(t, "the line has finished", r.Exists("done"), true)
	rig.Equal(t, "successes", r.Status().Totals.Successes, 2)
}

func TestDataThatIsNotWrittenIsAFailure(t *testing.T) {
	r := rig.New(t)
	r.Sh("cb run -n j --keep-output failures -- echo rows >/dev/full").Exits(1).Says(1, "could not be written", "no space")
	rig.Equal(t, "the reason", rowsOfJSON(t, r.CB("history", "j", "--json").Exits(0).Printed.Bytes())[0]["reason"], "output")
	r.Sh("cb run -n j --keep-output failures -- yes >/dev/full").Exits(141).Says(1, "no space")
	rig.AlertHas(t, r.Status().LastError, "no space")
	r.Sh("cb run -n k --keep-output failures --ok-exit 141 -- yes >/dev/full").Exits(1).Says(1, "could not be written")
	r.Sh("cb run -n l --keep-output failures -- yes | head -n 1").Exits(0).Says(0)
}

func TestADumpStaysADump(t *testing.T) {
	r := rig.New(t)
	r.Sh("cb run -n j -q -- sh -c 'echo rows; echo chatter >&2' >dump").Exits(0).Says(0)
	rig.Equal(t, "a quiet dump", r.Read("dump"), "rows\n")

	r.Write("dump.sh", `[ -e again ] && exec echo whole; touch again; echo half of it; $OTHER; exit 1`)
	const retried = "rm -f again; (echo head; cb run -n j --retry 1 --retry-delay 1ms %s -- sh dump.sh; echo foot) >dump 3>&1"
	for _, flags := range []string{"", "-q", "--keep-output all"} {
		r.Sh(fmt.Sprintf(retried, flags)).Exits(0)
		rig.Equal(t, "a retried dump with "+flags, r.Read("dump"), "head\nwhole\nfoot\n")
	}
	r.Write("other.sh", "echo another job >&3")
	r.With("OTHER=sh other.sh").Sh(fmt.Sprintf(retried, "-q")).Exits(0).Says(1, "something else has written")
	rig.Equal(t, "what another has written stays", strings.Contains(r.Read("dump"), "another job\n"), true)
}

func TestTermEndsTheWholeLine(t *testing.T) {
	r := rig.New(t)
	line := r.Command("cb", "-c", "sh -c 'echo $$ >pid; exec sleep 600' | cat; true").Begin()
	step := r.PID("pid")
	must(t, line.Process.Signal(syscall.SIGTERM))
	line.Exits(143)
	rig.Equal(t, "a signal to the step", syscall.Kill(step, 0), error(syscall.ESRCH))
}

func TestSecretsAreNeitherStoredNorSent(t *testing.T) {
	r := rig.New(t)
	pager := r.WebPager()
	r.Write(".config/cb/config.toml", fmt.Sprintf("[circuit.'*']\nthreshold = 1\nalert = %q\n[circuit.'cron/*']\nping = %[1]q\n", pager.Webhook))
	r.Write("sub/env", "export DB_PASSWORD='hunter2 a'\n")
	r.Write("job.sh", `printf hun >&2; echo between; sleep .1; echo "ter2b $DB_PASSWORD $*" >&2; exit ${CODE:-2}`)
	r = r.With("API_TOKEN=hunter2b")
	r.CB("-c", "cd -P sub && . $PWD/env && sh ../job.sh --api-key hunter2c").Exits(2).Says(2, "hunter2b hunter2 a --api-key hunter2c")
	r.With("CODE=0").CB("run", "--fail-on", "ter2", "--threshold", "1", "-q", "sh", "job.sh", "db://me:hunter2d@db").Exits(1)

	texts := []string{r.Read("state.db")}
	for _, request := range pager.Seen() {
		texts = append(texts, request.Text)
	}
	kept := strings.Join(texts, "")
	rig.Equal(t, "a secret is kept", strings.Contains(kept, "hunter2") || strings.Contains(kept, "ter2b"), false)
	rig.AlertHas(t, kept, "*** *** --api-key ***", "db://me:***@db")
}

func TestABrokenConfigFileSwitchesNothingOff(t *testing.T) {
	r := rig.New(t)
	const path, good = ".config/cb/config.toml", "[defaults]\nthreshold = 1\n[circuit.j]\nskip-exit = 9\n"
	r.Write(path, good+"timeout = 2h\n")
	r.Job("", "true").Exits(125)

	r.Write(path, good)
	r.CB("config").Exits(0)
	r.Job("--cooldown 1h", "exit 3").Exits(3)
	for _, mistake := range []string{good + "timeout = 2h\n", good + "treshold = 2\n", "store = 'redis://:x'\n" + good} {
		r.Write(path, mistake+"[circuit.new]\nno-overlap = true\nlock = 7\n")
		r = r.With("CB_STORE=", "XDG_STATE_HOME=")
		r.Job("--store state.db", "true").Exits(9)
		r.CB("run", "-n", "other", "true").Exits(0)
		r.CB("run", "-n", "new", "true").Exits(125)
		r.CB("config").Exits(125)
	}
	r.CB("-c", "CB_NAME=line false").Exits(1).Says(2, "config.toml:1", "last copy")
	r.CB("run", "--threshold", "x", "true").Exits(125)

	for table, code := range map[string]int{
		"[circuit.'db/*']\nno-overlap = true": 125, "[db/a]": 125, "[circuit db/a]": 125, "[circuit.'db/*']": 0, "[circuit.'web/*']\nlock = 'a'": 0,
		"[circuit.'*']\n'Lock'='a'": 125, "[circuit.'*']\nlock = 'OFF' # a\nno-overlap = false": 0,
	} {
		r.Write(path, good+table+"\ntimeout = 2h\n")
		r.CB("run", "-n", "db/a", "true").Exits(code)
	}
	r.Write(path, good+strings.Repeat("#", 1<<20))
	r.Job("--store state.db", "true").Exits(9).Says(2, "larger than 1 MiB", "last copy")
	r.CB("config").Exits(125)

	copies, _ := filepath.Glob(r.Path(".local/state/cb/config-*"))
	must(t, os.Chmod(copies[0], 0o640))
	r.CB("run", "-n", "other", "true").Exits(125)
}

func TestConfigGoesByWhatTheStoreKnows(t *testing.T) {
	r := rig.New(t)
	r.Write(".config/cb/config.toml", "[defaults]\ntimeout = '77h'\n")
	r.CB("-c", "CB_NAME=line true").Exits(0)
	r.CB("run", "-n", "cron/dump-20310101", "--lock", "OFF", "true").Exits(0)
	for name, want := range map[string]bool{"line": false, "cron/dump-20310101": true} {
		rig.Equal(t, name+" has the timeout", strings.Contains(r.CB("config", name).Exits(0).Printed.String(), "77h"), want)
	}
}
