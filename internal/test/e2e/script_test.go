package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// The scenarios in testdata/script/any hold on every store.
func TestScripts(t *testing.T) {
	t.Parallel()
	t.Run("file", func(t *testing.T) {
		runScripts(t, "any", "")
		runScripts(t, "file", "")
	})
	t.Run("redis", func(t *testing.T) { runScripts(t, "any", testbed.StartRedis(t).URL()) })
}

func runScripts(t *testing.T, dir, server string) {
	testscript.Run(t, testscript.Params{
		Dir: rig.Top + "testdata/script/" + dir,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, rig.BaseEnv(env.WorkDir)...)
			if server != "" {
				env.Setenv("CB_STORE", server+"?prefix="+env.WorkDir)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": plain(exitsCmd), "results": plain(resultsCmd), "has": plain(hasCmd), "awaits": plain(awaitsCmd), "history": plain(historyCmd),
		},
	})
}

// plain makes a command that refuses "!". Each of these insists on exact values, so its
// negation would pass for any wrong value, and for a misspelt field too.
func plain(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command takes no !; give the value that you expect")
		}
		command(ts, args)
	}
}

// exits CODE PROGRAM [ARG...] runs a program and insists on its exit code.
func exitsCmd(ts *testscript.TestScript, args []string) {
	if code := codeOf(ts, args[1:]...); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func codeOf(ts *testscript.TestScript, argv ...string) int {
	err := ts.Exec(argv[0], argv[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

// results NAME CODES [FLAG...] makes a call for each of the codes, such as 1,1,0.
// The command exits with that code; a "-" is a call that must be skipped.
func resultsCmd(ts *testscript.TestScript, args []string) {
	for code := range strings.SplitSeq(args[1], ",") {
		exitsCmd(ts, slices.Concat([]string{strings.Replace(code, "-", "75", 1), "cb", "run", "-n", args[0]},
			args[2:], []string{"--", "sh", "-c", "exit " + strings.Replace(code, "-", "99", 1)}))
	}
}

// has NAME FIELD=VALUE... checks the circuit's JSON. The totals count as fields,
// and wait is the time from last_attempt to retry_at.
func hasCmd(ts *testscript.TestScript, args []string) {
	if err := compare(ts, args[0], args[1:]); err != nil {
		ts.Fatalf("%v", err)
	}
}

// awaits is has, for a change that comes with time.
func awaitsCmd(ts *testscript.TestScript, args []string) {
	for end := time.Now().Add(time.Minute); compare(ts, args[0], args[1:]) != nil && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	hasCmd(ts, args)
}

func compare(ts *testscript.TestScript, name string, wants []string) error {
	fields := rowsOf(ts, "status", name)[0]
	maps.Copy(fields, fields["totals"].(map[string]any))
	from, _ := time.Parse(time.RFC3339, fmt.Sprint(fields["last_attempt"]))
	to, _ := time.Parse(time.RFC3339, fmt.Sprint(fields["retry_at"]))
	fields["wait"] = to.Sub(from)
	for _, want := range wants {
		key, _, _ := strings.Cut(want, "=")
		value, known := fields[key]
		if got := strings.Replace(fmt.Sprintf("%s=%v", key, value), "=<nil>", "=null", 1); !known || strings.TrimSpace(got) != want {
			return fmt.Errorf("%s has %s, want %s", name, got, want)
		}
	}
	return nil
}

// history NAME ENTRY... checks the whole history. An entry is OUTCOME[/REASON][*COUNT].
func historyCmd(ts *testscript.TestScript, args []string) {
	var got []string
	for _, row := range rowsOf(ts, "history", args[0]) {
		entry := strings.TrimSuffix(fmt.Sprintf("%v/%v", row["outcome"], row["reason"]), "/<nil>")
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%s*%v", entry, row["count"]), "*1"))
	}
	if !slices.Equal(got, args[1:]) {
		ts.Fatalf("the history is %q", got)
	}
}

func rowsOf(ts *testscript.TestScript, command, name string) (rows []map[string]any) {
	ts.Check(ts.Exec("cb", command, "--json", name))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &rows))
	return rows
}
