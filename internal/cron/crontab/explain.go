package crontab

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"cb/internal/hint"
)

// Machine is what a line's meaning depends on, apart from its crontab.
type Machine struct {
	Home string // of the line's user, or "" if it is not known
	Path string // the PATH of a crontab that sets none
	Self string // the real path of cb

	Stat     func(path string) (fs.FileInfo, error)
	RealPath func(path string) string // with links followed, or else as it was

	ParseRun func(args []string) (flags map[string]string, command []string, _ error) // reads the words after cb run
	Flags    []string                                                                 // all that cb has, with their dashes
}

// Plan is what a job's line would do.
type Plan struct {
	UnderCb bool // its SHELL is cb

	// Scripts is what cron hands to that shell. Crons differ on a % with no backslash, so for
	// such a line Debian's reading is followed by BusyBox's.
	Scripts []string

	Home   string                   // where it starts, or "" if that is not known
	Getenv func(name string) string // as it starts
	Runs   []*Run                   // in the order of the line

	parsed *script
}

// Circuits gives the names that NameOf has for the Scripts, each once.
func (p Plan) Circuits(owner Owner) (names []string, explicit bool) {
	for _, line := range p.Scripts {
		var name string
		if _, isNamed, _ := explicitName(line); line == p.parsed.text && !isNamed {
			name = p.parsed.circuit(line, owner) // which spares a second parse
		} else {
			name, explicit, _ = NameOf(line, owner) // a bad name is among the line's problems
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, explicit
}

// Explain works out what the line would do on a machine, and adds to its Problems.
func (l *Line) Explain(m Machine) Plan {
	plan := Plan{Home: cmp.Or(l.Getenv("HOME"), m.Home)}
	if l.variable == "SHELL" || l.variable == "CB_SHELL" {
		l.checkShell(m)
	}
	if !l.hasCommand {
		return plan
	}
	r := l.readCommand()
	plan.Scripts = []string{r.cut()}
	if len(r.bare) > 0 {
		plan.Scripts = append(plan.Scripts, l.Command)
	}
	if strings.HasSuffix(l.Text, "\r") {
		plan.Scripts[len(plan.Scripts)-1] += "\r"
	}
	program := cmp.Or(l.Getenv("SHELL"), "/bin/sh")
	words := []string{program}
	if plan.UnderCb = m.isCb(program); plan.UnderCb {
		if words = realShell(l.Getenv("CB_SHELL")); m.isCb(words[0]) {
			plan.UnderCb, words = false, realShell("")
		}
	}
	s := l.checkPercent(r)
	w := &walker{line: l, reading: r, machine: m, home: plan.Home}
	judged := plan.UnderCb && w.checkName(s)
	env := &environment{dir: plan.Home}
	plan.Getenv = func(name string) string { return w.getenv(name, &environment{}) }
	w.script(s, stageOf(words), scope{env: env, judged: judged, last: true, stdout: stream{id: 1}, stderr: stream{id: 2}})
	if judged {
		w.checkGuard(s)
	}
	plan.Runs, plan.parsed = w.runs, s
	return plan
}

// realShell gives the shell's program and its options from a value of CB_SHELL.
func realShell(value string) []string {
	words := strings.Fields(value)
	if len(words) == 0 {
		return []string{"/bin/sh"}
	}
	return words[ShellProgram(words):]
}

func (m Machine) isCb(program string) bool {
	return path.Base(program) == "cb" || m.RealPath(program) == m.Self
}

// checkShell looks for the program that a line gives as SHELL or CB_SHELL.
func (l *Line) checkShell(m Machine) {
	program := l.Getenv(l.variable)
	if l.variable == "CB_SHELL" {
		if program = realShell(program)[0]; m.isCb(program) {
			l.add(Flags, l.valueAt, "CB_SHELL names cb, so the lines below run unguarded", "name the real shell, such as /bin/bash")
		}
		if !path.IsAbs(program) {
			return
		}
	}
	// Cron looks in no PATH, and starts the shell from the user's home.
	file := program
	if !path.IsAbs(file) {
		file = path.Join(cmp.Or(l.Getenv("HOME"), m.Home, "/"), file)
	}
	if _, err := m.Stat(file); isMissing(err) && program != "" {
		remedy := "give the whole path of a program that exists"
		if l.variable == "SHELL" && strings.ContainsAny(program, " \t") {
			remedy = "give only a path: cron takes no arguments or comment here"
		}
		l.add(NotFound, l.valueAt, "there is no "+hint.Quote(program)+", so no line below can run", remedy)
	}
}

// checkName reports whether cb -c would give the script a circuit.
func (w *walker) checkName(s *script) bool {
	name, explicit, err := explicitName(s.text)
	if err != nil {
		w.add(Flags, Span{0, len("CB_NAME")}, err.Error()+", so the line runs unguarded", hint.Of(err))
	}
	return name != "" || !explicit && !s.runsCb()
}

// dialect is the language of a shell, as far as it bears on a line's problems.
type dialect int

const (
	foreign dialect = iota // zsh or fish: cb is sure of nothing
	bourne                 // one that may have some of bash's features
	dash
	bash
)

func (w *walker) dialectOf(program word, env *environment) dialect {
	file := program.text
	if !path.IsAbs(file) {
		file, _ = w.lookPath(file, env)
	}
	switch {
	case path.Base(w.machine.RealPath(file)) == "dash" || program.base() == "dash":
		return dash
	case program.base() == "bash":
		return bash
	case isShell(program.base()) && program.base() != "zsh":
		return bourne
	}
	return foreign
}

// checkSyntax reports whether the shell would accept the script.
func (w *walker) checkSyntax(s *script, shell dialect) bool {
	if shell == foreign || len(s.text) > maxParsed || s.depth > 0 && !s.known() {
		return s.err == nil
	}
	err := s.err
	if shell == dash && (err != nil || mayNeedBash(s.text)) {
		// The parser refuses &>, which dash reads as & and then >.
		_, err = parseAs(syntax.LangPOSIX, strings.ReplaceAll(s.text, "&>", " >"))
	}
	if mistake, ok := errors.AsType[syntax.LangError](err); ok && shell == dash {
		w.add(Syntax, w.point(s, mistake.Pos), "the shell is dash, which has no "+mistake.Feature, w.useBash(s))
		return false
	}
	if mistake, ok := errors.AsType[syntax.ParseError](err); ok && !strings.HasPrefix(mistake.Text, "unclosed here-document") {
		remedy := ""
		if s.err == nil {
			remedy = w.useBash(s)
		} else if _, explicit, _ := explicitName(s.text); explicit && !strings.Contains(strings.Fields(s.text)[0], ";") {
			remedy = "before a ( or a word such as if, CB_NAME=NAME needs a ; after it"
		}
		w.add(Syntax, w.point(s, mistake.Pos), "the shell would refuse this: "+mistake.Text, remedy)
		return false
	}
	return s.err == nil
}

// mayNeedBash spares most lines a second parse.
func mayNeedBash(code string) bool {
	return slices.ContainsFunc([]string{"(", "{", "[[", "<<<", "|&", "function"}, func(mark string) bool { return strings.Contains(code, mark) })
}

func (w *walker) point(s *script, at syntax.Pos) Span { return s.between(at, at) }

func (w *walker) useBash(s *script) string {
	switch {
	case s.depth > 0:
		return "run it with bash"
	case w.machine.isCb(w.line.Getenv("SHELL")):
		return "set CB_SHELL=/bin/bash above the line"
	}
	return "set SHELL=/bin/bash above the line"
}
