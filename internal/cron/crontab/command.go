package crontab

import (
	"slices"
	"strings"
	"unicode"
)

// reading is a command after cron has taken its own backslashes out.
type reading struct {
	text    string
	offsets []int // in the line, of each byte of text and of its end
	bare    []int // in text, of each character at which cron would end the command; the first counts
}

func (l *Line) readCommand() reading {
	d := l.table.Dialect
	r := reading{offsets: make([]int, 0, len(l.Command)+1)}
	text := make([]byte, 0, len(l.Command))
	escaped := false
	for i := 0; i < len(l.Command); i++ {
		r.offsets = append(r.offsets, l.commandAt+i)
		switch c := l.Command[i]; {
		case c == '#' && d.CutsAtHash, c == '%' && d.CutsAtPercent && !escaped:
			r.bare = append(r.bare, len(text))
		case escaped:
			escaped = false
		case c == '\\' && i+1 < len(l.Command) && strings.IndexByte(d.Escapes, l.Command[i+1]) >= 0:
			i++
		default:
			escaped = c == '\\'
		}
		text = append(text, l.Command[i])
	}
	r.text, r.offsets = string(text), append(r.offsets, l.commandAt+len(l.Command))
	return r
}

// Start gives what cron hands to the job's shell after -c, and what it writes to its stdin.
// The script is "" if cron would not start the line.
func (l *Line) Start() (script, stdin string) {
	if !l.hasCommand {
		return "", ""
	}
	r, d := l.readCommand(), l.table.Dialect
	script, ending := r.cut(), l.Text[l.commandAt+len(l.Command):] // a CR, if anything
	if len(r.bare) == 0 {
		script += ending
	} else if d.CutsAtPercent {
		stdin = strings.NewReplacer(`\%`, "%", "%", "\n").Replace(l.Text[r.offsets[r.bare[0]]+1:])
	}
	if d.CutsAtHash {
		script = strings.TrimRightFunc(script, isBlank)
	}
	if stdin != "" && !strings.HasSuffix(stdin, "\n") {
		stdin += "\n"
	}
	return script, stdin
}

// inLine turns a place in the reading into one in the line.
func (r reading) inLine(place Span) Span { return Span{r.offsets[place.Start], r.offsets[place.End]} }

// cut gives what the shell gets.
func (r reading) cut() string {
	if len(r.bare) == 0 {
		return r.text
	}
	return r.text[:r.bare[0]]
}

// checkCut gives the script that the line's author meant, which is all of the command if cron
// cuts it short by accident.
func (l *Line) checkCut(r reading) *script {
	if l.table.Dialect.CutsAtHash && len(r.bare) > 0 {
		return l.checkHash(r)
	}
	return l.checkPercent(r)
}

func (l *Line) checkHash(r reading) *script {
	whole := parseLine(r.text)
	if at := r.bare[0]; whole.err == nil && whole.comment() != at {
		l.add(Syntax, r.inLine(Span{at, at + 1}), l.table.Dialect.Title+" ends the line at this #, even in quotes", "move the command into a script")
		return whole
	}
	return parseLine(r.cut())
}

func (l *Line) checkPercent(r reading) *script {
	before := parseLine(r.cut())
	if len(r.bare) == 0 || before.err == nil && (before.comment() < len(before.text) || wantsInput(before, r.text[r.bare[0]+1:])) {
		return before
	}
	var mended strings.Builder
	done := 0
	for _, i := range r.bare {
		mended.WriteString(l.Text[done:r.offsets[i]] + `\`)
		done = r.offsets[i]
	}
	problem := l.add(Percent, r.inLine(Span{r.bare[0], r.bare[0] + 1}), "cron ends the command at this %, and sends the rest to its stdin", `write \%`)
	problem.Mended = mended.String() + l.Text[done:]
	return parseLine(r.text)
}

// wantsInput guesses whether the text after a % is meant for the script's stdin.
func wantsInput(s *script, input string) bool {
	lastWord := s.text[strings.LastIndexAny(s.text, " \t")+1:]
	switch {
	case strings.TrimFunc(input, isBlank) == "",
		strings.ContainsAny(lastWord, "=?") || strings.Contains(lastWord, "://"), // a value, or a URL
		strings.HasPrefix(lastWord, "-") && len(lastWord) > len("-ab"),           // -pPASSWORD
		strings.HasPrefix(lastWord, "+"),                                         // a format of date
		lastWord != "" && strings.ContainsAny(lastWord[len(lastWord)-1:], "-_./"),
		lastWord != "" && isBlank(rune(input[0])) && strings.Trim(lastWord, "0123456789") == "": // 90% full
		return false
	}
	reads, ignores := false, true
	for c := range s.all() {
		program := c.program()
		if i := slices.IndexFunc(program, func(w word) bool { return w.text == "--" }); program.name() == "cb" && i > 0 {
			program = program[i+1:]
		}
		script, isInterpreter := interpreted(program)
		reads = reads || readsInput(program.name()) || isInterpreter && script == "" && c.inner == nil
		ignores = ignores && ignoresInput(program.name())
	}
	// For any other program, input begins with a word, where a format has one letter or a number.
	isWord := len(input) >= 2 && unicode.IsLetter(rune(input[0])) && unicode.IsLetter(rune(input[1]))
	return reads || !ignores && isWord
}

func readsInput(program string) bool {
	switch program {
	case "mail", "mailx", "s-nail", "mutt", "sendmail", "msmtp", "wall", "write", "cat", "tee", "read", "sort", "tr", "wc",
		"bc", "at", "nc", "ftp", "sftp", "mysql", "mariadb", "psql", "sqlite3", "redis-cli":
		return true
	}
	return false
}

func ignoresInput(program string) bool {
	switch program {
	case "cd", "echo", "printf", "date", "find", "stat", "ls", "cp", "mv", "rm", "mkdir", "touch", "rsync", "wget", "true", ":":
		return true
	}
	return false
}
