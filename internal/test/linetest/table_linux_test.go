package linetest

import (
	"path/filepath"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

// row is a line, and what cb must make of it.
type row struct {
	line, verdict string
	kept, notKept string // in a failure's output
	only          string // the shells that the row is for, if not all
}

const (
	success = "success"
	guard   = "skipped guard"
	overlap = "skipped overlap"
	hidden  = "failure 5 step broken"
)

// check runs each line under each shell, with cb and without.
func check(t *testing.T, settings string, rows []row) {
	onEachShell(t, func(h *host) {
		h.configure(settings)
		for _, r := range rows {
			if r.only != "" && !strings.Contains(r.only, filepath.Base(h.shell[0])) {
				continue
			}
			h.forget()
			if differences := h.effectsOf(r.line, "cb").differences(h.effectsOf(r.line, h.shell...)); differences != "" {
				h.Errorf("%s: %s", r.line, differences)
			}
			last := h.lastRun()
			rig.Equal(h, r.line, last.verdict(), r.verdict)
			if !strings.Contains(last.kept, r.kept) || r.notKept != "" && strings.Contains(last.kept, r.notKept) {
				h.Errorf("%s: cb kept %.500q, want %q and not %q", r.line, last.kept, r.kept, r.notKept)
			}
		}
	})
}

func TestWorkThatFailsIsAFailureWhateverFollows(t *testing.T) {
	check(t, "", []row{
		{line: `job | sort >out; job`, verdict: success},
		{line: `broken | gzip -n >dump.gz`, verdict: hidden, kept: "no route"},
		{line: `job | sink 7 | sink`, verdict: "failure 7 step sink"},
		{line: `broken || mail ops`, verdict: hidden},
		{line: `broken || true`, verdict: hidden},
		{line: `broken; code 6; job`, verdict: hidden},
		{line: `broken; code 6`, verdict: "failure 6"},
		{line: `job && broken && job`, verdict: "failure 5"},
		{line: `{ job; broken; } | sink`, verdict: hidden},
		{line: `(cd data && broken) | sink; job`, verdict: hidden},
		{line: `if [ -d data ]; then broken; job; else job; fi`, verdict: hidden},
		{line: `nice -n 5 timeout 60 env A=1 broken | sink`, verdict: hidden},
		{line: `P=broken; $P | sink`, verdict: hidden},
		{line: `. ./tasks.env; task | sink`, verdict: "failure 5 step task"},
		{line: `. ./app.env; broken | sink`, verdict: hidden},
		{line: `missing | sink`, verdict: "failure 127 step missing", kept: "not found"},
		{line: `crash | sink`, verdict: "failure 137 step crash"},
		{line: `job 2>nowhere/log | sink`, verdict: "failure 1 step job", only: "bash busybox"},
		{line: `job <nothing | sink`, verdict: "failure 2 step job", only: "dash"},
		{line: `for i in 1 2; do broken; done; job`, verdict: "failure 5 step a loop"},
		{line: `for i in 1 2; do broken; job; done`, verdict: success},
		{line: `case a in a) broken;; esac; job`, verdict: "failure 5 step a case"},
		{line: `sh -c 'broken; job'; job`, verdict: success},
		{line: `sh -c broken; job`, verdict: "failure 5 step sh"},
		{line: `f() { broken; }; f; job`, verdict: "failure 5 step f"},
		{line: `cronic broken`, verdict: hidden, kept: "no route"},
		{line: `cronic broken >>app.log`, verdict: hidden, kept: "no route"},
		{line: `cronic job`, verdict: success},
		{line: `OUT=$(nice broken 2>&1) || echo "$OUT"`, verdict: hidden, kept: "no route"},
		{line: `OUT="$(job 2>&1)"; [ $? = 0 ] || echo "$OUT"`, verdict: success},
		{line: `cd . && OUT=$(cd data && broken 2>&1) || mail ops`, verdict: hidden},
		{line: `N=$(find nothing 2>&1) || mail ops; V=$(broken 2>&1) || true`, verdict: success},
		{line: `V=$(job -v 2>&1); test -d mount && job`, verdict: guard},
		{line: `PID=$(cat nothing); job`, verdict: success},
		{line: `job | tee nowhere/copy | sink`, verdict: "failure 1 step tee"},
		{line: `TIMEFORMAT=took; time broken | sink`, verdict: hidden, only: "bash"},
		{line: `TIMEFORMAT=took; time (broken | sink); job`, verdict: hidden, only: "bash"},
		{line: `TIMEFORMAT=took; { time { broken; job; }; } 2>>app.log`, verdict: hidden, only: "bash"},
		{line: `TIMEFORMAT=took; job | time -f ran sink | sink; job`, verdict: success, only: "bash"},
	})
}

func TestChoresAndWhatIsForgiven(t *testing.T) {
	check(t, "", []row{
		{line: `mkdir data; job`, verdict: success},
		{line: `mkdir data; echo made`, verdict: "failure 1 step mkdir"},
		{line: `mkdir data && job; true`, verdict: "failure 1 step mkdir"},
		{line: `mkdir data || exit 0; job`, verdict: guard},
		{line: `mkdir data || exit; job`, verdict: "failure 1"},
		{line: `job; rm nothing`, verdict: "failure 1"},
		{line: `seq 500000 | sed 1q`, verdict: success},
		{line: `code 141; job`, verdict: "failure 141 step code"},
		{line: `code 3 | head -n 1`, verdict: success},
		{line: `{ echo a; code 3; } | grep -q a && job`, verdict: success},
		{line: `code 3 | grep -q a || job`, verdict: "failure 3 step code"},
		{line: `find nothing 2>/dev/null`, verdict: success},
		{line: `du nothing 2>/dev/null | sink`, verdict: success},
		{line: `ls nothing || true; job`, verdict: success},
		{line: `job; rm nothing 2>/dev/null`, verdict: success},
		{line: `pkill 1 2>/dev/null`, verdict: success},
		{line: `killall 2 || true`, verdict: success},
		{line: `pkill 3 2>/dev/null`, verdict: "failure 3"},
		{line: `killall 1`, verdict: "failure 1"},
		{line: `pkill 1; job`, verdict: success},
		{line: `killall 1 && job; true`, verdict: "failure 1 step killall"},
		{line: `find nothing | sink`, verdict: "failure 1 step find"},
		{line: `broken 2>/dev/null || true`, verdict: hidden},
		{line: `job | grep -v done`, verdict: success},
		{line: `job | grep -q absent`, verdict: "failure 1"},
		{line: `job | grep absent >/dev/null`, verdict: "failure 1"},
		{line: `job; exit 9`, verdict: "failure 9"},
	})
}

func TestQuestions(t *testing.T) {
	check(t, "", []row{
		{line: `test -d mount && job`, verdict: guard},
		{line: `test -d data && job`, verdict: success},
		{line: `[ -d data ] || job`, verdict: guard},
		{line: `[ -d mount ] || exit 0; job`, verdict: guard},
		{line: `[ -d mount ] || exit; job`, verdict: guard},
		{line: `[ -d mount ] || exit 1; job`, verdict: "failure 1"},
		{line: `[[ -d mount ]] && job`, verdict: guard, only: "bash busybox"},
		{line: `((1 > 2)) && job`, verdict: guard, only: "bash"},
		{line: `let i=0; job`, verdict: success, only: "bash"},
		{line: `expr 4 % 2 >/dev/null || job`, verdict: success},
		{line: `expr 5 % 2 >/dev/null || job`, verdict: guard},
		{line: `test -d mount && job; exit $?`, verdict: guard},
		{line: `job; test -s nothing || exit $?`, verdict: "failure 1"},
		{line: `let n=1/0 && job`, verdict: "failure 1", only: "bash"},
		{line: `{ test -d mount && job; } 2>&1 | tee -a app.log`, verdict: guard},
		{line: `test -d data && echo made | tee app.log`, verdict: success},
		{line: `command -v missing >/dev/null && missing`, verdict: guard},
		{line: `type missing >/dev/null 2>&1 && missing`, verdict: guard},
		{line: `which missing && missing`, verdict: guard},
		{line: `nice grep -q absent app.log && job`, verdict: guard},
		{line: `cmp -s app.log app.log || job`, verdict: guard},
		{line: `diff app.log app.env >/dev/null || job`, verdict: success},
		{line: `mountpoint -q data && job`, verdict: guard},
		{line: `on_ac_power && job`, verdict: guard},
		{line: `systemctl is-active down && job`, verdict: guard},
		{line: `systemctl is-active up || job`, verdict: success},
		{line: `kill -0 $$ || broken`, verdict: success},
		{line: `pgrep -s 0 >/dev/null || broken`, verdict: success},
		{line: `pidof no-such-daemon || broken`, verdict: "failure 5"},
		{line: `grep -q a nothing && job; true`, verdict: "failure 2 step grep"},
		{line: `[ -d data ] >nowhere/log && job`, verdict: "failure 1", only: "bash busybox"},

		{line: `if code 9; then job; fi`, verdict: guard},
		{line: `if code 0; then true; fi`, verdict: success},
		{line: `if code 126; then job; fi`, verdict: "failure 126 step code"},
		{line: `! code 9 && job`, verdict: success},
		{line: `code 9 || exit 0; job`, verdict: guard},
		{line: `code 9 || exit 0`, verdict: "failure 9 step code"},

		{line: `test -s app.log`, verdict: success},
		{line: `test -s nothing`, verdict: "failure 1"},
		{line: `[ -d mount ] && [ -d data ]`, verdict: "failure 1"},
		{line: `job && test -s nothing && job`, verdict: "failure 1"},
		{line: `job && test -s nothing || mail ops`, verdict: "failure 1 step test"},
		{line: `job; [ -f nothing ] && job`, verdict: success},
	})
}

func TestLocks(t *testing.T) {
	check(t, "", []row{
		{line: `flock -n ../taken job`, verdict: overlap},
		{line: `cd . && nice flock -w 0.01 ../taken -c job`, verdict: overlap},
		{line: `flock -n ../taken job || exit 3`, verdict: overlap},
		{line: `flock -n ../taken job | logger`, verdict: overlap},
		{line: `exec 9>>../taken; flock -n 9 || exit 1; job`, verdict: overlap},
		{line: `. ./app.env; flock -n ../taken job`, verdict: overlap},
		{line: `job; flock -n ../taken job`, verdict: success},
		{line: `flock -n lock job`, verdict: success},
		{line: `flock -n lock code 1`, verdict: "failure 1"},
		{line: `flock -n lock -c 'code 1'`, verdict: "failure 1"},
		{line: `flock -n lock broken; job`, verdict: hidden},
		{line: `flock -n ../taken -c "cd $HOME && job $(echo a)"`, verdict: overlap},
		{line: `flock -n lock -c "$HOME/../bin/code 1"`, verdict: "failure 1"},
		{line: `flock -n lock -c "$UNSET"; flock -n lock -c "$UNSET # a"; C=#; flock -n lock -c "$C job"`, verdict: success},
		{line: `GOMAXPROCS=2 flock -n ../taken job`, verdict: overlap},
		{line: `flock -n ../taken job 2>&1 | tee -a app.log`, verdict: overlap},
		{line: `flock -n -E 0 ../taken job`, verdict: overlap},
		{line: `flock -nE99 ../taken job`, verdict: overlap},
		{line: `flock --nb --conflict-exit-code=99 lock code 99`, verdict: "failure 99"},
		{line: `flock -n lock grep -q absent app.log`, verdict: "failure 1"},
		{line: `flock -n -E 0 lock job`, verdict: success},
		{line: `exec 9>>../taken; flock -n -E 0 9; exit 1; job`, verdict: "failure 1"},
	})
}

func TestAJobCannotTell(t *testing.T) {
	var rows []row
	for _, line := range []string{
		`files; files | sink; flock -n lock files`, `A=1 vars | sink; flock -n lock vars`, `setting | sink; flock -n lock setting`,
		`copies; copies | sink; job | copies`, `test -d data && copies`, `P=copies; $P | sink`, `command copies | sink`,
		`case a in a) copies;; esac | sink`, `. ./app.env; ../bin/copies | sink`, `. ./trace.env; { copies | sink; } 2>/dev/null`,
		`parent | sink; parent`, `flock -n lock parent`, `. ./trace.env; job; flock -n lock job`, `. ./strict.env; [ -d mount ] && job; job`,
		`mkdir data; echo $?; job; echo $? $# "$0"`, `read word; job $word; job`, `set -C; job >/dev/null 2>&1`, `ulimit -n 20; job; job`, `. ./deaf.env; setting | sink; flock -n lock setting`,
		`job 'a;b' "c | d" \& # e; f`,
	} {
		rows = append(rows, row{line: line, verdict: success})
	}
	check(t, "", rows)
}

func TestALineThatCbCannotFollowIsJudgedByItsExitCode(t *testing.T) {
	check(t, "", []row{
		{line: `eval broken; job`, verdict: success},
		{line: `trap job EXIT; broken; job`, verdict: success},
		{line: `broken & wait`, verdict: success},
		{line: `set -x; broken; job`, verdict: success},
		{line: `eval :; test -d mount && job`, verdict: "failure 1"},
		{line: `! [[ -d data ]] >nowhere/log && job; job`, verdict: success, only: "bash"},
		{line: `{ (job) >out; } >&2; job`, verdict: success},
		{line: `{ { (job) >out; }; } >&2; job`, verdict: success},
		{line: `{ { (job); } >out; } >&2; job`, verdict: success},
		{line: `( (job) >out ) >&2; job`, verdict: success},
		{line: `job; fi`, verdict: "failure 2"},
	})
}

func TestTheCauseIsFoundWhereverItGoes(t *testing.T) {
	const failure = "failure 5"
	check(t, "", []row{
		{line: `broken 2>/dev/null`, verdict: failure, kept: "no route"},
		{line: `broken >/dev/null 2>&1`, verdict: failure, kept: "partial\nno route"},
		{line: `broken >/dev/null`, verdict: failure, kept: "no route", notKept: "partial"},
		{line: `broken &>/dev/null`, verdict: failure, kept: "no route", only: "bash busybox"},
		{line: `exec 2>/dev/null; broken | sink`, verdict: hidden, kept: "no route"},
		{line: `broken >>app.log 2>&1`, verdict: failure, kept: "/home/app.log", notKept: "yesterday"},
		{line: `broken 2>app.log`, verdict: failure, kept: "no route", notKept: "yesterday"},
		{line: `cd data && broken 2>>err`, verdict: failure, kept: "/home/data/err"},
		{line: `cd / && broken 2>>~/err`, verdict: failure, kept: "no route"},
		{line: `L=data; broken 2>>"${L}/err-$(date +%Y)"`, verdict: failure, kept: "no route"},
		{line: `broken 2>>${UNSET:-${HOME:-none}}/err`, verdict: failure, kept: "/home/err"},
		{line: `broken 2>&1 | tee app.log -a >/dev/null`, verdict: hidden, kept: "no route", notKept: "yesterday"},
		{line: `broken 2>&1 | tee copy | tee >>app.log`, verdict: hidden, kept: "no route", notKept: "yesterday"},
		{line: `broken 2>&1 | logger -t job`, verdict: hidden, kept: "the system's log"},
		{line: `broken | logger`, verdict: hidden, kept: "no route", notKept: "the system's log"},
		{line: `broken | tee out >/dev/null`, verdict: hidden, notKept: "partial"},
		{line: `broken 2>&1 | sort >out`, verdict: hidden, notKept: "partial"},
		{line: `. ./app.env; broken 2>>$DIR/err`, verdict: failure, kept: "no route"},
		{line: `sh -c 'broken 2>>err'`, verdict: failure, kept: "no route"},
		{line: `broken >out`, verdict: failure, kept: "no route", notKept: "partial"},
		{line: `broken >shop.sql.gz 2>&1`, verdict: failure, notKept: "partial"},
		{line: `broken >shop.sql.log 2>&1`, verdict: failure, kept: "partial"},
		{line: `run-parts daily`, verdict: "failure 1", kept: "cannot purge\nrun-parts: daily/20-purge"},
		{line: `run-parts daily >>app.log 2>&1`, verdict: "failure 1", kept: "cannot purge\nrun-parts: daily/20-purge"},
		{line: `run-parts daily >/dev/null 2>&1 || true`, verdict: "failure 1 step run-parts", kept: "cannot purge"},
	})
}

func TestALogThatChangesUnderTheJob(t *testing.T) {
	const failure = "failure 5"
	check(t, "", []row{
		{line: `{ mv app.log app.log.1; broken; } >>app.log 2>&1`, verdict: failure, kept: "no route", notKept: "yesterday"},
		{line: `mv app.log app.log.1; broken 2>>app.log`, verdict: failure, kept: "no route", notKept: "yesterday"},
		{line: `{ rm app.log; broken; } 2>>app.log`, verdict: failure, kept: "no route", notKept: "yesterday"},
		{line: `{ cp /dev/null app.log; broken; } 2>>app.log`, verdict: failure, kept: "no route"},
		{line: `{ cp /dev/null app.log; broken; } >>app.log 2>&1`, verdict: failure, kept: "partial\nno route"},
		{line: `broken 2>>/dev/full`, verdict: failure, notKept: "\x00"},
	})
}

func TestExitOnly(t *testing.T) {
	check(t, "exit-only = true", []row{
		{line: `broken | sink`, verdict: success},
		{line: `cronic broken`, verdict: success},
		{line: `test -d mount && job`, verdict: "failure 1"},
		{line: `flock -n ../taken job`, verdict: "failure 1"},
		{line: `broken >/dev/null 2>&1`, verdict: "failure 5", kept: "no route"},
	})
}

func TestKeepingNoOutput(t *testing.T) {
	check(t, "keep-output = 'none'", []row{
		{line: `broken 2>/dev/null | sink`, verdict: hidden, notKept: "no route"},
		{line: `broken 2>>app.log`, verdict: "failure 5", notKept: "no route"},
		{line: `cronic broken`, verdict: hidden, notKept: "no route"},
		{line: `test -c /dev/stderr 2>/dev/null && sh -c 'test -c /dev/stderr' 2>/dev/null`, verdict: success},
	})
}

func TestTheRulesForExitCodesApplyToAStep(t *testing.T) {
	check(t, "ok-exit = 24\nignore-exit = 30", []row{
		{line: `code 24 | sink`, verdict: success},
		{line: `code 30; job`, verdict: "ignored 30"},
		{line: `code 30; code 24; broken; job`, verdict: hidden},
		{line: `broken; code 30`, verdict: hidden},
		{line: `broken; code 24`, verdict: hidden},
	})
}
