package steps

import "slices"

// Masked is a step of work that can fail while its line exits 0.
type Masked struct {
	Name       string // of its program
	Start, End int    // its place in the line
}

// Masked finds the first step whose failure the line's exit code can hide.
func (l *Line) Masked() (_ Masked, found bool) {
	if l.root == nil {
		return Masked{}, false
	}
	n := l.masked(l.root, true)
	if n == nil {
		return Masked{}, false
	}
	return Masked{n.name, n.start, n.end}, true
}

// masked looks in a part of the line. The part counts if the line fails whenever it does.
func (l *Line) masked(n *node, counts bool) *node {
	if n.form == step {
		isForgiven := n.isByPlace || n.isTolerant && n.isSilenced
		if n.kind == work && !n.isErrand && !isForgiven && (!counts && !n.isExec || n.underCronic) {
			return n
		}
		return nil
	}
	for i, child := range n.children {
		if found := l.masked(child, l.counts(n, i, counts) && !child.isBackground); found != nil {
			return found
		}
	}
	return nil
}

// counts reports whether the line fails whenever a node's ith child does.
func (l *Line) counts(n *node, i int, parentCounts bool) bool {
	later := n.children[i+1:]
	switch {
	case len(later) == 0:
		return parentCounts || l.isErrexit && n.form == and
	case n.form == sequence:
		return l.isErrexit || l.readsCode(later[0].span) || later[0].exitsWithFailure()
	case n.form == or:
		return later[0].exitsWithFailure() || parentCounts && later[0].last().name == "false"
	case n.form == pipeline:
		return parentCounts && l.isPipefail || slices.ContainsFunc(later, func(n *node) bool { return n.stopsEarly })
	}
	return parentCounts
}

// exitsWithFailure reports whether a part that follows a failure ends the shell with one.
func (n *node) exitsWithFailure() bool {
	last := n.last()
	return last.isExit && last.exitCode != "0" && (last.exitCode != "" || last == n)
}
