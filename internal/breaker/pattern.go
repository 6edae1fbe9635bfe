package breaker

import "strings"

// IsPattern reports whether a word stands for many names.
func IsPattern(word string) bool { return strings.Contains(word, "*") }

// CheckPattern is CheckName for a word that may also be a pattern.
func CheckPattern(word string) error { return CheckName(strings.ReplaceAll(word, "*", "_")) }

// Match reports whether a name fits a pattern, in which * is any run of characters and
// nothing else is special. Each part between stars is taken at its first place, which
// is always right, so there is no backtracking.
func Match(pattern, name string) bool {
	first, pattern, hasStar := strings.Cut(pattern, "*")
	name, fits := strings.CutPrefix(name, first)
	if !hasStar || !fits {
		return fits && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		_, name, fits = strings.Cut(name, part)
		if !fits {
			return false
		}
		pattern = rest
	}
}
