package crontab

import (
	"errors"
	"iter"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxParsed = 8 << 10 // bytes of a script; it bounds the depth of the parser's stack too
	maxDepth  = 4       // of sh -c within sh -c
)

// script is shell code: a crontab's line, or the argument of sh -c in one.
type script struct {
	word      // the code, and its place in the line
	depth     int
	startedBy stage // the command that has it as an argument, if any
	stmts     []*syntax.Stmt
	err       error      // if it does not parse, it has no stmts, and its commands are a guess
	commands  []*command // in the order of the text

	byStmt map[*syntax.Stmt]*command // made when it is first needed
}

// command is a simple command.
type command struct {
	stmt    *syntax.Stmt
	assigns []word  // the NAME=VALUE words before it
	stages  []stage // each wrapper, and then the program; none if it only assigns
	inner   *script // what the last stage hands to a shell, as sh -c does
	aside   bool    // it is the condition of an if or a while, or is in a substitution
}

// program gives the last stage, or nil.
func (c *command) program() stage {
	if c == nil || len(c.stages) == 0 {
		return nil
	}
	return c.stages[len(c.stages)-1]
}

func parseAs(language syntax.LangVariant, code string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(language)).Parse(strings.NewReader(code), "")
}

// parseLine reads a line in a way that does not depend on the shell that will run it.
func parseLine(line string) *script { return parseScript(word{readable(line), Span{0, len(line)}}, 0) }

func parseScript(code word, depth int) *script {
	s := &script{word: code, depth: depth}
	var file *syntax.File
	if len(code.text) > maxParsed {
		s.err = errors.New("too long to parse")
	} else if file, s.err = parseAs(syntax.LangBash, code.text); s.err != nil {
		file, s.err = parseAs(syntax.LangPOSIX, code.text)
	}
	if s.err != nil {
		s.guessCommands()
		return s
	}
	s.stmts = file.Stmts
	s.collect(s.stmts, false)
	return s
}

// collect finds the simple commands in some statements, at any depth.
func (s *script) collect(stmts []*syntax.Stmt, aside bool) {
	var timed *syntax.Stmt
	visit := func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			if call, ok := node.Cmd.(*syntax.CallExpr); ok {
				c := s.fromCall(call, node == timed)
				c.stmt, c.aside = node, aside
				s.commands = append(s.commands, c)
			}
			return true
		case *syntax.TimeClause:
			timed = node.Stmt
			return true
		case *syntax.IfClause:
			for ; node != nil; node = node.Else {
				s.collect(node.Cond, true)
				s.collect(node.Then, aside)
			}
		case *syntax.WhileClause:
			s.collect(node.Cond, true)
			s.collect(node.Do, aside)
		case *syntax.CmdSubst:
			s.collect(node.Stmts, true)
		case *syntax.ProcSubst:
			s.collect(node.Stmts, true)
		default:
			return true
		}
		return false
	}
	for _, stmt := range stmts {
		syntax.Walk(stmt, visit)
	}
}

func (s *script) fromCall(call *syntax.CallExpr, timed bool) *command {
	var words []word
	for _, arg := range call.Args {
		words = append(words, word{unquote(arg.Parts, false), s.span(arg)})
	}
	if timed && len(words) > 0 && strings.HasPrefix(words[0].text, "-") {
		// The parser takes time for bash's keyword, but these are the program's options.
		words = append([]word{{"time", words[0].Span}}, words...)
	}
	c := s.fromWords(words)
	for _, assign := range call.Assigns {
		c.assigns = append(c.assigns, s.assignment(assign))
	}
	return c
}

func (s *script) assignment(assign *syntax.Assign) word {
	w := word{Span: s.span(assign)}
	if assign.Name != nil {
		w.text = assign.Name.Value + "="
	}
	if assign.Append || assign.Naked {
		w.text += Unknown
	}
	if assign.Value != nil {
		w.text += unquote(assign.Value.Parts, false)
	}
	return w
}

// fromWords splits a command into its wrappers and its program.
func (s *script) fromWords(words []word) *command {
	c := &command{}
	for len(words) > 0 {
		own, code := unwrap(words)
		c.stages = append(c.stages, words[:own])
		if code != nil && s.depth < maxDepth {
			c.inner = parseScript(*code, s.depth+1)
			c.inner.startedBy = words
		}
		words = words[own:]
	}
	return c
}

// guessCommands splits what does not parse at the shell's operators, and then at blanks.
func (s *script) guessCommands() {
	start := s.text[:min(len(s.text), maxParsed)]
	for part := range strings.FieldsFuncSeq(start, func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		var words []word
		for text := range strings.FieldsSeq(part) {
			if len(words) > 0 || !isAssignment(text) {
				words = append(words, word{strings.Trim(text, `"'`), s.Span})
			}
		}
		s.commands = append(s.commands, s.fromWords(words))
		if strings.ContainsAny(part, `"'#`) {
			return // what follows may be quoted, and so may be a secret
		}
	}
}

// span gives a node's place in the line.
func (s *script) span(node syntax.Node) Span { return s.between(node.Pos(), node.End()) }

// between gives a place in the line. Where quoting hides the place, it gives the whole script's.
func (s *script) between(from, to syntax.Pos) Span {
	if !s.hasPlaces() {
		return s.Span
	}
	start, end := s.Start+(s.End-s.Start-len(s.text))/2, min(int(to.Offset()), len(s.text))
	return Span{start + min(int(from.Offset()), end), start + end}
}

// hasPlaces reports whether the line has the script byte for byte, bare or in one pair of quotes.
func (s *script) hasPlaces() bool {
	quotes := s.End - s.Start - len(s.text)
	return s.depth == 0 || s.known() && (quotes == 0 || quotes == 2)
}

// all yields the script's commands, and those of the scripts inside it.
func (s *script) all() iter.Seq[*command] {
	return func(yield func(*command) bool) {
		for _, c := range s.commands {
			if !yield(c) {
				return
			}
			if c.inner == nil {
				continue
			}
			for inner := range c.inner.all() {
				if !yield(inner) {
					return
				}
			}
		}
	}
}

// comment gives the offset of a closing comment, or the script's length if it has none.
func (s *script) comment() int {
	from := 0
	if len(s.stmts) > 0 {
		from = min(int(s.stmts[len(s.stmts)-1].End().Offset()), len(s.text))
	}
	if s.err != nil {
		from = max(strings.Index(strings.ReplaceAll(s.text, "\t", " "), " #"), 0)
	}
	if rest := strings.TrimLeftFunc(s.text[from:], isBlank); strings.HasPrefix(rest, "#") && !strings.Contains(rest, "\n") {
		return len(s.text) - len(rest)
	}
	return len(s.text)
}
