package steps

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Scanner reads a line's output for the failures that cronic and run-parts tell only there.
type Scanner struct {
	forCronic, forParts bool

	mu     sync.Mutex
	cronic int
	parts  []Part
}

// Part is a script that failed under run-parts.
type Part struct {
	Name    string
	Message string // of run-parts
	Before  string // what came before that; the script's own output is the end of it
}

// mostParts is how many failed scripts are kept.
const mostParts = 8

// HasCronic reports whether only the line's output can tell that it has failed.
func (l *Line) HasCronic() bool {
	return slices.ContainsFunc(l.steps, func(n *node) bool { return n.underCronic })
}

// Scanner gives nil for a line that has neither program.
func (l *Line) Scanner() *Scanner {
	s := &Scanner{
		forCronic: l.HasCronic(),
		forParts:  slices.ContainsFunc(l.steps, func(n *node) bool { return n.isRunParts }),
	}
	if !s.forCronic && !s.forParts {
		return nil
	}
	return s
}

// Found gives the exit code of a job under cronic, or 0, and the scripts that failed.
func (s *Scanner) Found() (cronic int, parts []Part) {
	if s == nil {
		return 0, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cronic, s.parts
}

// Stream gives the writer for one place that the output goes to. Of what comes before a script's
// failure, it keeps so many bytes.
func (s *Scanner) Stream(keep int) io.Writer { return &scanned{Scanner: s, keep: keep} }

type scanned struct {
	*Scanner
	keep      int
	text      []byte // the end of the output since the last failure
	lineStart int
	inCronic  bool // the heading of cronic's report has come, and its code has not
}

func (s *scanned) Write(chunk []byte) (int, error) {
	for line := range bytes.Lines(chunk) {
		if s.text = append(s.text, line...); line[len(line)-1] == '\n' {
			s.scan(s.text[s.lineStart : len(s.text)-1])
			s.lineStart = len(s.text)
		}
		if extra := len(s.text) - s.keep; extra > s.keep {
			s.text, s.lineStart = append(s.text[:0], s.text[extra:]...), max(s.lineStart-extra, 0)
		}
	}
	return len(chunk), nil
}

func (s *scanned) scan(line []byte) {
	s.inCronic = s.inCronic || s.forCronic && bytes.HasSuffix(line, []byte("Cronic detected failure or error output for the command:"))
	code, isResult := bytes.CutPrefix(line, []byte("RESULT CODE: "))
	at := bytes.LastIndex(line, []byte("run-parts: ")) // a script's last line may lack its newline
	if (!isResult || !s.inCronic) && (at < 0 || !s.forParts) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if isResult {
		number, _ := strconv.ParseUint(string(code), 10, 8)
		s.cronic, s.inCronic = cmp.Or(s.cronic, int(number)), false
		return
	}
	message := string(line[at:])
	for _, ending := range []string{" exited with return code ", " exited because of uncaught signal ", ": exit status "} {
		if name, _, found := strings.Cut(message[len("run-parts: "):], ending); found && len(s.parts) < mostParts {
			s.parts = append(s.parts, Part{Name: name, Message: message, Before: string(s.text[:s.lineStart+at])})
			s.text = s.text[:0]
			return
		}
	}
}
