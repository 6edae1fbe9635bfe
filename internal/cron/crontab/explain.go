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
	Self string // the real path of cb

	Inherited    func(name string) string // the variables that a job has from the cron daemon
	CronIsAGuess bool                     // so the line may be run by one that does not cut it at a %

	Stat        func(path string) (fs.FileInfo, error)
	RealPath    func(path string) string // with links followed, or else as it was
	HasPipefail func(shell string) bool  // of a dash, by its path

	ParseRun func(args []string) (flags map[string]string, command []string, _ error) // reads the words after cb run
	Flags    []string                                                                 // all that cb has, with their dashes
}

// Plan is what a job's line would do.
type Plan struct {
	UnderCb bool // its SHELL is cb

	// Scripts is what cron hands to that shell. If the cron is a guess, a line with a bare %
	// has a second, which is not cut there.
	Scripts []string

	Home   string                   // where it starts, or "" if that is not known
	Getenv func(name string) string // as it starts
	Runs   []*Run                   // in the order of the line

	parsed *script
	walker *walker  // nil unless the line has a circuit of its own
	shell  []string // the words of CB_SHELL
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
	if len(plan.Home) > maxExpanded {
		plan.Home = ""
	}
	if (l.variable == "SHELL" || l.variable == "CB_SHELL") && !strings.ContainsAny(l.Getenv(l.variable), `"'`) {
		l.checkShell(m)
	}
	if !l.hasCommand {
		return plan
	}
	r := l.readCommand()
	script, _ := l.Start()
	plan.Scripts = []string{script}
	if len(r.bare) > 0 && m.CronIsAGuess {
		plan.Scripts = append(plan.Scripts, l.Text[l.commandAt:])
	}
	w := &walker{line: l, reading: r, machine: m, home: plan.Home, room: maxExpanded}
	plan.Getenv = func(name string) string { return w.getenv(name, &environment{}) }
	program := cmp.Or(plan.Getenv("SHELL"), "/bin/sh")
	words := []string{program}
	if plan.UnderCb = m.IsCb(program); plan.UnderCb {
		if words = realShell(plan.Getenv("CB_SHELL")); m.IsCb(words[0]) {
			plan.UnderCb, words = false, realShell("")
		}
	}
	s := l.checkCut(r)
	judged := plan.UnderCb && w.checkName(s)
	env := &environment{dir: plan.Home}
	w.script(s, stageOf(words), scope{env: env, judged: judged, last: true, stdout: stream{id: 1}, stderr: stream{id: 2}})
	if judged {
		plan.walker, plan.shell = w, shellWords(plan.Getenv("CB_SHELL"))
	}
	plan.Runs, plan.parsed = w.runs, s
	return plan
}

// realShell gives the shell's program and its options from a value of CB_SHELL.
func realShell(value string) []string {
	words := shellWords(value)
	return words[ShellProgram(words):]
}

// shellWords also gives any wrapper that comes before the program.
func shellWords(value string) []string {
	if len(value) > maxParsed {
		return []string{Unknown}
	}
	words := strings.Fields(value)
	if len(words) == 0 {
		return []string{"/bin/sh"}
	}
	return words
}

// IsCb knows cb by its name, and this very program by any.
func (m Machine) IsCb(program string) bool {
	return path.Base(program) == "cb" || m.RealPath(program) == m.Self
}

// checkShell looks for the program that a line gives as SHELL or CB_SHELL.
func (l *Line) checkShell(m Machine) {
	program := l.Getenv(l.variable)
	if l.variable == "CB_SHELL" {
		if program = realShell(program)[0]; m.IsCb(program) {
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

// language is that of a shell, as far as it bears on a line's problems.
type language int

const (
	foreign language = iota // zsh or fish: cb is sure of nothing
	bourne                  // one that may have some of bash's features
	dash
	ash // BusyBox's
	bash
)

func (l language) String() string { return [...]string{"foreign", "sh", "dash", "ash", "bash"}[l] }

// languageOf also gives the shell's real path, or "" if that is not known.
func (w *walker) languageOf(program word, env *environment) (_ language, file string) {
	if file = program.text; !path.IsAbs(file) {
		file, _ = w.lookPath(file, env)
	}
	file = w.machine.RealPath(file)
	switch {
	case path.Base(file) == "dash" || program.base() == "dash":
		return dash, file
	case program.base() == "bash":
		return bash, file
	case path.Base(file) == "busybox":
		return ash, file
	case isShell(program.base()) && program.base() != "zsh":
		return bourne, file
	}
	return foreign, file
}

// checkSyntax reports whether the shell would accept the script.
func (w *walker) checkSyntax(s *script, shell language) bool {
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
