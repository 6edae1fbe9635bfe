// Package human writes values for people: text that is safe to show, counts and times.
package human

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"mvdan.cc/sh/v3/syntax"
)

// IsUnsafe reports whether a character can move a terminal's cursor, end a line
// or reverse the text around it.
func IsUnsafe(r rune) bool {
	return unicode.IsControl(r) || r >= 0x80 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Safe writes such characters, and bytes that are not UTF-8, as Go would escape them.
func Safe(text string) string { return escape(text, IsUnsafe) }

// SafeLines is for output on a terminal or in a message. It leaves newlines and tabs as they are.
func SafeLines(text string) string {
	return escape(text, func(r rune) bool { return r != '\n' && r != '\t' && IsUnsafe(r) })
}

func escape(text string, isUnsafe func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; isUnsafe(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(char), `"`))
		} else {
			b.WriteString(char)
		}
		text = text[size:]
	}
	return b.String()
}

// ShellWords joins words so that a shell would split them the same way again.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		// Only a NUL cannot be quoted, and no argument or name holds one.
		quoted[i], _ = syntax.Quote(word, syntax.LangBash)
	}
	return strings.Join(quoted, " ")
}

// Head gives as much of the start of a text as fits in so many bytes, as UTF-8.
func Head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// Tail is Head, for the end.
func Tail(text string, limit int) string {
	return strings.ToValidUTF8(text[max(len(text)-limit, 0):], "")
}

// Wrap breaks text at spaces into lines of at most so many columns. A word is never broken, so
// that a name or a path can still be copied.
func Wrap(text string, columns int) (lines []string) {
	line := ""
	for word := range strings.SplitAfterSeq(text, " ") {
		if strings.TrimSpace(line) != "" && Width(Safe(strings.TrimRight(line+word, " "))) > columns {
			lines, line = append(lines, strings.TrimRight(line, " ")), ""
		}
		line += word
	}
	return append(lines, line)
}

// Width gives the columns that safe text takes on a terminal.
func Width(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return uniseg.StringWidth(text)
	}
	return len(text) // much the faster
}

// Plural writes a count with its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Process names a process, as far as it is known.
func Process(host string, pid int) string {
	if pid == 0 {
		return "another process"
	}
	return "pid " + strconv.Itoa(pid) + " on " + host
}
