package crontab

import (
	"slices"
	"strings"
	"unicode"
)

// reading is a command after Debian's cron has turned \% into % and \\ into \.
type reading struct {
	text    string
	offsets []int // in the line, of each byte of text and of its end
	bare    []int // in text, of each % with no backslash; cron ends the command at the first
}

func (l *Line) readCommand() reading {
	r := reading{offsets: make([]int, 0, len(l.Command)+1)}
	text := make([]byte, 0, len(l.Command))
	for i := 0; i < len(l.Command); i++ {
		r.offsets = append(r.offsets, l.commandAt+i)
		if rest := l.Command[i:]; strings.HasPrefix(rest, `\%`) || strings.HasPrefix(rest, `\\`) {
			i++
		} else if rest[0] == '%' {
			r.bare = append(r.bare, len(text))
		}
		text = append(text, l.Command[i])
	}
	r.text, r.offsets = string(text), append(r.offsets, l.commandAt+len(l.Command))
	return r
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

// checkPercent gives the script that the line's author meant, which is all of the command if
// a % cuts it short by accident.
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
