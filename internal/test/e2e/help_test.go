package e2e

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cb/cmd"
	"cb/internal/test/testbed/rig"
)

func TestEveryHelpFitsEightyColumnsAndHasEveryFlag(t *testing.T) {
	r, root := rig.New(t), cmd.Root()
	for _, c := range append([]*cobra.Command{root}, root.Commands()...) {
		flag := "--help"
		if c.Flag("help-all") != nil {
			flag = "--help-all"
		}
		help := r.CB(append(strings.Fields(c.CommandPath())[1:], flag)...).Exits(0).Says(0).Printed.String()
		for line := range strings.Lines(help) {
			if line = strings.TrimSuffix(line, "\n"); len(line) > 80 || strings.HasSuffix(line, " ") {
				t.Errorf("%s --help has the line %q", c.CommandPath(), line)
			}
		}
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !strings.Contains(help, "\n  --"+f.Name+" ") && !strings.Contains(help, ", --"+f.Name+" ") {
				t.Errorf("%s --help does not list --%s", c.CommandPath(), f.Name)
			}
		})
	}
}

func TestTheHelpOfRunFitsAScreen(t *testing.T) {
	help := rig.New(t).CB("run", "--help").Exits(0).Printed.String()
	if strings.Count(help, "\n") > 40 || !strings.Contains(help, "--help-all") || !strings.Contains(help, "--timeout TIME") {
		t.Errorf("the help is:\n%s", help)
	}
}

func TestABadValueNamesItsFlagAndChangesNothing(t *testing.T) {
	r := rig.New(t)
	r.Job("", "true").Exits(0)
	for prefix, flags := range map[string][]string{
		"run -n j": {
			"--wait soon", "--wait -1s", "--splay soon", "--min-interval 1run", "--retry -1", "--retry 1001", "--retry 1.5",
			"--retry-delay soon", "--lock a*", "--lock=", "--lock a --lock b", "--lock a --lock a", "--needs j", "--needs a*", "--needs=",
			"--window 0", "--window 0s", "--window 5x", "--timeout-signal NOSUCH", "--timeout-signal 0", "--timeout-signal 999",
			"--keep-output some", "--observe=maybe", "--slots 0 --lock a", "--slots 101 --lock a", "--fail-on (",
			"--schedule @reboot", "--schedule=", "--schedule 0", "--schedule soon", "--grace soon",
		},
		"allow j":             {"--needs j", "--wait soon", "--retry 1", "--lock a", "--splay 1s", "--min-interval 1s"},
		"logs j":              {"--run 0", "--run -1", "--run last"},
		"history":             {"--since soon", "--since -1h"},
		"hold j":              {"--wait soon", "--for 0", "--reason " + strings.Repeat("x", 501)},
		"status":              {"--label a=b"},
		"status --prometheus": {"--label a", "--label =b", "--label 1a=b", "--label a-b=c", "--label __a=b", "--label circuit=b", "--label state=b", "--label outcome=b", "--label a=b --label a=c"},
	} {
		for _, flag := range flags {
			args := strings.Fields(prefix + " " + flag)
			if args[0] == "run" {
				args = append(args, "--", "echo", "ran")
			}
			name, _, _ := strings.Cut(strings.Fields(flag)[0], "=")
			if p := r.CB(args...).Exits(125).Prints(""); !strings.Contains(p.Said.String(), name) {
				t.Errorf("%q said %q", args, &p.Said)
			}
		}
	}
	rig.Equal(t, "status", r.Status(), rig.Status{Name: "j", State: "closed", Totals: rig.Totals{Successes: 1}})
}

func TestTheFlagsOfFlockAndTimeoutGetAHint(t *testing.T) {
	r := rig.New(t)
	for flag, meant := range map[string]string{"-c": "sh -c", "-w": "--wait", "-w5": "--wait", "-E": "--skip-exit", "-s": "--timeout-signal", "-k": "--kill-after"} {
		r.CB("run", flag, "5", "true").Exits(125).Says(2, "hint: ", meant)
	}
}

func TestTheListOfCommandsFitsAScreen(t *testing.T) {
	if help := rig.New(t).CB("--help").Exits(0).Printed.String(); strings.Count(help, "\n") > 40 {
		t.Errorf("the help has over 40 lines:\n%s", help)
	}
}
