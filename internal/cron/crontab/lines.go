package crontab

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cb/internal/hint"
	"cb/internal/schedule"
)

const (
	byteOrderMark = "\ufeff"
	maxCommand    = 998 // bytes; Debian's cron refuses more
)

// Line is one line of a crontab.
type Line struct {
	Number   int
	Text     string // without its newline
	Problems []Problem

	// The rest is set for a job, and for a line that looks as if it was meant for one.
	IsJob   bool
	Times   string        // five fields with one blank between them, or a word such as @daily
	Cron    schedule.Cron // never comes for @reboot, or if Times has a mistake
	User    string        // "" unless the crontab has that field
	Command string        // as it is written

	hasCommand bool // the fields before it are right, so Command is what cron would run
	commandAt  int
	userAt     Span
	variable   string // the one that the line sets
	valueAt    Span
	variables  map[string][]setting // all of the crontab's, in its order
}

// setting is a value that a variable has from a line on.
type setting struct {
	line  int
	value string
}

// Getenv gives the value that the crontab has given a variable by this line, or "".
func (l *Line) Getenv(name string) string {
	value, _ := l.lookupEnv(name)
	return value
}

// Environ gives those variables as NAME=VALUE. It leaves out SHELL, which may name cb.
func (l *Line) Environ() (variables []string) {
	for name := range l.variables {
		if value, isSet := l.lookupEnv(name); isSet && name != "SHELL" {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}

func (l *Line) lookupEnv(name string) (value string, isSet bool) {
	settings := l.variables[name]
	i, _ := slices.BinarySearchFunc(settings, l.Number+1, func(s setting, line int) int { return cmp.Compare(s.line, line) })
	if i == 0 {
		return "", false
	}
	return settings[i-1].value, true
}

// Parse reads a crontab as Debian's cron does, and finds what that would refuse. The jobs of
// a system crontab have a user field. Blank lines and comments come back only with a problem.
func Parse(text string, system bool) (lines []*Line) {
	variables := map[string][]setting{}
	number := 0
	for text := range strings.Lines(text) {
		number++
		text, ended := strings.CutSuffix(text, "\n")
		l := &Line{Number: number, Text: text, variables: variables}
		if l.read(system, ended); l.IsJob || l.variable != "" || len(l.Problems) > 0 {
			lines = append(lines, l)
		}
	}
	return lines
}

func (l *Line) read(system, ended bool) {
	start := 0
	if strings.HasPrefix(l.Text, byteOrderMark) {
		start = len(byteOrderMark)
		l.refuse(Span{0, start}, "cron refuses a byte order mark", "save the file as UTF-8 without one")
	}
	rest := Span{l.skipBlanks(start), len(l.Text)}
	if rest.Start == rest.End || l.Text[rest.Start] == '#' {
		return
	}
	if strings.HasSuffix(l.Text, "\r") {
		rest.End--
		l.refuse(Span{rest.End, len(l.Text)}, "the line ends in CR, which cron takes for a part of it", "save the file with Unix line endings")
	}
	if at := strings.IndexByte(l.Text, 0); at >= 0 {
		l.refuse(Span{at, at + 1}, "cron cannot pass on a NUL byte", "take it out, or save the file as UTF-8")
	}
	if !ended {
		l.refuse(Span{len(l.Text), len(l.Text)}, "the last line has no newline, so cron ignores the whole file", "add one")
	}
	if rest.Start < rest.End && !l.readVariable(rest) {
		l.readJob(rest, system)
	}
}

// readVariable reports whether the line is meant to set a variable.
func (l *Line) readVariable(rest Span) bool {
	left, right, found := strings.Cut(rest.of(l.Text), "=")
	name, quoted := cutQuotes(strings.TrimRightFunc(left, isBlank))
	if words := strings.FieldsFunc(name, isBlank); found && len(words) == 2 && words[0] == "export" {
		export := Span{rest.Start, l.skipBlanks(rest.Start + len("export"))}
		l.refuse(export, "cron knows no export", "leave it out: cron exports every variable").Mended = export.replace(l.Text, "")
		return true
	} else if !found || len(words) > 1 && !quoted {
		return false
	}
	written := strings.TrimFunc(right, isBlank)
	at := l.skipBlanks(rest.Start + len(left) + 1)
	l.valueAt = Span{at, at + len(written)}
	value, quoted := cutQuotes(written)
	switch {
	case written == "":
		l.refuse(l.valueAt, "cron refuses a variable with no value", `write "" for an empty one`).Mended = l.valueAt.replace(l.Text, `""`)
	case !quoted && (written[0] == '"' || written[0] == '\''):
		l.refuse(l.valueAt, "cron refuses a value that begins with a quote and does not end at the next", "quote all of it, and put any comment on a line of its own")
	default:
		l.variable = name
		l.variables[name] = append(l.variables[name], setting{l.Number, value})
	}
	return true
}

func cutQuotes(text string) (inside string, quoted bool) {
	if len(text) >= 2 && (text[0] == '"' || text[0] == '\'') && strings.IndexByte(text[1:], text[0]) == len(text)-2 {
		return text[1 : len(text)-1], true
	}
	return text, false
}

func (l *Line) readJob(rest Span, system bool) {
	count := 5
	if l.Text[rest.Start] == '@' {
		count = 1
	}
	var fields []Span
	for len(fields) < count && rest.Start < rest.End {
		fields = append(fields, l.cutField(&rest))
	}
	l.IsJob = true
	timesAreGood := l.readTimes(fields)
	if system {
		l.userAt = l.cutField(&rest)
		l.User = l.userAt.of(l.Text)
	}
	l.Command, l.commandAt = rest.of(l.Text), rest.Start
	switch {
	case !timesAreGood: // a field may be missing, so the command's start is a guess
	case l.Command == "" && system:
		l.refuse(rest, "the line needs a user and a command after its times", "")
	case l.Command == "":
		l.refuse(rest, "the line has no command", "")
	case l.Command[0] == '*':
		l.refuse(l.cutField(&rest), "the line has a field too many", "cron has no field for seconds or years")
	case len(l.Command) > maxCommand:
		l.refuse(Span{rest.Start + maxCommand, rest.End}, fmt.Sprintf("Debian's cron refuses a command of over %d bytes", maxCommand), "move it into a script")
		fallthrough // other crons run it
	default:
		l.hasCommand = true
	}
}

func (l *Line) readTimes(fields []Span) (good bool) {
	texts := make([]string, len(fields))
	for i, field := range fields {
		texts[i] = field.of(l.Text)
	}
	l.Times = strings.Join(texts, " ")
	place := Span{fields[0].Start, fields[len(fields)-1].End}
	var err error
	if l.Cron, err = schedule.Parse(l.Times); errors.Is(err, schedule.ErrReboot) {
		return true
	}
	if mistake, ok := errors.AsType[schedule.FieldError](err); ok {
		place = fields[mistake.Field]
	}
	switch backwards, field := schedule.Backwards(l.Times); {
	case err != nil:
		l.refuse(place, "the schedule "+err.Error(), hint.Of(err))
	case backwards != "":
		l.add(Never, fields[field], fmt.Sprintf("the range %.20s runs backwards, so it matches nothing", backwards), "write a list, or two ranges")
	case l.Cron.Never():
		l.add(Never, Span{fields[2].Start, fields[3].End}, "no such date exists", "choose a day that the month has")
	}
	return err == nil
}

// cutField takes the next field, and the blanks after it, off the rest of the line.
func (l *Line) cutField(rest *Span) Span {
	field := *rest
	if length := strings.IndexFunc(rest.of(l.Text), isBlank); length >= 0 {
		field.End = field.Start + length
	}
	rest.Start = l.skipBlanks(field.End)
	return field
}

func (l *Line) skipBlanks(from int) int {
	return len(l.Text) - len(strings.TrimLeftFunc(l.Text[from:], isBlank))
}

// RefuseUser adds the problem that the line's user does not exist.
func (l *Line) RefuseUser() {
	l.refuse(l.userAt, "there is no user "+hint.Quote(l.User), "in a system crontab, a user's name comes before the command")
}

func (l *Line) refuse(place Span, message, remedy string) *Problem {
	return l.add(Syntax, place, message, remedy)
}

// add returns the new problem, which can be changed until the next is added.
func (l *Line) add(kind Kind, place Span, message, remedy string) *Problem {
	l.Problems = append(l.Problems, Problem{Kind: kind, Span: place, Message: message, Remedy: remedy})
	return &l.Problems[len(l.Problems)-1]
}
