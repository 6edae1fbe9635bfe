package crontab

import (
	"path"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands in a word for what only the shell can tell, such as a variable's value.
// It is ASCII's SUB, which the shell's grammar takes for a plain character.
const Unknown = "\x1a"

// homeMark is how $HOME and ~ stand in a word. Every variable has its name between two Unknowns.
const homeMark = Unknown + "HOME" + Unknown

// Span is a range of bytes in a line.
type Span struct{ Start, End int }

// word is an argument as the program would get it, and its place in the line.
type word struct {
	text string
	Span
}

func (w word) known() bool { return !strings.Contains(w.text, Unknown) }

func (w word) base() string { return path.Base(w.text) }

// isFileName reports whether the word can stand in a circuit's name, which alerts show. A word
// that cb takes for a program by mistake may be an option, a URL or code, and hold a secret.
func (w word) isFileName() bool {
	return !strings.HasPrefix(w.text, "-") && !strings.Contains(w.text, "://") && !strings.ContainsAny(w.text, "=?;&|<>(){}'\"")
}

// unquote takes the quotes off a word's parts, and marks the expansions.
func unquote(parts []syntax.WordPart, quoted bool) string {
	var text strings.Builder
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			value := part.Value
			if rest, ok := strings.CutPrefix(value, "~"); ok && i == 0 && !quoted {
				if value = Unknown + rest; rest == "" || rest[0] == '/' {
					value = homeMark + rest
				}
			}
			unescape(&text, value, quoted)
		case *syntax.SglQuoted:
			if part.Dollar {
				text.WriteString(Unknown)
			}
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquote(part.Parts, true))
		case *syntax.ParamExp:
			text.WriteString(Unknown + variableName(part) + Unknown)
		default:
			text.WriteString(Unknown)
		}
	}
	return text.String()
}

// variableName gives NAME for $NAME and ${NAME}, and "" for any other expansion.
func variableName(p *syntax.ParamExp) string {
	if p.Param != nil && int(p.End().Offset()-p.Pos().Offset()) <= len("${}")+len(p.Param.Value) {
		return p.Param.Value
	}
	return ""
}

// unescape writes a literal without its backslashes, and marks a pattern of file names.
func unescape(text *strings.Builder, literal string, quoted bool) {
	closes := strings.LastIndexAny(literal, "]}")
	for i := 0; i < len(literal); i++ {
		switch c := literal[i]; {
		case c == '\\' && i+1 < len(literal) && (!quoted || escapesInQuotes(literal[i+1])):
			i++
		case !quoted && (c == '*' || c == '?' || (c == '[' || c == '{') && i < closes):
			text.WriteString(Unknown)
		}
		text.WriteByte(literal[i])
	}
}

// escapesInQuotes reports whether a backslash before c means anything between double quotes.
func escapesInQuotes(c byte) bool { return c == '"' || c == '\\' || c == '$' || c == '`' }

// readable puts Unknown in place of each byte that a shell takes and the parser does not.
func readable(line string) string {
	if utf8.ValidString(line) && !strings.ContainsAny(line, "\x00\ufffd") {
		return line
	}
	text := []byte(line)
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == 0 || r == utf8.RuneError {
			copy(text[i:], strings.Repeat(Unknown, size))
		}
		i += size
	}
	return string(text)
}

func isBlank(r rune) bool { return r == ' ' || r == '\t' }

// isAssignment reports whether a word has the form NAME=VALUE.
func isAssignment(text string) bool {
	name, _, ok := strings.Cut(text, "=")
	return ok && syntax.ValidName(name)
}
