package steps

import (
	"errors"
	"path"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Shell is the one that runs a line.
type Shell struct {
	// Unseen names what keeps cb from following any line under it, or is "".
	Unseen string

	path                            string // with links followed
	family                          family
	pipefail, errexit, readsProfile bool
}

// family is the program behind a shell's name.
type family int

const (
	other family = iota
	dash
	bash
	ash // BusyBox's
)

// ShellOf takes the words of CB_SHELL, and the index of the shell's own program among them. The
// function gives the real path of a program.
func ShellOf(words []string, program int, realPath func(string) string, getenv func(string) string) Shell {
	var s Shell
	if s.path = realPath(words[program]); program > 0 && path.Base(words[program-1]) == "busybox" {
		s.path = realPath(words[program-1])
	}
	s.family = map[string]family{"dash": dash, "bash": bash, "busybox": ash}[path.Base(s.path)]

	options := words[program+1:]
	if s.family == bash {
		options = slices.Concat(options, strings.Split(getenv("SHELLOPTS"), ":"))
	}
	s.pipefail, s.errexit = slices.Contains(options, "pipefail"), exitsOnError(options)
	s.readsProfile = hasOption(options, "l") || slices.Contains(options, "--login")
	changesNothing := func(word string) bool {
		return strings.HasPrefix(word, "-") || slices.Contains([]string{"busybox", "env", "nice", "ionice"}, path.Base(word)) || strings.Trim(word, "0123456789") == ""
	}
	switch {
	case runtime.GOOS != "linux": // a step reports by a path in /proc
		s.Unseen = "a system other than Linux"
	case s.family == other || s.family == ash && !strings.HasSuffix(words[program], "sh") || strings.HasSuffix(words[program], "hush"):
		s.Unseen = "a shell other than dash, bash or ash"
	case slices.ContainsFunc(words[:program], func(word string) bool { return !changesNothing(word) }):
		s.Unseen = "a wrapper in CB_SHELL"
	case traces(options) || hasOption(options, "airnt") || slices.Contains(options, "allexport") || strings.HasSuffix(words[program], "rbash"):
		s.Unseen = "an option of the shell"
	}
	return s
}

// traces reports whether a shell's options would show what cb adds to a line.
func traces(options []string) bool {
	for _, option := range options {
		if option == "--" {
			break
		}
		if hasOption([]string{option}, "xv") || slices.Contains([]string{"xtrace", "verbose", "--verbose"}, option) {
			return true
		}
	}
	return false
}

func exitsOnError(options []string) bool {
	return hasOption(options, "e") || slices.Contains(options, "errexit")
}

func (s Shell) parse(text string) (*syntax.File, error) {
	if len(text) > maxLine {
		return nil, errors.New("too long")
	}
	return s.parseAny(text)
}

// parseAny takes code of any length.
func (s Shell) parseAny(text string) (*syntax.File, error) {
	if s.family == dash || s.family == ash {
		file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(text), "")
		if err == nil || s.family == dash { // ash also has some of bash's forms, such as &> and [[ ]]
			return file, err
		}
	}
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
}

// isBuiltin reports whether dash or ash runs a command by itself.
func isBuiltin(name string) bool {
	const builtins = " . : [ [[ alias bg break cd chdir command continue echo eval exec exit export false fg getopts hash help history jobs kill let " +
		"local printf pwd read readonly return set shift source test times trap true type ulimit umask unalias unset wait "
	return strings.Contains(builtins, " "+name+" ")
}

// hasOption reports whether any of the letters is among the short options, as q is in -iq.
func hasOption(words []string, letters string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.ContainsAny(word, letters)
	})
}
