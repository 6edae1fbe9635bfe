package steps

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
)

// What lines do under the real shells is tested in internal/test/linetest.

func shellNamed(t testing.TB, words string) Shell {
	if runtime.GOOS != "linux" {
		t.Skip("cb follows steps only on Linux")
	}
	fields := strings.Fields(words)
	return ShellOf(fields, len(fields)-1, func(name string) string { return "/bin/" + name }, noVariables)
}

func noVariables(string) string { return "" }

var outlets = Outlets{Reports: "/reports", Discard: "/discard", Helper: "/cb"}

func TestALineThatNeedsNoReportsRunsAsItIsWritten(t *testing.T) {
	for text, needs := range map[string]bool{
		"job": false, "cd /srv && nice job >>log 2>&1": false, "A=1; job": false, "(cd a && job)": false, "eval a; b": false, "a; b &": false,
		"a; b": true, "a | b": true, "a || b": true, "test -d a && b": true, "flock -n lock job": true,
	} {
		if got := Outline(text, shellNamed(t, "dash")).NeedsReports(); got != needs {
			t.Errorf("%s: needs reports is %v", text, got)
		}
	}
}

func TestALineThatSomeBashRefusesRunsAsItIsWritten(t *testing.T) {
	const text = "a 2>/dev/null; V=$( time { b; } ); c"
	if l := Outline(text, shellNamed(t, "bash")); l.NeedsReports() || l.Discards() {
		t.Errorf("it became %q", l.Script(outlets))
	}
}

func TestWhatAnExitCodeCanHide(t *testing.T) {
	for text, want := range map[string]string{
		"dump | gzip": "dump", "job || mail ops": "job", "job x; cleanup": "job x", "job || exit 0": "job", "job & wait": "job", "cronic job": "cronic job",
		"a && b; c": "a", "if t; then a; b; fi": "a", "set -e; a | b": "a", "a || { mail; exit; }": "a",

		"a && b": "", "cd x; job": "", "echo a | job": "", "job || exit 1; b": "", "job || { mail; exit 1; }": "", "job; exit $?": "", "job; exit": "",
		"set -e; a; b": "", "set -o pipefail; a | b": "", "if a; then b; fi": "", "a || exit 0; b": "", "a | grep -q x": "", "find x 2>/dev/null | job": "",
	} {
		step, _ := Outline(text, shellNamed(t, "bash")).Masked()
		if got := text[step.Start:step.End]; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestDatesAreThoseThatDatePrints(t *testing.T) {
	const format = "%F %T %a %b %e %j %u %w %U %W %V %G %s %-d %-m %-H %-e %%"
	shellNamed(t, "dash") // the test needs GNU's date
	for day := 0; day < 3000; day += 61 {
		now := time.Date(2023, 1, 1+day, day%24, 5, 0, 0, time.UTC)
		want, err := exec.Command("env", "LC_ALL=C", "date", "-ud", now.Format(time.RFC3339), "+"+format).Output()
		if got := strftime(format, now) + "\n"; err != nil || got != string(want) {
			t.Errorf("got %q, want %q (%v)", got, want, err)
		}
	}
}

func TestAnOutlineOpensNoFile(t *testing.T) {
	file := t.TempDir() + "/env"
	if err := os.WriteFile(file, []byte("A=private"), 0o600); err != nil {
		t.Fatal(err)
	}
	text, shell := ". "+file+"; $A; job", shellNamed(t, "dash")
	read, _ := Parse(text, shell, "/", noVariables, time.Time{}).Masked()
	unread, _ := Outline(text, shell).Masked()
	if read.Name != "private" || unread.Name != "a command" {
		t.Errorf("the step is %q in a parse and %q in an outline", read.Name, unread.Name)
	}
}

func TestAPanicLeavesTheLineToItsExitCode(t *testing.T) {
	const text = "a 2>$LOG | b 2>/dev/null; c"
	unparsed := Parse(text, shellNamed(t, "dash"), "/", func(string) string { panic("a bug") }, time.Time{})
	corrupt := Outline(text, shellNamed(t, "dash"))
	corrupt.root.children[0] = nil
	for name, l := range map[string]*Line{"in Parse": unparsed, "later": corrupt} {
		verdict := l.Judge(Ending{Reports: []byte("0 0\n1 5\n")}, &breaker.Judge{})
		if l.NeedsReports() || l.Script(outlets) != text || verdict != (breaker.Steps{}) {
			t.Errorf("%s: the script is %q, and the verdict %+v", name, l.Script(outlets), verdict)
		}
	}
}

// FuzzLine goes round each recovery from a panic, which would hide the bug.
func FuzzLine(f *testing.F) {
	f.Add(`cd ~ && if ! a | b; then (c; exit); elif [ x ]; then $D | e; fi >/dev/null 2>&1 || { f; }`, "0 0\n1 3\n2 0 1 0\n", uint8(0))
	f.Add(`. ./env; time flock -n l -c 'a 2>>$(date +%F)' |& cronic b; for i in 1; do c &>/dev/null; done; f() { :; }`, "0 0\n-2 0\n", uint8(1))
	f.Add("set -e; >f; x=`a` sh -c 'b 2>l' | case a in a) c;; esac; (( 1 )) && exec nice d # e", "0 0\n", uint8(141))
	f.Add(`O=$(a 2>&1) || time (b 2>&1 | tee ${L:-l}$(date +%-) >/dev/null); flock -nE 0 l -c "$a b"; exit $?`, "0 0\n", uint8(0))
	f.Fuzz(func(t *testing.T, text, reports string, code uint8) {
		for _, name := range []string{"dash", "bash", "busybox sh"} {
			l := parse(text, shellNamed(t, name), &environment{dir: "/none", getenv: noVariables}, builder{read: func(string) string { return reports }})
			l.Masked()
			if l.Unseen == "" {
				(&writer{Line: l, Outlets: outlets}).line()
			}
			if script := l.Script(Outlets{Discard: os.DevNull}); !l.Discards() && script != text {
				t.Errorf("%q became %q", text, script)
			}
			if verdict := l.judge(Ending{Code: int(code), Reports: []byte(reports), Helped: true, Cronic: int(code)}, &breaker.Judge{}); verdict.Code < 0 || verdict.Code > 255 {
				t.Errorf("%q has the verdict %+v", text, verdict)
			}
		}
	})
}
