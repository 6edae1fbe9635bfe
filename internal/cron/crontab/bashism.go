package crontab

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These checks find bash's words in a line whose shell parses them, and then lacks them.

// lacks adds the problem that the shell has no such feature.
func (w *walker) lacks(feature string, place Span, sc scope) *Problem {
	return w.add(Syntax, place, "the shell is "+sc.shell.String()+", which has no "+feature, w.useBash(sc.script))
}

// checkBashWords looks at a command that the shell itself would run.
func (w *walker) checkBashWords(program stage, sc scope) {
	if sc.shell != dash && sc.shell != ash || sc.env.opaque && program[0].text != "source" {
		return
	}
	switch name := program[0].text; {
	case name == "time" || sc.shell == ash && (name == "source" || name == "let" || name == "history"):
	case name == "source":
		problem := w.lacks(name, program[0].Span, sc)
		if prefix, isSure := w.dotPrefix(program, sc); isSure {
			problem.Remedy, problem.Mended = "write . in its place", w.mend(Span{program[0].Start, program[1].Start}, ". "+prefix)
		}
	case isBashBuiltin(name):
		w.lacks(name, program[0].Span, sc)
	case sc.shell == ash:
	case name == "set" && program.has("pipefail") && !w.machine.HasPipefail(sc.shellFile):
		w.lacks("pipefail", program[len(program)-1].Span, sc)
	case isTestProgram(name):
		for i, arg := range program {
			if i >= 2 && arg.text == "==" && program[i-1].text != "=" && w.written(arg.Span) == "==" {
				problem := w.lacks("== in a test", arg.Span, sc)
				problem.Remedy, problem.Mended = "write = in its place", w.mend(arg.Span, "=")
			}
		}
	case name == "." && len(program) == 2 && !w.tested:
		if w.needsFolder(program[1], sc) {
			problem := w.add(NotFound, program[1].Span, "the shell is dash, whose . looks for this only in PATH", "put ./ before it")
			if sc.hasPlaces() {
				problem.Mended = w.mend(Span{program[1].Start, program[1].Start}, "./")
			}
		}
	}
}

// dotPrefix gives what must come before the file of a source command for dash's . to find it.
func (w *walker) dotPrefix(source stage, sc scope) (prefix string, isSure bool) {
	if len(source) != 2 || !sc.hasPlaces() { // dash's . passes on no arguments
		return "", false
	}
	if w.needsFolder(source[1], sc) {
		return "./", true
	}
	return "", strings.Contains(source[1].text, "/")
}

// needsFolder reports whether a file is named with no folder, and is in none of those of PATH.
// bash then tries the current one.
func (w *walker) needsFolder(file word, sc scope) bool {
	if !file.known() || strings.Contains(file.text, "/") || len(w.searchPath(sc.env)) > maxPath {
		return false
	}
	for dir := range strings.SplitSeq(w.searchPath(sc.env), ":") {
		if _, err := w.machine.Stat(dir + "/" + file.text); !path.IsAbs(dir) || strings.Contains(dir, Unknown) || !isMissing(err) {
			return false
		}
	}
	return true
}

// checkBashGrammar looks at a statement. What dash cannot parse at all, checkSyntax has found.
func (w *walker) checkBashGrammar(stmt *syntax.Stmt, sc scope) {
	if sc.shell != dash && sc.shell != ash {
		return
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.ArithmCmd:
		w.lacks("(( ))", sc.span(cmd), sc)
	case *syntax.TestClause:
		if sc.shell == dash {
			w.lacks("[[ ]]", sc.span(cmd), sc)
		}
	case *syntax.LetClause:
		if sc.shell == dash {
			w.lacks("let", sc.span(cmd), sc)
		}
	case *syntax.CallExpr:
		for _, assign := range cmd.Assigns {
			if assign.Array != nil {
				w.lacks("arrays", sc.span(assign), sc)
			}
		}
	case *syntax.DeclClause:
		if isBashBuiltin(cmd.Variant.Value) {
			w.lacks(cmd.Variant.Value, sc.span(cmd.Variant), sc)
		}
	}
	for _, r := range stmt.Redirs {
		if r.Op == syntax.WordHdoc {
			w.lacks("<<<", sc.span(r), sc)
		}
	}
}

// useBash gives a remedy that works under the line's cron.
func (w *walker) useBash(s *script) string {
	switch {
	case s.depth > 0:
		return "run it with bash"
	case !w.machine.IsCb(w.line.Getenv("SHELL")):
		return "set SHELL=/bin/bash above the line"
	case w.line.table.Dialect.PassesVariables:
		return "set CB_SHELL=/bin/bash above the line"
	}
	return "put the command inside bash -c '...'"
}

func isBashBuiltin(name string) bool {
	switch name {
	case "builtin", "caller", "compgen", "declare", "dirs", "disown", "enable", "history", "let", "logout", "mapfile",
		"popd", "pushd", "readarray", "shopt", "source", "time", "typeset":
		return true
	}
	return false
}
