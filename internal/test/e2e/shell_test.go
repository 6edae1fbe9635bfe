package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

func TestALineDoesUnderCBWhatItDoesUnderSh(t *testing.T) {
	r := rig.New(t)
	r.Write("config.toml", "[defaults]\nthreshold = 1000\ntimeout = '1ms'\n[circuit.'*']\nquiet = true\n")
	r = r.With("CB_CONFIG=" + r.Path("config.toml"))
	commands := []string{
		"echo out", "echo err >&2", "false", "exit 3", "cat", `printf '%s' "$0" "$1" $#`, "cd / && pwd", "A=1 env | grep ^A=", "(exit 75)",
		"echo 'a  b' \\$x `echo c`", "no-such-program", "echo 'open", "seq 3 | tac", "kill -PIPE $$", "if true; then echo é; fi", "echo >/dev/stderr",
	}
	joints := []string{"; ", " && ", " || ", "\n", " # "}
	dice := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		parts := []string{commands[dice.IntN(len(commands))]}
		for range dice.IntN(4) {
			parts = append(parts, joints[dice.IntN(len(joints))], commands[dice.IntN(len(commands))])
		}
		line, merged := strings.Join(parts, ""), dice.IntN(2) == 0
		under := func(shell string) string {
			p := r.Command(shell, "-c", line, "zero", "one")
			if p.Stdin = strings.NewReader("input\n"); merged {
				p.Stderr = p.Stdout
			}
			code := p.Begin().ExitCode()
			return fmt.Sprintf("%d %q %q", code, &p.Printed, &p.Said)
		}
		rig.Equal(t, line, under("cb"), under("/bin/sh"))
	}
}

func TestALinesMailIsWhatItWasAndTwoMore(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		const line = "echo out; echo err >&2; echo out; test -e fixed -a hunter2"
		call := func(code, lines int, phrase string) {
			mail := r.Sh("cb -c '" + line + "' 2>&1").Exits(code).Printed.String()
			if !strings.HasPrefix(mail, "out\nerr\nout\n") || strings.Count(mail, "\n") != lines || !strings.Contains(mail, phrase) {
				r.Errorf("the mail is %q", mail)
			}
		}
		call(1, 3, "")
		call(1, 3, "")
		call(1, 4, "failing")
		call(1, 3, "")
		rig.Equal(r, "last error", r.Circuits("cron/*")[0].LastError, "out\nerr\nout\n")
		rig.AlertHas(r, r.CB("status", r.Circuits()[0].Name).Exits(0).Printed.String(), line)
		r.Write("fixed", "")
		call(0, 4, "recovered")
		r.CB("hold", "cron/*").Exits(0)
		r.CB("-c", line).Exits(rig.Skipped).Prints("").Says(0)
	})
}

func TestALineThatMayHoldAPasswordIsNotKept(t *testing.T) {
	r := rig.New(t)
	r.CB("-c", "CB_NAME=named true hunter2").Exits(0)
	r.CB("-c", "true hunter2").Exits(0)
	r.Write(".config/cb/config.toml", "[defaults]\nkeep-output = 'none'\n")
	r.CB("-c", "true hunter2").Exits(0)
	if all := r.CB("status", "--json").Exits(0).Printed.String(); strings.Contains(all, "hunter2") || strings.Count(all, `"name"`) != 2 {
		t.Errorf("the status is %s", all)
	}
	if runtime.GOOS == "linux" {
		r.CB("-c", "grep -c hunter2 /proc/$PPID/cmdline; true").Exits(0).Prints("0\n")
	}
}

func TestTheJobFindsTheRealShell(t *testing.T) {
	r := rig.New(t)
	must(t, os.Symlink(r.Needs("sh"), r.Path("other")))
	r.With("SHELL=/usr/bin/cb").CB("-c", "echo $SHELL").Exits(0).Prints("/bin/sh\n")
	r.With("SHELL=/usr/bin/cb").CB("-c", "cb run -n own -- printenv SHELL").Exits(0).Prints("/bin/sh\n")
	r.With("SHELL=/bin/zsh").CB("-c", "echo $SHELL").Exits(0).Prints("/bin/zsh\n")
	r.With("SHELL=cb", "CB_SHELL=./other -e").CB("-c", "echo $SHELL; false; echo on").Exits(1).Prints("./other\n")
	rig.Equal(t, "circuits", len(r.Circuits()), 3)
	r.With("SHELL=cb", "CB_SHELL=env A=1 sh").CB("-c", "echo $A $SHELL").Exits(0).Prints("1 sh\n")
}

func TestNothingOfCBsStopsALine(t *testing.T) {
	r := rig.New(t)
	r.Write("bad.toml", "timeout = 2h\n")
	for variable, cause := range map[string]string{
		"CB_CONFIG=bad.toml": "bad.toml", "CB_SHELL=cb": "CB_SHELL", "CB_SHELL=env cb": "CB_SHELL",
		"CB_STORE=redis://": "CB_STORE", "CB_STORE=/dev/null/db": "store",
	} {
		p := r.With(variable).CB("-c", "echo ran; exit 3").Exits(3).Prints("ran\n")
		rig.AlertHas(t, p.Said.String(), "running unguarded", cause)
	}
	rig.AlertHas(t, r.CB("-c", "CB_NAME=$x echo ran").Exits(0).Prints("ran\n").Said.String(), "CB_NAME")
	rig.Equal(t, "the store exists", r.Exists("state.db"), false)
	r.Stranger().With("CB_STORE=", "HOME=/nonexistent").CB("-c", "echo ran").Exits(0).Prints("ran\n").Says(1, "running unguarded", "cb setup")
}
