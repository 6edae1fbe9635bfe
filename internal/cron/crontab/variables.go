package crontab

import (
	"cmp"
	"slices"
	"strings"
)

// setting is a value that a variable has from a line on.
type setting struct {
	line  int
	value string
}

// Getenv gives the value that the crontab has given a variable by this line, or "". A variable
// that the cron does not pass on has none.
func (l *Line) Getenv(name string) string {
	settings := l.table.variables[name]
	i, _ := slices.BinarySearchFunc(settings, l.Number+1, func(s setting, line int) int { return cmp.Compare(s.line, line) })
	if i == 0 {
		return ""
	}
	return settings[i-1].value
}

// Environ gives those variables as NAME=VALUE, in the crontab's order, so that the last value of
// a name counts. It leaves out SHELL, which may name cb.
func (l *Line) Environ() []string { return l.environ }

// Variable gives the name of the variable that the line sets, or "".
func (l *Line) Variable() string { return l.variable }

// readVariable reports whether the line is meant to set a variable.
func (l *Line) readVariable(rest Span) bool {
	left, right, found := strings.Cut(rest.of(l.Text), "=")
	name, quoted := cutQuotes(strings.TrimRightFunc(left, isBlank))
	words := strings.FieldsFunc(name, isBlank)
	exports := len(words) == 2 && words[0] == "export"
	if !found || len(words) > 1 && !quoted && !exports {
		return false
	}
	written := strings.TrimFunc(right, isBlank)
	at := l.skipBlanks(rest.Start + len(left) + 1)
	l.valueAt = Span{at, at + len(written)}
	value, quoted := cutQuotes(written)
	switch d := l.table.Dialect; {
	case !d.PassesVariables:
		if len(words) > 0 && words[len(words)-1] == "SHELL" {
			l.readBareShell(rest, value)
		}
	case exports:
		export := Span{rest.Start, l.skipBlanks(rest.Start + len("export"))}
		l.refuse(export, "cron knows no export", "leave it out: cron exports every variable").Mended = export.replace(l.Text, "")
	case written == "" && !d.EmptyValues:
		l.refuse(l.valueAt, "cron refuses a variable with no value", `write "" for an empty one`).Mended = l.valueAt.replace(l.Text, `""`)
	case !quoted && strings.IndexAny(written, `"'`) == 0:
		l.refuse(l.valueAt, "cron refuses a value that begins with a quote and does not end at the next", "quote all of it, and put any comment on a line of its own")
	default:
		l.set(name, value)
	}
	return true
}

// readBareShell reads SHELL for a cron that takes the word after SHELL= as it stands. meant is
// the value that other crons would give it.
func (l *Line) readBareShell(rest Span, meant string) {
	d, whole := l.table.Dialect, rest
	first := l.cutField(&rest).of(l.Text)
	value, isSet := strings.CutPrefix(first, "SHELL=")
	value, _, _ = strings.Cut(value, "#")
	if isSet {
		l.set("SHELL", value)
	}
	if !isSet || value == "" || strings.ContainsAny(value, `"'`) {
		l.add(Syntax, whole, d.Title+" takes SHELL only with no blanks or quotes", "write SHELL=PATH").Mended = whole.replace(l.Text, "SHELL="+meant)
	}
}

func (l *Line) set(name, value string) {
	l.variable = name
	t := l.table
	t.variables[name] = append(t.variables[name], setting{l.Number, value})
	if name != "SHELL" {
		t.environ = append(t.environ, name+"="+value)
	}
}

func cutQuotes(text string) (inside string, quoted bool) {
	if len(text) >= 2 && (text[0] == '"' || text[0] == '\'') && strings.IndexByte(text[1:], text[0]) == len(text)-2 {
		return text[1 : len(text)-1], true
	}
	return text, false
}
