package crontab

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// scope is what a statement inherits from those around it.
type scope struct {
	*script
	shell     language
	shellFile string
	env       *environment

	conditional bool // it may not be reached
	judged      bool // a circuit relies on its exit code
	isStep      bool // it is a step of the line itself, and so is left to [Plan.CheckSteps]
	last        bool // nothing that matters comes after it
	guards      bool // && or || comes after it

	stdout, stderr stream
}

// environment is what a shell's commands change for those that follow.
type environment struct {
	changes  []string // NAME=VALUE, the latest last
	dir      string   // "" if it is not known
	opaque   bool     // anything may have been set, as by a profile
	foreign  bool     // it may be another user's
	pipefail bool
	errexit  bool
}

// subshell gives a scope whose changes stay inside it.
func (sc scope) subshell() scope {
	env := *sc.env
	env.changes = slices.Clip(env.changes)
	sc.env = &env
	return sc
}

// aside gives the scope of a part whose exit code is not the line's.
func (sc scope) aside() scope {
	sc.judged, sc.guards = false, false
	return sc
}

// getenv gives a value that may hold Unknown.
func (w *walker) getenv(name string, env *environment) string {
	for _, change := range slices.Backward(env.changes) {
		if value, ok := strings.CutPrefix(change, name+"="); ok {
			return value
		}
	}
	if name == "HOME" {
		return w.home
	}
	value := cmp.Or(w.line.Getenv(name), w.machine.Inherited(name))
	if len(value) > maxExpanded {
		return Unknown
	}
	return value
}

// maxExpanded bounds the bytes that a line's expansions give, since each can double the last.
const maxExpanded = 64 << 10

// expansion gives the value for a variable's mark, or the mark itself if there is no more room.
func (w *walker) expansion(mark, value string) string {
	if len(value) > w.room {
		w.room = 0
		return mark
	}
	w.room -= len(value)
	return value
}

// expand fills in $HOME and ~, unless the shell might split the result.
func (w *walker) expand(text string, env *environment) string {
	parts := strings.Split(text, homeMark)
	if len(parts) == 1 || w.room == 0 {
		return text
	}
	home := w.getenv("HOME", env)
	if !path.IsAbs(home) || strings.ContainsAny(home, " \t*?[") || env.foreign {
		return text
	}
	for i := range parts[1:] {
		parts[i] += w.expansion(homeMark, home)
	}
	return strings.Join(parts, "")
}
