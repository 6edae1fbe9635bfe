package console

import (
	"errors"
	"strings"
	"testing"

	"cb/internal/hint"
)

func TestAnErrorIsOneSafeLineAndItsHint(t *testing.T) {
	var out strings.Builder
	Log{W: &out}.Error(errors.Join(
		hint.With(errors.New("a\nb\x1b[2J\xff"), "fix it"),
		errors.New("another"),
	))
	const want = `cb: a\nb\x1b[2J\xff
cb: hint: fix it
cb: another
`
	if out.String() != want {
		t.Errorf("got %q", &out)
	}
}
