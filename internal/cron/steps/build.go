package steps

import (
	"path"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// builder makes the tree, in the order in which the shell would run the line.
type builder struct {
	*Line
	now    time.Time
	read   func(sourced string) (code string)
	nodes  int
	inside int // how deep it is within a step, where it looks only for files
	quoted int // how deep it is within other code than the line's own, such as that of sh -c
}

func (b *builder) add(f form, children ...*node) *node {
	b.nodes++
	n := &node{form: f, id: b.nodes, children: children}
	if len(children) > 0 {
		n.span = span{children[0].start, children[len(children)-1].end}
	}
	return n
}

func spanOf(n syntax.Node) span { return span{int(n.Pos().Offset()), int(n.End().Offset())} }

func (b *builder) list(stmts []*syntax.Stmt, sc scope) *node {
	var children []*node
	for _, stmt := range stmts {
		children = append(children, b.stmt(stmt, &sc))
	}
	return b.add(sequence, children...)
}

// stmt changes the scope of what follows if the statement is an exec with only redirections.
func (b *builder) stmt(stmt *syntax.Stmt, outer *scope) (n *node) {
	sc := b.redirect(stmt.Redirs, *outer)
	switch cmd := stmt.Cmd.(type) {
	case *syntax.TimeClause:
		n = b.timed(stmt, cmd, sc)
	case *syntax.BinaryCmd:
		n = b.binary(cmd, outer)
	case *syntax.Block:
		n = b.add(sequence, b.list(cmd.Stmts, sc))
		n.span = spanOf(cmd)
	case *syntax.Subshell:
		n = b.add(subshell, b.list(cmd.Stmts, sc.subshell()))
		n.span = spanOf(cmd)
	case *syntax.IfClause:
		n = b.add(branch)
		for arm := cmd; arm != nil; arm = arm.Else {
			if len(arm.Cond) > 0 {
				n.children = append(n.children, b.list(arm.Cond, sc))
			}
			n.children = append(n.children, b.list(arm.Then, sc))
		}
		n.span = spanOf(cmd)
	default:
		if n = b.step(stmt, sc); n.name == "exec" {
			*outer = sc
		}
	}
	for _, r := range stmt.Redirs {
		n.start, n.end = min(n.start, spanOf(r).start), max(n.end, spanOf(r).end)
	}
	if stmt.Negated {
		n = b.add(not, n)
		n.start = min(n.start, int(stmt.Pos().Offset()))
	}
	n.isBackground = stmt.Background
	return n
}

// timed follows the steps of a list or a pipeline after bash's time. Any other time is one step.
func (b *builder) timed(stmt *syntax.Stmt, cmd *syntax.TimeClause, sc scope) *node {
	if b.shell.family == bash && cmd.Stmt != nil && !cmd.Stmt.Negated {
		switch cmd.Stmt.Cmd.(type) {
		case *syntax.BinaryCmd, *syntax.Block, *syntax.Subshell:
			n := b.stmt(cmd.Stmt, &sc)
			n.start = spanOf(cmd).start
			return n
		}
	}
	return b.step(stmt, sc)
}

func (b *builder) binary(cmd *syntax.BinaryCmd, sc *scope) *node {
	switch cmd.Op {
	case syntax.AndStmt:
		return b.add(and, b.stmt(cmd.X, sc), b.stmt(cmd.Y, sc))
	case syntax.OrStmt:
		first, otherwise := b.stmt(cmd.X, sc), sc.subshell() // the files are those of the usual way
		return b.add(or, first, b.stmt(cmd.Y, &otherwise))
	default:
		return b.pipeline(cmd, sc)
	}
}

func (b *builder) pipeline(cmd *syntax.BinaryCmd, sc *scope) *node {
	from, to, pipe := sc.subshell(), sc.subshell(), &file{}
	if from.stdout = pipe; cmd.Op == syntax.PipeAll {
		from.stderr = pipe
	}
	stages := []*node{b.stmt(cmd.X, &from)}
	if stages[0].form == pipeline {
		stages = stages[0].children
	}
	to.readsErrors = pipe.hasErrors
	if _, isTime := cmd.Y.Cmd.(*syntax.TimeClause); isTime { // here it is a program, and not bash's own
		return b.add(pipeline, append(stages, b.step(cmd.Y, to))...)
	}
	return b.add(pipeline, append(stages, b.stmt(cmd.Y, &to))...)
}

func (b *builder) step(stmt *syntax.Stmt, sc scope) *node {
	n := b.add(step)
	n.opens, n.span = sc.opens, span{maxLine, 0}
	if stmt.Cmd != nil {
		n.span = spanOf(stmt.Cmd)
	}
	b.describe(n, stmt.Cmd, sc)
	n.isSure = n.isSure && len(n.opens) == 0
	n.isSilenced, n.isFilter = sc.stderr.isNull(), n.isFilter && !sc.stdout.isNull()
	n.listsNothing = n.name == "ls" && sc.stdout.isNull()
	if n.kind != question && !n.isSure {
		b.noteErrors(sc, n.underCronic)
	}
	if b.inside == 0 {
		b.steps = append(b.steps, n)
	}
	return n
}

func (b *builder) describe(n *node, cmd syntax.Command, sc scope) {
	switch cmd := cmd.(type) {
	case nil:
		n.name, n.kind, n.isInShell = "a redirection", chore, true
	case *syntax.CallExpr:
		b.call(n, cmd, sc)
	case *syntax.DeclClause:
		n.name, n.kind = cmd.Variant.Value, chore
		b.assign(cmd.Args, sc.env)
	case *syntax.FuncDecl:
		n.kind, n.isSure = chore, true
	case *syntax.LetClause:
		n.name, n.kind, n.isInShell = "let", chore, true
	case *syntax.TestClause, *syntax.ArithmCmd:
		n.classify([]string{"test"})
	case *syntax.TimeClause:
		if n.name = "time"; cmd.Stmt != nil {
			b.inside++
			if timed := b.stmt(cmd.Stmt, &sc); timed.form == step {
				n.command = timed.command
			}
			b.inside--
		}
	default:
		n.name, n.isInShell = "a loop", true
		if _, isCase := cmd.(*syntax.CaseClause); isCase {
			n.name, n.isInShell = "a case", false
		}
		b.inside++
		syntax.Walk(cmd, func(inner syntax.Node) bool {
			if stmt, isStmt := inner.(*syntax.Stmt); isStmt {
				b.stmt(stmt, &sc)
				return false
			}
			_, isWord := inner.(*syntax.Word)
			return !isWord
		})
		b.inside--
	}
}

// call describes a simple command, which may begin with wrappers.
func (b *builder) call(n *node, call *syntax.CallExpr, sc scope) {
	if len(call.Args) == 0 {
		n.name, n.kind, n.isInShell = "an assignment", chore, true
		n.isSure = !strings.ContainsAny(b.textOf(spanOf(call)), "$`")
		n.captures = b.capturedWork(call.Assigns[len(call.Assigns)-1], sc)
		b.assign(call.Assigns, sc.env)
		return
	}
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		words[i] = b.expand(arg, sc.env)
	}
	b.noteProgram(n, call.Args[0], words[0])
	words = b.unwrap(n, call.Args, words, sc)
	if i := slices.Index(words, "-c"); i > 0 && i+1 < len(words) && (strings.HasSuffix(words[0], "sh") || path.Base(words[0]) == "flock") {
		n.name = path.Base(words[0])
		b.script(words[i+1], sc.subshell())
	} else {
		n.classify(words)
		b.effect(words, sc.env)
	}
	if n.isExit && strings.Trim(b.textOf(spanOf(call.Args[len(call.Args)-1])), `"`) == "$?" {
		n.exitCode = "$?"
	}
	if sc.readsErrors && (n.name == "logger" || n.name == "systemd-cat") {
		b.UsesSyslog = true
	} else if sc.readsErrors && n.isRelay {
		b.noteRelayed(words, sc)
	}
	if strings.Contains(n.name, unknown) {
		n.name = "a command"
	}
}

// capturedWork names the program in an assignment such as OUT=$(job 2>&1), or gives "".
func (b *builder) capturedWork(assign *syntax.Assign, sc scope) string {
	if !strings.Contains(b.textOf(spanOf(assign)), "2>&1") {
		return ""
	}
	aside := b.aside()
	aside.quoted++
	syntax.Walk(assign, func(inner syntax.Node) bool {
		substitution, is := inner.(*syntax.CmdSubst)
		if is {
			aside.list(substitution.Stmts, sc.subshell())
		}
		return !is
	})
	if i := slices.IndexFunc(aside.steps, func(n *node) bool { return n.kind == work && !n.isTolerant && !n.isLock }); i >= 0 {
		return aside.steps[i].name
	}
	return ""
}

// aside gives a builder for code whose steps and files are not to count as the line's.
func (b *builder) aside() *builder {
	return &builder{Line: &Line{shell: b.shell}, now: b.now, read: b.read, quoted: b.quoted}
}

// noteProgram notes what the shell will make of a command's first word.
func (b *builder) noteProgram(n *node, word *syntax.Word, expanded string) {
	name, written := literal(word), b.textOf(spanOf(word))
	switch {
	case name == "exec", name == "command": // either may become a program
		n.isExec = name == "exec"
	case isBuiltin(name):
		n.isInShell = true
	case name != "", strings.Contains(expanded, "/") && !strings.ContainsAny(written, "(`"):
		n.program = spanOf(word)
	case !strings.ContainsAny(written, "(`"): // so it can be expanded twice
		n.program, n.isVague = spanOf(word), true
	}
}

// script looks for the files of other code than the line's own.
func (b *builder) script(code string, sc scope) {
	const maxDepth = 3
	file, err := b.shell.parse(code)
	if err != nil || b.quoted == maxDepth {
		return
	}
	b.inside++
	b.quoted++
	b.list(file.Stmts, sc)
	b.quoted--
	b.inside--
}

// textOf gives "$" for a part of other code than the line's own.
func (b *builder) textOf(s span) string {
	if b.quoted > 0 {
		return "$"
	}
	return b.text[s.start:min(s.end, len(b.text))]
}
