package match

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// pattern is a regular expression with a quick way to rule lines out. Go's matcher is many
// times slower than a pipe, and a search for plain text is not. The zero value matches any line.
type pattern struct {
	expression *regexp.Regexp
	finder     *finder // of texts of which every match has one; nil if no such set is known
	folded     bool    // some of those texts match in any case
}

func newPattern(expression *regexp.Regexp) pattern {
	p := pattern{expression: expression}
	if tree, err := syntax.Parse(expression.String(), syntax.Perl); err == nil {
		if literals := p.required(tree); literals != nil {
			p.finder = newFinder(literals, p.folded)
		}
	}
	return p
}

// required gives a set of texts of which every match has one, or nil.
func (p *pattern) required(e *syntax.Regexp) (literals [][]byte) {
	switch e.Op {
	case syntax.OpLiteral:
		return p.plainPart(e)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if e.Op != syntax.OpRepeat || e.Min > 0 {
			return p.required(e.Sub[0])
		}
	case syntax.OpConcat:
		for _, part := range e.Sub {
			if its := p.required(part); shortest(its) > shortest(literals) {
				literals = its
			}
		}
	case syntax.OpAlternate:
		for _, choice := range e.Sub {
			its := p.required(choice)
			if its == nil {
				return nil
			}
			literals = append(literals, its...)
		}
	default:
	}
	return literals
}

// plainPart gives the longest part of a literal that can be compared as bytes. U+FFFD also
// matches bytes that are not UTF-8. Case is folded only within ASCII, and not for K and S, which
// have a third form outside it.
func (p *pattern) plainPart(literal *syntax.Regexp) [][]byte {
	folds := literal.Flags&syntax.FoldCase != 0
	parts := bytes.FieldsFunc([]byte(string(literal.Rune)), func(r rune) bool {
		return r == utf8.RuneError || folds && (r >= utf8.RuneSelf || strings.ContainsRune("KkSs", r))
	})
	if len(parts) == 0 {
		return nil
	}
	p.folded = p.folded || folds
	return [][]byte{slices.MaxFunc(parts, byLength)}
}

func byLength(a, b []byte) int { return len(a) - len(b) }

func shortest(literals [][]byte) int {
	if literals == nil {
		return 0
	}
	return len(slices.MinFunc(literals, byLength))
}

// firstMatch gives the start of the first of the whole lines that matches, or their length if none does.
func (p *pattern) firstMatch(lines []byte) int {
	for start := 0; start < len(lines); {
		if p.finder != nil {
			at := p.finder.find(lines[start:])
			if at < 0 {
				break
			}
			start += bytes.LastIndexByte(lines[start:start+at], '\n') + 1
		}
		line, rest := cutLine(lines[start:])
		if p.expression == nil || p.expression.Match(line) {
			return start
		}
		start = len(lines) - len(rest)
	}
	return len(lines)
}
