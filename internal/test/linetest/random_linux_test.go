package linetest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var (
	lineCount = flag.Int("lines", 300, "how many random lines to run, over all shells")
	seed      = flag.Uint64("seed", 1, "of the random lines")
)

func TestRandomLinesDoWhatTheyDoWithoutCb(t *testing.T) {
	t.Parallel()
	for i, shell := range shells {
		t.Run(strings.Fields(shell)[0], func(t *testing.T) {
			h, g := newHost(t, shell), generator{Rand: rand.New(rand.NewPCG(*seed, uint64(i))), shell: shell}
			count, different, racy := (*lineCount+i)/len(shells), 0, 0
			for range count {
				line := g.line()
				switch differences, tries := h.compare(line); {
				case differences != "":
					different++
					t.Errorf("%s %s", line, differences)
				case tries > 1:
					racy++
					t.Logf("the shell alone varies: %s", line)
				}
			}
			t.Logf("%d lines, of which %d differ, and %d vary without cb too", count, different, racy)
		})
	}
}

// compare runs a line once with cb. The stages of a pipeline can race, so the shell alone gets
// several tries at doing the same.
func (h *host) compare(line string) (differences string, tries int) {
	const mostTries = 20
	// The stages write side by side, and a shell or grep writes one message in several pieces.
	inAnyOrder := func(all effects) effects {
		sorted := effects{}
		for name, text := range all {
			sorted[name] = string(slices.Sorted(slices.Values([]byte(text))))
		}
		return sorted
	}
	h.forget()
	got := h.effectsOf(line, "cb")
	for tries = 1; tries <= mostTries; tries++ {
		want := h.effectsOf(line, h.shell...)
		differences = got.differences(want)
		if differences == "" || strings.Contains(line, " | ") && got["exit code"] == want["exit code"] && inAnyOrder(got).differences(inAnyOrder(want)) == "" {
			return "", tries
		}
	}
	return differences, tries
}

// generator makes lines of the stubs and the fixtures. Whatever reads a pipe reads it to the end,
// and no two steps share a file that either empties, so that few lines have a race of their own.
type generator struct {
	*rand.Rand
	shell string
	files int
}

func (g *generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// sometimes gives one of the choices in one case out of n, and otherwise "".
func (g *generator) sometimes(n int, choices ...string) string {
	if g.IntN(n) > 0 {
		return ""
	}
	return g.oneOf(choices...)
}

func (g *generator) line() string {
	g.files = 0
	start := g.sometimes(3, "set -e; ", "set -u; ", "set -a; ", "set -C; ", ". ./app.env; ", ". ./strict.env && ", ". ./tasks.env; ", ". ./deaf.env; ",
		"task() { job; return 4; }; ", "P=job; ", "P=copies; ", "P=echo; ", "IFS=0; ", "exec 2>>app.log; ", "exec >/dev/null 2>&1; ", "exec 7>seven; ",
		"ulimit -n 200; ", "umask 027; ", "trap 'job bye' EXIT; ", "CB_NAME=cron/a; ", "set -- a 'b c'; ")
	if g.shell == "bash" {
		start += g.sometimes(8, "set -o pipefail; ", "shopt -s lastpipe; ") + "TIMEFORMAT=took; "
	}
	return start + g.list(2) + g.sometimes(10, ";", " # a; b", " ")
}

func (g *generator) list(depth int) string {
	parts := []string{g.pipeline(depth)}
	for range g.IntN(2 + depth) {
		parts = append(parts, g.oneOf("; ", " && ", " || "), g.pipeline(depth))
	}
	return strings.Join(parts, "")
}

func (g *generator) pipeline(depth int) string {
	start := g.sometimes(10, "! ")
	if g.shell == "bash" {
		start = g.sometimes(12, "time ") + start
	}
	stages := []string{start + g.command(depth)}
	for g.IntN(4) == 0 {
		reader := g.oneOf("sink", "sink 3", "sort", "grep -v done", "grep -c .", "wc -l", "tail -n 1", "{ sink; "+g.simple()+"; }",
			"(sink && "+g.simple()+")", "while read -r l; do echo \"<$l>\"; done")
		stages = append(stages, reader+g.sometimes(5, " 2>/dev/null", " >/dev/null 2>&1", " >>app.log 2>&1"))
	}
	return strings.Join(stages, " | ")
}

func (g *generator) command(depth int) string {
	if depth == 0 || g.IntN(4) > 0 {
		return g.simple() + g.redirection()
	}
	shape := g.oneOf("{ @; }", "( @ )", "if @; then @; fi", "if @; then @; else @; fi", "if @; then @; elif @; then @; fi",
		"for i in 1 2; do @; done", "case a in b) @;; *) @;; esac", "V=$( @ )")
	for strings.Contains(shape, "@") {
		shape = strings.Replace(shape, "@", g.list(depth-1), 1)
	}
	return shape + g.redirection()
}

func (g *generator) simple() string {
	switch g.IntN(10) {
	case 0, 1:
		return g.oneOf("test -d data", "[ -f nothing ]", "[ a -lt 1 ]", "grep -q a data/list", "grep -q a nothing", "command -v missing", "cmp -s app.env tasks.env")
	case 2, 3:
		return g.oneOf("true", ":", "false", "cd .", "cd nowhere", "V=1", "V=$(code 2)", "export W=$?", `echo $? "${V-}" $#`, "echo $-", "printf '%s\\n' é", "mkdir data",
			"exit", "exit 0", "exit 4", "task", "$P a", "${P:-job} b", "echo ${U?}", "shift", "exec job", "ls nothing", "sh -c 'broken; job'")
	case 4:
		if g.shell == "bash" && g.IntN(3) == 0 {
			return g.oneOf("((0))", "sink <<<word", "declare A=1", "sink < <(job)")
		} else if g.shell != "dash" && g.IntN(2) == 0 {
			return g.oneOf("[[ -d data ]]", "[[ -d data && -d nowhere ]]", "source ./app.env", "broken &>/dev/null")
		}
	}
	g.files++
	lock := fmt.Sprint("flock -n lock", g.files, " ")
	wrapper := g.sometimes(3, "nice ", "A=1 ", "env B=2 ", "command ", "timeout 60 ", lock, lock, "nice "+lock, "flock -n ../taken ", "flock -n -E 0 ../taken ", lock+"-c ")
	if g.IntN(20) == 0 {
		return lock + "-c " + g.oneOf(`"job $HOME"`, `"$P a; code $?"`, `"$(echo broken) $*"`, `"$P"`)
	}
	return wrapper + g.oneOf("job", "job", "broken", "broken", "missing", "./app.log", "./data", "headless", "orphan", "../bin/job",
		"crash", "quit", "files", "vars", "setting", "parent", "copies", "'code' 1", `job "a;b" \| $?`)
}

func (g *generator) redirection() string {
	g.files++
	file := fmt.Sprint("out", g.files)
	return g.sometimes(3, " >/dev/null", " 2>/dev/null", " >/dev/null 2>&1", " 2>&1 >/dev/null", " 2>&1", " >&2", " >>app.log 2>&1", " 2>>~/app.log",
		" >"+file, " >"+file+" 2>&1", " >nowhere/log", " <nothing", " </dev/null", " 5>"+file)
}
