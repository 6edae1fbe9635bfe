// Package console prints cb's own messages.
package console

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"cb/internal/hint"
	"cb/internal/human"
)

// Log writes cb's own messages. Each is one line and one write, so the lines of
// several goroutines or processes do not mix.
type Log struct {
	W       io.Writer
	Circuit string // named in every line, if set
}

// Printf writes a message. Nothing can be done about one that is not written.
func (l Log) Printf(format string, args ...any) {
	prefix := "cb: "
	if l.Circuit != "" {
		prefix += l.Circuit + ": "
	}
	_, _ = io.WriteString(l.W, human.Safe(prefix+fmt.Sprintf(format, args...))+"\n")
}

// Warn writes an error that did not stop cb.
func (l Log) Warn(err error) { l.Printf("warning: %v", err) }

// WarnOnce gives a Warn that does not repeat itself, for one goroutine.
func (l Log) WarnOnce() func(error) {
	var given []string
	return func(err error) {
		if !slices.Contains(given, err.Error()) {
			given = append(given, err.Error())
			l.Warn(err)
		}
	}
}

// Error writes an error and its hint, or each of several that were joined.
func (l Log) Error(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && strings.Contains(err.Error(), "\n") {
		for _, err := range joined.Unwrap() {
			l.Error(err)
		}
		return
	}
	l.Printf("%v", err)
	if fix := hint.Of(err); fix != "" {
		Log{W: l.W}.Printf("hint: %s", fix)
	}
}
