// Package match finds the first line of a command's output that makes its run a failure.
// It works as the output streams by, in constant memory.
package match

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"

	"cb/internal/human"
	"cb/internal/job/secret"
)

const (
	longestLine = 1 << 20 // only so much of a line is matched
	shownBytes  = 500     // and only so much of it is reported
)

// Rules say what output is forbidden.
type Rules struct {
	patterns  []pattern
	anyStderr bool
}

// NewRules forbids lines that match any of the expressions, and perhaps all output on stderr.
// It gives nil if that is nothing.
func NewRules(expressions []*regexp.Regexp, anyStderr bool) *Rules {
	if len(expressions) == 0 && !anyStderr {
		return nil
	}
	rules := &Rules{anyStderr: anyStderr}
	for _, e := range expressions {
		rules.patterns = append(rules.patterns, newPattern(e))
	}
	return rules
}

// Search is the search through the output of one attempt.
type Search struct {
	rules *Rules

	mu    sync.Mutex
	found bool
	line  string
}

// Search begins a search.
func (r *Rules) Search() *Search { return &Search{rules: r} }

// Result gives the start of the first forbidden line, with secrets masked. It is final once the streams are closed.
func (s *Search) Result(secrets func() *secret.Set) (line string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.found {
		return "", false
	}
	return secrets().Head(s.line, shownBytes), true
}

// report notes a forbidden line. One that is blank tells nothing, and gives way to a later one.
func (s *Search) report(line []byte) (tells bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !tellsSomething(s.line) {
		s.found, s.line = true, string(line[:min(len(line), shownBytes+secret.Margin)])
	}
	return tellsSomething(s.line)
}

func tellsSomething(line string) bool { return strings.TrimSpace(human.Head(line, shownBytes)) != "" }

// Stream gives the writer for one of the attempt's streams, or nil if nothing is forbidden
// there. Each stream has its own, or half a line on one would hide the start of a line on the other.
func (s *Search) Stream(stderr bool) io.WriteCloser {
	if stderr && s.rules.anyStderr {
		return &stream{search: s, patterns: []pattern{{}}}
	}
	if len(s.rules.patterns) == 0 {
		return nil
	}
	return &stream{search: s, patterns: s.rules.patterns}
}

type stream struct {
	search   *Search
	patterns []pattern
	done     bool

	partial []byte // the start of a line whose end has not come yet
}

func (s *stream) Write(chunk []byte) (int, error) {
	const step = 64 << 10 // so that a line which lies within one step is not too long
	for rest := chunk; len(rest) > 0 && !s.done; rest = rest[min(step, len(rest)):] {
		s.take(rest[:min(step, len(rest))])
	}
	return len(chunk), nil
}

func (s *stream) take(chunk []byte) {
	first, last := bytes.IndexByte(chunk, '\n'), bytes.LastIndexByte(chunk, '\n')
	if first >= 0 {
		s.extend(chunk[:first])
		s.searchPartial()
		s.searchLines(chunk[first+1 : last+1])
	}
	s.extend(chunk[last+1:])
}

// extend keeps a byte more than is matched, in case that is the CR of the line's end.
func (s *stream) extend(text []byte) {
	s.partial = append(s.partial, text[:min(len(text), longestLine+1-len(s.partial))]...)
}

func (s *stream) searchPartial() {
	if len(s.partial) > longestLine {
		s.partial[longestLine] = '\r' // which ends the line there
	}
	s.partial = append(s.partial, '\n')
	s.searchLines(s.partial)
	s.partial = s.partial[:0]
}

// Close searches a last line that has no end.
func (s *stream) Close() error {
	if len(s.partial) > 0 {
		s.searchPartial()
	}
	return nil
}

// searchLines takes whole lines, each with its LF.
func (s *stream) searchLines(lines []byte) {
	for len(lines) > 0 && !s.done {
		start := len(lines)
		for i := range s.patterns {
			start = s.patterns[i].firstMatch(lines[:start])
		}
		if start == len(lines) {
			return
		}
		var line []byte
		line, lines = cutLine(lines[start:])
		s.done = s.search.report(line)
	}
}

// cutLine gives the first line without its LF or CRLF.
func cutLine(lines []byte) (line, rest []byte) {
	line, rest, _ = bytes.Cut(lines, []byte("\n"))
	return bytes.TrimSuffix(line, []byte("\r")), rest
}
