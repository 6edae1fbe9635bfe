package crontab

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"cb/internal/hint"
	"cb/internal/schedule"
)

const (
	byteOrderMark = "\ufeff"

	// These bound the memory that a crontab takes.
	maxJobs      = 20_000
	maxVariables = 20_000
	maxOthers    = 100 // blank lines and comments that come back for their problems
)

// Parse refuses a crontab with one of these.
var (
	ErrTooManyJobs      = errors.New("has more than 20,000 jobs")
	ErrTooManyVariables = errors.New("has more than 20,000 variables")
)

// Format is how a crontab is to be read.
type Format struct {
	Dialect *Dialect
	System  bool // its jobs have a user field
	Root    bool // it is root's own
}

// table is what the lines of a crontab share.
type table struct {
	Format
	variables map[string][]setting // in the crontab's order
	environ   []string             // the same, as one list
}

// Line is one line of a crontab.
type Line struct {
	Number   int
	Joined   int    // how many more lines of the file it takes up
	Text     string // without its newline
	Problems []Problem

	// The rest is set for a job, and for a line that looks as if it was meant for one.
	IsJob   bool
	Times   string        // five fields with one blank between them, or a word such as @daily
	Cron    schedule.Cron // never comes for @reboot or an interval, or if Times has a mistake
	User    string        // "" unless the crontab has that field
	Command string        // as it is written, after any options of cron's

	table      *table
	environ    []string // the part of the table's that is above the line
	times      schedule.Times
	hasCommand bool // the fields before it are right, so Command is what cron would run
	commandAt  int
	userAt     Span
	isVariable bool   // it is meant to set one
	variable   string // the one that it does set
	valueAt    Span
}

// Parse reads a crontab as a cron does, and finds what that would refuse. Blank lines and
// comments come back only with a problem. An error is in words that can follow the crontab's name.
func Parse(text string, format Format) (lines []*Line, _ error) {
	t := &table{Format: format, variables: map[string][]setting{}}
	var jobs, variables, others int
	for l, ended := range t.split(text) {
		switch l.read(ended); {
		case l.IsJob:
			if jobs++; jobs > maxJobs {
				return nil, ErrTooManyJobs
			}
		case l.isVariable:
			if variables++; variables > maxVariables {
				return nil, ErrTooManyVariables
			}
		case len(l.Problems) == 0 || others == maxOthers:
			continue
		default:
			others++
		}
		lines = append(lines, l)
	}
	return lines, nil
}

// split yields each line, and whether it ended in a newline.
func (t *table) split(text string) iter.Seq2[*Line, bool] {
	return func(yield func(*Line, bool) bool) {
		for number := 1; text != ""; {
			l, length := &Line{Number: number, table: t, environ: slices.Clip(t.environ)}, 0
			for part := range strings.Lines(text) {
				length += len(part)
				if !t.Dialect.JoinsLines || !strings.HasSuffix(part, "\\\n") {
					break
				}
				l.Joined++
			}
			written, ended := strings.CutSuffix(text[:length], "\n")
			l.Text = strings.ReplaceAll(written, "\\\n", "")
			if !yield(l, ended) {
				return
			}
			text, number = text[length:], number+1+l.Joined
		}
	}
}

func (l *Line) read(ended bool) {
	d, start := l.table.Dialect, 0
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
		l.add(Syntax, Span{rest.End, len(l.Text)}, "the line ends in CR, which cron takes for a part of it", "save the file with Unix line endings").
			Refused = rest.Start == rest.End
	}
	if at := strings.IndexByte(l.Text, 0); at >= 0 {
		l.refuse(Span{at, at + 1}, "cron cannot pass on a NUL byte", "take it out, or save the file as UTF-8")
	}
	if !ended && d.NeedsNewline {
		lost := "the whole file"
		if d.SkipsBadLines {
			lost = "it"
		}
		l.refuse(Span{len(l.Text), len(l.Text)}, "the last line has no newline, so cron ignores "+lost, "add one")
	}
	if rest.Start == rest.End {
		return
	}
	if l.isVariable = l.readVariable(rest); !l.isVariable {
		l.readJob(rest)
	}
}

func (l *Line) readJob(rest Span) {
	t, d := l.table, l.table.Dialect
	l.IsJob = true
	isGood := true
	if d.Unlogged && l.Text[rest.Start] == '-' && rest.Start+1 < rest.End {
		if isGood = t.System || t.Root; !isGood {
			l.refuse(Span{rest.Start, rest.Start + 1}, "only root may keep a job out of cron's log", "take out the -").
				Mended = Span{rest.Start, rest.Start + 1}.replace(l.Text, "")
		}
		rest.Start++
	}
	count := 5
	if l.Text[rest.Start] == '@' {
		count = 1
	}
	var fields []Span
	for len(fields) < count && rest.Start < rest.End {
		fields = append(fields, l.cutField(&rest))
	}
	isGood = l.readTimes(fields) && isGood
	if t.System {
		l.userAt = l.cutField(&rest)
		l.User = l.userAt.of(l.Text)
		if end := strings.IndexAny(l.User, ":/"); end > 0 && d.UserSuffixes {
			l.User = l.User[:end]
		}
	}
	isGood = isGood && l.readOptions(&rest)
	l.Command, l.commandAt = rest.of(l.Text), rest.Start
	switch isEmpty := l.Command == "" || d.CutsAtHash && l.Command[0] == '#'; {
	case !isGood: // a field may be missing, so the command's start is a guess
	case isEmpty && t.System:
		l.refuse(rest, "the line needs a user and a command after its times", "")
	case isEmpty:
		l.refuse(rest, "the line has no command", "")
	case l.Command[0] == '*':
		l.refuse(l.cutField(&rest), "the line has a field too many", "cron has no field for seconds or years")
	case d.MaxCommand > 0 && len(l.Command) > d.MaxCommand:
		l.refuse(Span{rest.Start + d.MaxCommand, rest.End}, fmt.Sprintf("%s refuses a command of over %d bytes", d.Title, d.MaxCommand), "move it into a script")
		fallthrough // so that its other problems are found too
	default:
		l.hasCommand = true
	}
}

// readOptions takes cron's own options off the command, and reports whether it would accept them.
func (l *Line) readOptions(rest *Span) bool {
	d := l.table.Dialect
	for unused := d.Options; d.Options != "" && strings.HasPrefix(rest.of(l.Text), "-"); {
		place := l.cutField(rest)
		letter := place.of(l.Text)[1:]
		if len(letter) != 1 || !strings.Contains(unused, letter) {
			l.refuse(place, d.Title+" refuses this option", "it takes -"+strings.Join(strings.Split(d.Options, ""), " and -")+", once")
			return false
		}
		unused = strings.Replace(unused, letter, "", 1)
	}
	return true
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

// Refusal gives the first problem for which cron itself would refuse the line, or nil.
func (l *Line) Refusal() *Problem {
	if i := slices.IndexFunc(l.Problems, func(p Problem) bool { return p.Refused }); i >= 0 {
		return &l.Problems[i]
	}
	return nil
}

func (l *Line) refuse(place Span, message, remedy string) *Problem {
	problem := l.add(Syntax, place, message, remedy)
	problem.Refused = true
	return problem
}

// add returns the new problem, which can be changed until the next is added.
func (l *Line) add(kind Kind, place Span, message, remedy string) *Problem {
	l.Problems = append(l.Problems, Problem{Kind: kind, Span: place, Message: Brief(message), Remedy: Brief(remedy)})
	return &l.Problems[len(l.Problems)-1]
}
