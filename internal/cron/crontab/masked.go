package crontab

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These checks find where a circuit would take a failure for a success. Most concern code of which cb
// sees only the exit code, such as that of sh -c, a loop or cb run. steps.go has the line itself.

// hidesFailure reports whether the start of a pipeline could fail unseen.
func (sc scope) hidesFailure(pipe *syntax.BinaryCmd) bool {
	end := sc.commandOf(pipe.Y).program()
	isCondition := end.name() == "grep" && end.hasOption("q")
	return sc.judged && !sc.isStep && !sc.env.pipefail && sc.shell != foreign && !sc.onlyFeeds(pipe.X) && !isCondition
}

// checkEarlyPipeline looks at a statement that more follow after a ";". Such a pipeline matters if it does the line's work.
func (w *walker) checkEarlyPipeline(stmt *syntax.Stmt, sc scope) {
	pipe, ok := stmt.Cmd.(*syntax.BinaryCmd)
	if !ok || pipe.Op != syntax.Pipe || w.worked || sc.env.errexit || sc.commandOf(pipe.X) == nil || !sc.hidesFailure(pipe) {
		return
	}
	if _, role := sc.commandOf(pipe.X).role(); role == works {
		w.add(Masked, w.point(sc.script, pipe.OpPos), "no failure in this pipeline can make the line fail", "put && after it, and run it with bash -o pipefail")
	}
}

func (w *walker) checkPipeline(pipe *syntax.BinaryCmd, sc scope) {
	if !sc.hidesFailure(pipe) {
		return
	}
	remedy := "run it with bash -o pipefail -c"
	if sc.depth == 0 && w.line.table.Dialect.PassesVariables {
		remedy = "set CB_SHELL=/bin/bash -o pipefail above the line"
	}
	problem := w.add(Masked, w.point(sc.script, pipe.OpPos), "only the last program of a pipeline can make it fail", remedy)
	if len(sc.startedBy) == 3 && isShell(sc.startedBy.name()) {
		problem.Mended = w.mend(sc.startedBy[0].Span, "bash -o pipefail")
	}
}

// onlyFeeds reports whether the start of a pipeline cannot fail.
func (s *script) onlyFeeds(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.Block:
		return !slices.ContainsFunc(cmd.Stmts, func(stmt *syntax.Stmt) bool { return !s.onlyFeeds(stmt) })
	case *syntax.Subshell:
		return !slices.ContainsFunc(cmd.Stmts, func(stmt *syntax.Stmt) bool { return !s.onlyFeeds(stmt) })
	}
	return slices.Contains([]string{"echo", "printf", "yes"}, s.commandOf(stmt).program().name())
}

func (w *walker) checkOrTrue(or *syntax.BinaryCmd, sc scope) {
	other := sc.commandOf(or.Y).program()
	succeeds := other.name() == "true" || other.name() == ":" || other.name() == "exit" && other.has("0")
	if !sc.judged || sc.isStep || !sc.last || !succeeds || sc.isTest(or.X) {
		return
	}
	problem := w.add(Masked, sc.between(or.OpPos, or.Y.Cmd.End()), "this turns every failure into a success", "take it out; ok-exit can name the codes that are no failure")
	if and, ok := or.X.Cmd.(*syntax.BinaryCmd); ok && and.Op == syntax.AndStmt && sc.isTest(and.X) {
		problem.Remedy = "put it after the test: TEST || exit 0; JOB"
	} else if sc.hasPlaces() {
		problem.Mended = w.mend(sc.between(or.X.End(), or.Y.End()), "")
	}
}

func (w *walker) checkBackground(last *syntax.Stmt, sc scope) {
	if !sc.judged || !sc.last || !last.Background {
		return
	}
	problem := w.add(Masked, w.point(sc.script, last.Semicolon), "the shell does not wait for the job, so every run is a success", "take out the &")
	if place := sc.between(last.Semicolon, last.End()); sc.hasPlaces() {
		place.Start = len(strings.TrimRightFunc(w.reading.text[:place.Start], isBlank))
		problem.Mended = w.mend(place, "")
	}
}

func (w *walker) checkRedirectAll(r *syntax.Redirect, sc scope) {
	if sc.judged && sc.shell == dash {
		w.add(Masked, sc.span(r), "the shell is dash, which reads &> as & and then >, and does not wait for the job", "write >FILE 2>&1").
			Mended = w.mendRedirection(r, sc)
	}
}

func (w *walker) checkCronic(s stage, sc scope) {
	if sc.judged && !sc.isStep && s.name() == "cronic" {
		w.add(Masked, s[0].Span, "cronic exits 0 whatever the job does", "use chronic, which keeps the exit code, or cb's own quiet and fail-on-stderr")
	}
}

// isTest reports whether a statement is a test, or several joined by &&.
func (s *script) isTest(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.TestClause:
		return true
	case *syntax.BinaryCmd:
		return cmd.Op == syntax.AndStmt && s.isTest(cmd.Y) && s.isTest(cmd.X)
	}
	return isTestProgram(s.commandOf(stmt).program().name())
}

func isTestProgram(name string) bool { return name == "test" || name == "[" }
