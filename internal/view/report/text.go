// Package report writes what cb has to say: messages, tables, JSON and metrics.
//
// Everything here is a function of a writer, the facts and the time. Names, output
// and reasons are users' text, and are escaped for wherever they are going.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// unsafeRune reports whether a character can move a terminal's cursor, end a line
// or reverse the text around it.
func unsafeRune(r rune) bool {
	return unicode.IsControl(r) || r >= 0x80 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// safe writes such characters, and bytes that are not UTF-8, as Go would escape them.
func safe(text string) string { return escape(text, unsafeRune) }

// SafeLines is for output on a terminal or in a message. It leaves newlines and tabs as they are.
func SafeLines(text string) string {
	return escape(text, func(r rune) bool { return r != '\n' && r != '\t' && unsafeRune(r) })
}

func escape(text string, unsafeRune func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafeRune) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; unsafeRune(r) || r == utf8.RuneError && size == 1 {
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
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_./:=@+,", r)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.TrimFunc(word, plain) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Plural writes a count with its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Clock writes a moment in the reader's time zone.
func Clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// Stamp writes a moment for programs, or nothing for the zero time.
func Stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

const day = 24 * time.Hour

// length writes a time in its two largest units, in a form that the flags take.
func length(d time.Duration) string {
	two := func(large, small time.Duration, largeUnit, smallUnit string) string {
		d = d.Round(small)
		if d%large == 0 {
			return fmt.Sprintf("%d%s", d/large, largeUnit)
		}
		return fmt.Sprintf("%d%s%d%s", d/large, largeUnit, d%large/small, smallUnit)
	}
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d, 0).Milliseconds())
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d.Round(time.Second) < time.Minute:
		return d.Round(time.Second).String()
	case d < time.Hour-time.Second/2:
		return two(time.Minute, time.Second, "m", "s")
	case d < day-time.Minute/2:
		return two(time.Hour, time.Minute, "h", "m")
	}
	return two(day, time.Hour, "d", "h")
}

// span writes a time in one unit, to be read at a glance.
func span(d time.Duration) string {
	in := func(unit time.Duration, symbol string) string { return strconv.Itoa(int(d.Round(unit)/unit)) + symbol }
	d = d.Abs()
	switch {
	case d < 100*time.Second:
		return in(time.Second, "s")
	case d < 100*time.Minute:
		return in(time.Minute, "m")
	case d < 2*day:
		return in(time.Hour, "h")
	}
	return in(day, "d")
}

func relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + span(t.Sub(now))
	}
	return span(now.Sub(t)) + " ago"
}

// moment writes both when something was or will be, and how far off that is.
func moment(t, now time.Time) string { return Clock(t) + " (" + relative(t, now) + ")" }
