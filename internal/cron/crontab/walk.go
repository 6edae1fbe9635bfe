package crontab

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// walker follows a line in the order in which the shell would run it.
type walker struct {
	line    *Line
	reading reading
	machine Machine
	home    string
	runs    []*Run
	room    int // bytes that expansions may still take

	tested     bool // a test has come, so what follows may be meant for another machine
	worked     bool // a program has run, and may have made files
	madeFolder bool // mkdir has run
	mayExit    bool // the shell may have stopped by now
}

// add takes a place in the reading. See Line.add.
func (w *walker) add(kind Kind, place Span, message, remedy string) *Problem {
	if w.hasEnough() {
		return &Problem{}
	}
	return w.line.add(kind, w.reading.inLine(place), strings.ReplaceAll(message, Unknown, "?"), remedy)
}

// hasEnough bounds the work for a line, each of whose problems may hold a copy of it.
func (w *walker) hasEnough() bool {
	const maxProblems = 10
	return len(w.line.Problems) >= maxProblems
}

// written gives a place in the reading as the line has it.
func (w *walker) written(place Span) string { return w.reading.inLine(place).of(w.line.Text) }

// mend gives the line with something else in a place of the reading.
func (w *walker) mend(place Span, with string) string {
	return w.reading.inLine(place).replace(w.line.Text, with)
}

// script follows code that a shell, with its options, is started for.
func (w *walker) script(s *script, shell stage, sc scope) {
	sc = sc.subshell()
	sc.script, sc.last, sc.guards, sc.isStep = s, true, false, s.depth == 0
	sc.shell, sc.shellFile = w.languageOf(shell[0], sc.env)
	sc.env.pipefail = shell.has("pipefail") || sc.shell == bash && strings.Contains(w.getenv("SHELLOPTS", sc.env), "pipefail")
	sc.env.errexit = shell.hasOption("e")
	readsProfile := shell.hasOption("li") || shell.has("--login") || sc.shell == bash && w.getenv("BASH_ENV", sc.env) != ""
	sc.env.opaque = sc.env.opaque || readsProfile || sc.shell == foreign
	if sc.shell == dash && shell.has("pipefail") && s.depth > 0 && !w.machine.HasPipefail(sc.shellFile) {
		w.lacks("pipefail", shell[0].Span, sc)
	}
	if w.checkSyntax(s, sc.shell) {
		w.list(s.stmts, sc)
	}
}

func (w *walker) list(stmts []*syntax.Stmt, sc scope) {
	end := len(stmts) - 1
	for end > 0 && sc.onlyTells(stmts[end]) {
		end--
	}
	for i, stmt := range stmts {
		inner := sc
		if i < end {
			inner.judged, inner.last = sc.judged && (sc.env.errexit || sc.isStep), false
			w.checkEarlyPipeline(stmt, sc)
		}
		if i < len(stmts)-1 {
			inner.guards = false
		} else {
			w.checkBackground(stmt, sc)
		}
		w.stmt(stmt, inner)
	}
}

func (w *walker) stmt(stmt *syntax.Stmt, sc scope) {
	w.checkBashGrammar(stmt, sc)
	sc = w.redirect(stmt, sc)
	if stmt.Negated || stmt.Background {
		sc = sc.aside()
	}
	maybe := sc
	maybe.conditional = true
	within := maybe // a loop or a case, which is one step as a whole
	within.isStep = false
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		w.substitutions(cmd, sc)
		w.command(sc.commandOf(stmt), sc)
	case *syntax.BinaryCmd:
		w.binary(cmd, sc)
	case *syntax.Block:
		w.list(cmd.Stmts, sc)
	case *syntax.Subshell:
		w.list(cmd.Stmts, sc.subshell())
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			sc.isStep = sc.isStep && sc.commandOf(cmd.Stmt) != nil
			w.stmt(cmd.Stmt, sc)
		}
	case *syntax.IfClause:
		for condition := sc; cmd != nil; cmd, condition = cmd.Else, maybe {
			w.list(cmd.Cond, condition.aside())
			w.tested = true
			w.list(cmd.Then, maybe)
		}
	case *syntax.WhileClause:
		w.list(cmd.Cond, sc.aside())
		w.list(cmd.Do, within)
	case *syntax.ForClause:
		w.list(cmd.Do, within)
	case *syntax.CaseClause:
		w.tested = true
		for _, item := range cmd.Items {
			w.list(item.Stmts, within)
		}
	case *syntax.TestClause:
		w.tested = true
	case *syntax.DeclClause:
		for _, assign := range cmd.Args {
			w.assign(sc.assignment(assign).text, cmd.Variant.Value == "export", sc)
		}
	case *syntax.FuncDecl:
		sc.env.opaque, w.mayExit = true, true
	}
}

func (w *walker) binary(cmd *syntax.BinaryCmd, sc scope) {
	if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
		w.checkPipeline(cmd, sc)
		first, second := sc.aside().subshell(), sc.subshell()
		first.stdout = w.pipe(sc.between(cmd.OpPos, cmd.Y.End()))
		if cmd.Op == syntax.PipeAll {
			first.stderr = first.stdout
		}
		w.stmt(cmd.X, first)
		w.stmt(cmd.Y, second)
		return
	}
	first, second := sc, sc
	first.guards, first.last = true, sc.last && sc.onlyTells(cmd.Y)
	if cmd.Op == syntax.OrStmt {
		w.checkOrTrue(cmd, sc)
		first.judged = sc.judged && (sc.isStep || sc.commandOf(cmd.Y).program().name() == "exit")
	}
	w.stmt(cmd.X, first)
	// A cd that fails is a fault, and no choice to leave the job out.
	prepared, mayExit := sc.onlyPrepares(cmd.X), w.mayExit
	second.conditional = sc.conditional || !prepared || cmd.Op == syntax.OrStmt
	w.stmt(cmd.Y, second)
	if prepared && cmd.Op == syntax.OrStmt {
		w.mayExit = mayExit
	}
}

func (w *walker) substitutions(call *syntax.CallExpr, sc scope) {
	syntax.Walk(call, func(node syntax.Node) bool {
		substitution, ok := node.(*syntax.CmdSubst)
		if ok {
			inner := sc.aside().subshell()
			inner.stdout = w.pipe(sc.between(substitution.Left, substitution.Left))
			w.list(substitution.Stmts, inner)
		}
		return !ok
	})
}

// command follows a simple command through its wrappers.
func (w *walker) command(c *command, sc scope) {
	if len(c.stages) == 0 {
		for _, assign := range c.assigns {
			w.assign(assign.text, false, sc)
		}
		return
	}
	inner := sc.subshell()
	inner.conditional = sc.conditional || w.mayExit
	for _, assign := range c.assigns {
		inner.env.changes = append(inner.env.changes, w.expand(assign.text, sc.env))
	}
	if c.stmt != nil { // or else cb run starts it, and not a shell
		w.checkBashWords(c.stages[0], sc)
	}
	for i, stage := range c.stages {
		byShell := i == 0 && c.stmt != nil || i > 0 && slices.Contains([]string{"command", "time"}, c.stages[i-1].name())
		if name := stage[0].text; !isBashBuiltin(name) || !byShell && name != "time" {
			w.checkProgram(stage[0], inner)
		}
		w.checkCronic(stage, inner)
		if i < len(c.stages)-1 || c.inner != nil {
			inner = w.enter(stage, inner)
		}
	}
	switch program := c.program(); {
	case c.inner != nil && isShell(program.name()):
		w.script(c.inner, program[:shellGrammar().skipOptions(program)], inner)
	case c.inner != nil: // flock -c or su -c, which start the user's shell
		w.script(c.inner, w.userShell(inner.env), inner)
	case program.name() == "cb":
		w.cb(program, inner)
	}
	w.effect(c, sc)
}

// userShell gives the shell that a job finds in SHELL.
func (w *walker) userShell(env *environment) stage {
	program := w.getenv("SHELL", env)
	if w.machine.IsCb(program) {
		program = realShell(w.getenv("CB_SHELL", env))[0]
	}
	if program == "" {
		program = "/bin/sh"
	}
	if env.foreign {
		program = Unknown
	}
	return stage{{text: program}}
}
