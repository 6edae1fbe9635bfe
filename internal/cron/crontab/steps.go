package crontab

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"cb/internal/cron/steps"
	"cb/internal/hint"
)

// Judging is what a line's settings say about its verdict.
type Judging struct {
	ExitOnly    bool
	ForgivesOne bool // exit code 1, which is a test's "no", is no failure
}

// CheckSteps adds the problems of a line that cb must judge by its exit code, and not by its steps.
func (p Plan) CheckSteps(j Judging) {
	w, s := p.walker, p.parsed
	if w == nil || s.err != nil || !hasSteps(s.text) {
		return
	}
	line := steps.Outline(s.text, steps.ShellOf(p.shell, ShellProgram(p.shell), w.realProgram, p.Getenv))
	because, remedy := line.Unseen, "move the steps into a script that fails when any of them does"
	if j.ExitOnly {
		because = "exit-only"
	}
	if because == "" {
		return
	}
	isTold := slices.ContainsFunc(w.line.Problems, func(p Problem) bool { return p.Kind == Masked })
	if step, found := line.Masked(); found && !isTold {
		w.add(Masked, Span{step.Start, step.End}, "because of "+because+", cb sees only the line's exit code, which can hide a failure of "+hint.Quote(step.Name), remedy)
	}
	if !j.ForgivesOne {
		w.checkGuard(s)
	}
}

// hasSteps spares a second parse to most lines, whose exit code says all.
func hasSteps(code string) bool {
	code = strings.ReplaceAll(code, ">&", "")
	return strings.ContainsAny(strings.ReplaceAll(code, "&&", ""), ";|&[") || strings.Contains(code, "test") || strings.Contains(code, "cronic")
}

// realProgram finds a program as the line would at its start, and follows its links.
func (w *walker) realProgram(name string) string {
	if !path.IsAbs(name) {
		name, _ = w.lookPath(name, &environment{})
	}
	return w.machine.RealPath(name)
}

// checkGuard looks for tests that begin a line whose exit code is theirs when they say no.
func (w *walker) checkGuard(s *script) {
	stmts := s.stmts
	if len(stmts) == 2 && s.commandOf(stmts[0]) != nil && s.commandOf(stmts[0]).program() == nil {
		stmts = stmts[1:] // CB_NAME=NAME;
	}
	if len(stmts) != 1 || stmts[0].Background {
		return
	}
	// a && b && c is (a && b) && c, so the longest run of tests is the first one found.
	for and, _ := stmts[0].Cmd.(*syntax.BinaryCmd); and != nil && and.Op == syntax.AndStmt; and, _ = and.X.Cmd.(*syntax.BinaryCmd) {
		if !s.isTest(and.X) || s.isTest(and.Y) {
			continue
		}
		if !w.findsFile(s, and.X) {
			op := s.between(and.OpPos, and.OpPos)
			op.End += len("&&")
			w.add(Guard, s.span(and.X), `when this test says "no", the run counts as a failure`, "write || exit 0; after it").
				Mended = w.mend(op, "|| exit 0;")
		}
		return
	}
}

// findsFile reports whether a statement is a lone test of a file that exists, or may exist.
func (w *walker) findsFile(s *script, stmt *syntax.Stmt) bool {
	var option, file string
	if test := s.commandOf(stmt).program(); len(test) == 3 && test.name() == "test" || len(test) == 4 && test.name() == "[" {
		option, file = test[1].text, test[2].text
	} else if clause, ok := stmt.Cmd.(*syntax.TestClause); ok {
		if unary, ok := clause.X.(*syntax.UnaryTest); ok {
			if operand, ok := unary.X.(*syntax.Word); ok {
				option, file = unary.Op.String(), unquote(operand.Parts, false)
			}
		}
	}
	env := &environment{dir: w.home}
	if file = w.resolve(w.expand(file, env), env); file == "" || stmt.Negated || len(option) != 2 || !strings.ContainsAny(option, "efdxrwsLhSpbc") {
		return false
	}
	_, err := w.machine.Stat(file)
	return err == nil || errors.Is(err, fs.ErrPermission)
}
