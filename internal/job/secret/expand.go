package secret

import (
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// mostExpanded is how many bytes all expansions may give together. A few assignments can double a value each.
const mostExpanded = 256 << 10

// expandAll guesses at a command's words as its program gets them. It runs no substitution.
func (s *Set) expandAll(words []word) (expanded []word) {
	for _, w := range words {
		if !w.expands {
			expanded = append(expanded, w)
			continue
		}
		name, _, _ := strings.Cut(w.text, "=")
		text, substitutes := s.expand(w.text), strings.Contains(w.text, "$(") || strings.HasSuffix(w.text, "$") || strings.Contains(w.text, "`")
		fields := []word{{text: text}}
		if isSplit := w.written == w.text && !syntax.ValidName(name); isSplit && strings.ContainsAny(text, " \n") {
			fields = slices.Concat(commandsOf(text)...)
		}
		for _, field := range fields {
			expanded = append(expanded, word{text: field.text, written: field.text, gap: " ", expands: substitutes})
		}
	}
	return expanded
}

// expand fills in variables, with their defaults.
func (s *Set) expand(text string) string {
	return os.Expand(text, func(parameter string) string {
		name, operation, _ := strings.Cut(parameter, ":")
		if s.variables[name] == "" && strings.IndexAny(operation, "-=") == 0 && !strings.Contains(operation, "$") {
			s.assign(name, operation[1:])
		}
		value := s.variables[name]
		if len(value) > Margin && s.expanded+len(value) > mostExpanded/2 || s.expanded > mostExpanded { // short ones keep some room
			return ""
		}
		s.expanded += len(value)
		return value
	})
}
