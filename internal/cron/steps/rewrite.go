package steps

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Outlets are the places of cb's that a rewritten line writes to. The line opens them by their paths,
// so the job gets no descriptor more. Where one is "", the line does without it.
type Outlets struct {
	Reports string // a file that takes a line for each step: its ID, and its exit codes
	Discard string // a pipe that takes the place of /dev/null
	Helper  string // cb's own program, by a path with only printable characters; see [HelperFlag]
}

// HelperFlag begins the arguments of cb's hidden command, which runs a step where the shell cannot
// report it. The mode follows, and then the path of the reports, the step's ID, and the mode's own.
const HelperFlag = "--step"

// The modes of the helper.
const (
	// AsStage runs a stage of a pipeline, and reports its exit code. Its own arguments are the path
	// of the shell, the shell's $0, and the command. dash and ash have no PIPESTATUS. Nor can they
	// report from a subshell, since a script that counts its copies with pgrep -f would count that too.
	AsStage = "stage"
	// InLock reports that flock has its lock, and becomes the command, which is its own arguments.
	InLock = "lock"
)

// reporter is the function that reports a step, and hands its exit code on.
const reporter = "_cb"

// Discards reports whether the line sends any errors to /dev/null.
func (l *Line) Discards() bool { return len(l.nulls) > 0 }

// NeedsReports reports whether the line's exit code leaves anything open.
func (l *Line) NeedsReports() (needs bool) {
	defer onPanic(&needs, false)
	if l.Unseen != "" || l.root.isPlainChain() {
		return false
	}
	return (&writer{Line: l, Outlets: Outlets{Reports: "r", Helper: "h"}}).line() != l.text
}

// isPlainChain reports whether a part of the line fails exactly when one of its steps does.
func (n *node) isPlainChain() bool {
	switch n.form {
	case step:
		return n.kind != question && !n.isLock && !n.isExit && (!n.isTolerant || !n.isSilenced)
	case sequence, subshell:
		last := len(n.children) - 1
		return last >= 0 && n.children[last].isPlainChain() && !slices.ContainsFunc(n.children[:last], func(n *node) bool { return !n.isSure })
	case and:
		return n.children[0].isPlainChain() && n.children[1].isPlainChain()
	default:
		return false
	}
}

// Script gives what the shell is to run in place of the line.
func (l *Line) Script(to Outlets) (script string) {
	defer onPanic(&script, l.text)
	if to.Reports == "" && to.Discard == "" {
		return l.text
	}
	w := &writer{Line: l, Outlets: to}
	script = w.line()
	if _, err := l.shell.parseAny(script); err != nil {
		return l.text // with no reports, the line is judged by its exit code
	}
	return script
}

type writer struct {
	*Line
	Outlets
}

// position says how cb learns of the exit code of a part of the line.
type position int

const (
	inner position = iota // more follows in the same shell, so a report can
	tail                  // it ends a shell whose exit code is known; that shell may exec it, so nothing may follow
	stage                 // likewise, but the shell is an early stage of a pipeline, whose exit code is lost
)

func (w *writer) line() string {
	if w.Reports == "" {
		return w.source(span{0, len(w.text)})
	}
	body := w.node(w.root, tail)
	if body == w.source(w.root.span) {
		return w.source(span{0, len(w.text)})
	}
	// The first report shows that reports work. With a ; in place of the &&, bash would not exec the last command.
	prelude := fmt.Sprintf(`%s() { command echo "$@" >>%s; return "$2"; } && { %[1]s 0 0 || :; } 2>/dev/null && `, reporter, w.Reports)
	return prelude + body + w.text[w.root.end:]
}

func (w *writer) node(n *node, at position) string {
	if n.form == step {
		return w.step(n, at)
	}
	var b strings.Builder
	done := n.start
	for i, child := range n.children {
		b.WriteString(w.source(span{done, child.start}))
		b.WriteString(w.node(child, w.positionOf(n, i, at)))
		done = child.end
	}
	text := b.String() + w.source(span{done, n.end})
	switch {
	case n.form == pipeline && w.shell.family == bash:
		return reported(text, n.id, `"$?" "${PIPESTATUS[@]}"`)
	case n.form == pipeline && at != tail, n.form == subshell && at == inner:
		return reported(text, n.id, `"$?"`)
	}
	return text
}

// positionOf gives that of a node's ith child.
func (w *writer) positionOf(n *node, i int, at position) position {
	isLast := i == len(n.children)-1
	switch {
	case n.form == pipeline && !isLast && w.shell.family != bash:
		return stage
	case n.form == pipeline, n.form == subshell && at == inner:
		return tail
	case n.form != not && (isLast || n.form == branch && i%2 == 1):
		return at
	}
	return inner
}

// reported adds a report that set -x does not show, and that neither set -e nor an ERR trap sees fail.
func reported(text string, id int, codes string) string {
	return fmt.Sprintf(`{ %s; { %s %d %s; } 2>/dev/null && { :; } 2>/dev/null; }`, text, reporter, id, codes)
}

func (w *writer) step(n *node, at position) string {
	text := w.source(n.span)
	if w.tellsOfLock(n) {
		text = w.source(span{n.start, n.locked.start}) + w.lockReport(n) + w.source(span{n.locked.start, n.end})
	}
	switch {
	case n.isSure, n.isExit, at == tail:
		return text
	case at == inner, n.isInShell:
		return reported(text, n.id, `"$?"`)
	case n.program == span{}, w.Helper == "", w.noHelper:
		return text
	}
	return w.stage(n, text)
}

// stage puts the helper before a command that ends an early stage of a pipeline.
func (w *writer) stage(n *node, text string) string {
	head := w.source(span{n.start, n.program.start})
	helped := head + w.helper(AsStage, n.id) + quote(w.shell.path) + ` "$0" ` + text[len(head):]
	switch {
	case !w.isOpaque && !n.isVague:
		return helped
	case w.readsCode(n.span): // which the question below would change
		return text
	}
	// Only the shell knows by now whether the word is a program, and whether cb could start unseen.
	// It answers with its options, its limit on memory, and a sentence about the word.
	const choice = `case $-:$({ ulimit -v; command -V -- %s; } 2>/dev/null) in *x*:unlimited*|*" an alias "*) %s;; ` +
		`*" function"|*" builtin"|*" not found") %s;; *:unlimited*" is "*) %s;; *) %[2]s;; esac`
	return fmt.Sprintf(choice, w.source(n.program), text, reported(text, n.id, `"$?"`), helped)
}

func (w *writer) tellsOfLock(n *node) bool { return n.locked != span{} && w.Helper != "" }

// lockReport goes before the job of a flock. It reports the negative of the step's ID.
func (w *writer) lockReport(n *node) string {
	if n.isCode {
		return quote(fmt.Sprintf("{ command echo %d 0 >>%s || :; } 2>/dev/null && ", -n.id, w.Reports))
	}
	return w.helper(InLock, -n.id)
}

func (w *writer) helper(mode string, id int) string {
	return fmt.Sprintf("%s %s %s %s %d ", quote(w.Helper), HelperFlag, mode, w.Reports, id)
}

func quote(word string) string {
	quoted, _ := syntax.Quote(word, syntax.LangPOSIX) // the caller's paths can be quoted
	return quoted
}

// source gives a part of the line, with cb's pipe in place of each /dev/null that takes errors.
func (w *writer) source(part span) string {
	if w.Discard == "" {
		return w.text[part.start:part.end]
	}
	var b strings.Builder
	for _, null := range w.nulls {
		if null.start >= part.start && null.end <= part.end {
			b.WriteString(w.text[part.start:null.start] + w.Discard)
			part.start = null.end
		}
	}
	return b.String() + w.text[part.start:part.end]
}
