// Package steps judges a crontab's line by its steps, and finds where the line sends its errors.
//
// A line's exit code is that of its last step, so `dump | gzip >f` hides a failure, and
// `test -x job && job` makes one up. [Parse] gives the line as a tree. [Line.Script] rewrites it so
// that each step reports its exit code, and [Line.Judge] replays the tree with those reports.
//
// The rewritten line must do exactly what the line does. Wherever that is in doubt, the line is left
// alone and judged by its exit code. Nothing here bears on the name of a line's circuit.
package steps

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// Line is a line as far as cb can follow it.
type Line struct {
	// Unseen names what keeps cb from following the steps, such as "eval". It is "" if cb follows them.
	Unseen string

	Logs       []Log    // the files that stderr goes to
	UsesSyslog bool     // stderr is piped into logger or systemd-cat
	Sourced    []string // the files that the line reads with . or source

	IsPeriodic bool // it uses date or RANDOM, so its guard may say no for a long time on purpose
	IsWorker   bool // it asks whether a process is running, so what it starts may be meant to run for ever

	text  string
	shell Shell
	root  *node
	steps []*node // in the order of the text
	nulls []span  // each /dev/null that takes the errors of a step

	isOpaque   bool // a name may have become a function or an alias
	noHelper   bool // cb itself might not start within the line
	isPipefail bool
	isErrexit  bool
}

// span is a range of bytes in the line.
type span struct{ start, end int }

// form is what a node of the tree is.
type form int

const (
	step     form = iota // a simple command, or a compound one that counts as a single step
	sequence             // a; b, or { a; b; }
	subshell             // ( a ), with one child
	and
	or
	not
	pipeline
	branch // if: a condition and a body for each arm, and then any else
)

type node struct {
	form form
	span
	id           int // in its report
	children     []*node
	isBackground bool
	command      // of a step
}

// maxLine bounds the work, and the depth of the parser's stack. Crons take about 1,000 bytes.
const maxLine = 8 << 10

// Parse reads a line that a shell is about to run in a folder. It runs nothing.
func Parse(text string, shell Shell, dir string, getenv func(string) string, now time.Time) (l *Line) {
	defer onPanic(&l, unread(text))
	return parse(text, shell, &environment{dir: dir, getenv: getenv}, builder{now: now, read: ReadSourced})
}

// Outline reads a line that is not about to run, and may be another user's. It opens no file.
func Outline(text string, shell Shell) (l *Line) {
	defer onPanic(&l, unread(text))
	nothing := func(string) string { return "" }
	return parse(text, shell, &environment{getenv: nothing}, builder{read: nothing})
}

func unread(text string) *Line { return &Line{text: text, Unseen: "code that cb cannot read"} }

func parse(text string, shell Shell, env *environment, b builder) *Line {
	file, err := shell.parse(text)
	if err != nil || len(file.Stmts) == 0 {
		return unread(text)
	}
	l := &Line{
		IsPeriodic: strings.Contains(text, "RANDOM"), text: text, shell: shell,
		isOpaque: shell.readsProfile, isPipefail: shell.pipefail || strings.Contains(text, "pipefail"), isErrexit: shell.errexit,
	}
	mayChange := l.inspect(file)

	b.Line = l
	l.root = b.list(file.Stmts, scope{env: env})
	l.settleKinds()
	slices.SortFunc(l.nulls, func(a, b span) int { return a.start - b.start })
	if !mayChange {
		l.nulls = nil
	}
	return l
}

// onPanic, when deferred, gives a function another result in place of a panic. A bug in this package
// must not stop a job, so each such result leaves the line as it is written, and to its exit code.
func onPanic[T any](result *T, instead T) {
	if recover() != nil {
		*result = instead
	}
}

// inspect looks for what a rewriting could disturb. It reports whether the line can take even a
// change of its /dev/null.
func (l *Line) inspect(file *syntax.File) (mayChange bool) {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(l.text, part) })
	}
	l.noHelper = has("ulimit", "GOMEMLIMIT", "GODEBUG", "&-")
	mayChange = true
	forbid := func(what string) { l.Unseen, mayChange = what, false }
	switch {
	case l.shell.Unseen != "":
		forbid(l.shell.Unseen)
	case has("\n", "\\`", "\r"): // the parser's offsets are not exact in nested backquotes
		forbid("code that cb cannot rewrite")
	case has("$_", "${_", "PIPESTATUS", "BASH_COMMAND", "BASH_EXECUTION_STRING", "cmdline", reporter):
		forbid("code that looks at the shell itself")
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Stmt:
			if n.Background || n.Coprocess {
				forbid("&")
			}
			// bash does not negate such a redirection's failure, and would within the braces of a report.
			if _, isSimple := n.Cmd.(*syntax.CallExpr); n.Negated && !isSimple && len(n.Redirs) > 0 && l.shell.family == bash {
				forbid("a ! before a redirected compound command")
			}
			// dash and ash drop the inner redirection of { (a) >f; } >g, and would keep it beside a report.
			if block, isBlock := n.Cmd.(*syntax.Block); isBlock && len(n.Redirs) > 0 && l.shell.family != bash && holdsOnlySubshell(block) {
				forbid("a lone subshell within redirected braces")
			}
		case *syntax.CmdSubst:
			// Some releases of bash refuse a compound command there, and their error quotes the whole line.
			if len(n.Stmts) > 0 && strings.HasPrefix(l.text[min(spanOf(n.Stmts[0]).start, len(l.text)):], "time ") && l.shell.family == bash {
				forbid("time at the start of $( )")
			}
		case *syntax.CoprocClause:
			forbid("coproc")
		case *syntax.Redirect:
			if n.Op == syntax.Hdoc || n.Op == syntax.DashHdoc {
				forbid("a here-document")
			}
		case *syntax.BinaryTest:
			if l.shell.family == ash && (n.Op == syntax.AndTest || n.Op == syntax.OrTest) { // some BusyBoxes end the test there
				forbid(n.Op.String() + " within [[ ]]")
			}
		case *syntax.FuncDecl:
			l.isOpaque = true
		case *syntax.DeclClause:
			if !slices.ContainsFunc(n.Args, func(a *syntax.Assign) bool { return a.Name != nil }) {
				l.Unseen = cmp.Or(l.Unseen, n.Variant.Value) // it lists the shell's functions
			}
		case *syntax.CallExpr:
			l.inspectCall(n.Args)
		}
		return true
	})
	return mayChange
}

func holdsOnlySubshell(block *syntax.Block) bool {
	if len(block.Stmts) != 1 {
		return false
	}
	inner, isBlock := block.Stmts[0].Cmd.(*syntax.Block)
	_, isSubshell := block.Stmts[0].Cmd.(*syntax.Subshell)
	return isSubshell || isBlock && holdsOnlySubshell(inner)
}

func (l *Line) inspectCall(args []*syntax.Word) {
	var words []string
	for _, arg := range args {
		if word := literal(arg); len(words) > 0 || word != "command" && word != "builtin" {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return
	}
	disturbs := false
	switch name := path.Base(words[0]); name {
	case "date":
		l.IsPeriodic = true
	case ".", "source":
		l.isOpaque = true
	case "eval", "trap", "alias", "compgen", "enable", "jobs", "times":
		disturbs = true
	case "set":
		disturbs = len(words) == 1 || traces(words[1:])
		l.isErrexit = l.isErrexit || exitsOnError(words[1:])
	case "ulimit":
		disturbs = limitsReports(words[1:])
	}
	if disturbs {
		l.Unseen = cmp.Or(l.Unseen, words[0])
	}
}

// limitsReports reports whether the arguments of a ulimit could keep a step from reporting, which
// takes a few descriptors and a write to a file.
func limitsReports(args []string) bool {
	const fewDescriptors = 64
	if hasOption(args, "n") {
		limit, _ := strconv.Atoi(args[len(args)-1])
		return limit < fewDescriptors || len(args) > 2
	}
	return hasOption(args, "f") || !slices.ContainsFunc(args, func(arg string) bool { return len(arg) > 1 && arg[0] == '-' && strings.Trim(arg, "-SH") != "" })
}

// readsCode reports whether a part of the line uses the exit code of what came before it.
func (l *Line) readsCode(part span) bool {
	text := l.text[part.start:part.end]
	return strings.Contains(text, "$?") || strings.Contains(text, "${?")
}

// hasWork reports whether a part of the line has a step of work.
func (n *node) hasWork() bool {
	return n.form == step && n.kind == work || slices.ContainsFunc(n.children, (*node).hasWork)
}

// last gives the step that ends a part of the line.
func (n *node) last() *node {
	if len(n.children) == 0 || n.form == branch {
		return n
	}
	return n.children[len(n.children)-1].last()
}
