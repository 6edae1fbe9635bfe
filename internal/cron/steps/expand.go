package steps

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// unknown stands in a word for what only the shell can tell.
const unknown = "\x00"

// environment is what a shell's commands change for those that follow.
type environment struct {
	dir     string // "" if it is not known
	getenv  func(name string) string
	changes []change // the latest last
}

// change is an assignment, or else a file that was sourced.
type change struct {
	name, value string
	sourced     string
}

// resolve makes a path absolute, or gives "" if that takes something that is not known.
func (e *environment) resolve(name string) string {
	switch {
	case strings.Contains(name, unknown) || name == "" || !path.IsAbs(name) && e.dir == "":
		return ""
	case path.IsAbs(name):
		return name
	}
	return path.Join(e.dir, name)
}

// lookUp takes a variable that is empty for unknown, since code that cb cannot follow may have set it.
func (b *builder) lookUp(name string, env *environment) string {
	return cmp.Or(b.valueOf(name, env), unknown)
}

// valueOf reads a file that was sourced only when a variable is asked for after it.
func (b *builder) valueOf(name string, env *environment) string {
	for i, c := range slices.Backward(env.changes) {
		if c.name == name {
			return c.value
		}
		if c.sourced != "" {
			before := environment{dir: env.dir, getenv: env.getenv, changes: slices.Clip(env.changes[:i])}
			aside := b.aside()
			if aside.script(b.read(c.sourced), scope{env: &before}); len(before.changes) > i {
				return aside.valueOf(name, &before)
			}
		}
	}
	if name == "PWD" {
		return cmp.Or(env.dir, unknown)
	}
	return env.getenv(name)
}

func (b *builder) assign(assigns []*syntax.Assign, env *environment) {
	for _, a := range assigns {
		if a.Name != nil && a.Value != nil {
			env.changes = append(env.changes, change{name: a.Name.Value, value: b.expand(a.Value, env)})
		}
	}
}

// effect notes what a command means for those after it.
func (b *builder) effect(words []string, env *environment) {
	last := words[len(words)-1]
	switch words[0] {
	case "cd", "pushd":
		if len(words) == 1 {
			last = b.lookUp("HOME", env)
		}
		env.dir = env.resolve(last)
	case "export", "readonly":
		for _, word := range words[1:] {
			if name, value, assigns := strings.Cut(word, "="); assigns {
				env.changes = append(env.changes, change{name: name, value: value})
			}
		}
	case ".", "source":
		if name := env.resolve(words[min(1, len(words)-1)]); name != "" && b.quoted < 2 {
			b.Sourced, env.changes = append(b.Sourced, name), append(env.changes, change{sourced: name})
		}
	}
}

// literal gives a word that the shell takes as it is written, without its quotes, or else "".
func literal(word *syntax.Word) string {
	if text := unquote(word.Parts, false, func(syntax.WordPart) string { return unknown }); !strings.Contains(text, unknown) {
		return text
	}
	return ""
}

// expand fills in ~, variables and $(date +FORMAT).
func (b *builder) expand(word *syntax.Word, env *environment) string {
	if word == nil {
		return ""
	}
	text := unquote(word.Parts, false, func(part syntax.WordPart) string {
		switch part := part.(type) {
		case *syntax.Lit:
			return b.lookUp("HOME", env)
		case *syntax.ParamExp:
			if part.Param != nil && int(part.End().Offset()-part.Pos().Offset()) <= len("${}")+len(part.Param.Value) {
				return b.lookUp(part.Param.Value, env)
			}
			if part.Param != nil && part.Exp != nil && part.Exp.Op == syntax.DefaultUnsetOrNull && !part.Excl {
				return cmp.Or(b.valueOf(part.Param.Value, env), b.expand(part.Exp.Word, env))
			}
		case *syntax.CmdSubst:
			return b.substitute(part.Stmts)
		}
		return unknown
	})
	if len(text) > maxLine { // a few assignments can double a value each
		return unknown
	}
	return text
}

// unquote takes the quotes off the parts of a word. It calls expand for a leading ~, and for each expansion.
func unquote(parts []syntax.WordPart, quoted bool, expand func(syntax.WordPart) string) string {
	var text strings.Builder
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			value := part.Value
			if i == 0 && !quoted && (value == "~" || strings.HasPrefix(value, "~/")) {
				text.WriteString(expand(part))
				value = value[1:]
			}
			for j := 0; j < len(value); j++ {
				if value[j] == '\\' && j+1 < len(value) && (!quoted || strings.IndexByte("\"\\$`", value[j+1]) >= 0) {
					j++
				}
				text.WriteByte(value[j])
			}
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquote(part.Parts, true, expand))
		default:
			text.WriteString(expand(part))
		}
	}
	return text.String()
}

// substitute gives what a command would print, if it is a plain date.
func (b *builder) substitute(stmts []*syntax.Stmt) string {
	if len(stmts) != 1 {
		return unknown
	}
	call, isCall := stmts[0].Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) < 2 || path.Base(literal(call.Args[0])) != "date" {
		return unknown
	}
	now, last := b.now, literal(call.Args[len(call.Args)-1])
	if len(call.Args) == 3 && literal(call.Args[1]) == "-u" {
		now = now.UTC()
	} else if len(call.Args) != 2 {
		return unknown
	}
	if format, isFormat := strings.CutPrefix(last, "+"); isFormat {
		return strftime(format, now)
	} else if last == "-I" {
		return now.Format(time.DateOnly)
	}
	return unknown
}

// strftime knows the conversions that people put into the names of files.
func strftime(format string, t time.Time) string {
	layouts := map[string]string{
		"Y": "2006", "y": "06", "m": "01", "d": "02", "e": "_2", "j": "002", "H": "15", "I": "03", "M": "04", "S": "05", "p": "PM",
		"F": time.DateOnly, "T": time.TimeOnly, "R": "15:04", "a": "Mon", "A": "Monday", "b": "Jan", "h": "Jan", "B": "January", "z": "-0700", "Z": "MST",
	}
	year, week := t.ISOWeek()
	sinceSunday, sinceMonday := int(t.Weekday()), (int(t.Weekday())+6)%7
	numbers := map[string]string{
		"s": strconv.FormatInt(t.Unix(), 10), "w": strconv.Itoa(sinceSunday), "u": strconv.Itoa(sinceMonday + 1), "G": strconv.Itoa(year), "%": "%",
		"V": fmt.Sprintf("%02d", week), "U": fmt.Sprintf("%02d", (t.YearDay()+6-sinceSunday)/7), "W": fmt.Sprintf("%02d", (t.YearDay()+6-sinceMonday)/7),
	}
	var text strings.Builder
	for {
		before, after, found := strings.Cut(format, "%")
		if text.WriteString(before); !found || after == "" {
			return text.String()
		}
		after, isUnpadded := strings.CutPrefix(after, "-")
		letter := after[:min(len(after), 1)]
		value := cmp.Or(t.Format(layouts[letter]), numbers[letter], unknown)
		if number, err := strconv.Atoi(strings.TrimSpace(value)); isUnpadded && err == nil {
			value = strconv.Itoa(number)
		}
		text.WriteString(value)
		format = after[len(letter):]
	}
}
