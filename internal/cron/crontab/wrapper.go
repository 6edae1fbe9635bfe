package crontab

import (
	"slices"
	"strings"
)

// stage is a program and its own arguments, without the command that it wraps.
type stage []word

func (s stage) name() string {
	if len(s) == 0 {
		return ""
	}
	return s[0].base()
}

// has reports whether any argument is one of the given words.
func (s stage) has(texts ...string) bool {
	return len(s) > 0 && slices.ContainsFunc(s[1:], func(w word) bool { return slices.Contains(texts, w.text) })
}

// hasOption reports whether any of the letters is among the short options, as c is in -ec.
func (s stage) hasOption(letters string) bool {
	return slices.ContainsFunc(s, func(w word) bool {
		return strings.HasPrefix(w.text, "-") && !strings.HasPrefix(w.text, "--") && strings.ContainsAny(w.text, letters)
	})
}

// grammar is enough of a program's usage to find where its own arguments end.
type grammar struct {
	short    string // the letters of the options that take a value
	long     string // the other options that do, with blanks between them
	operands int    // how many words it takes after its options
}

// wrapperGrammar knows the programs that run the rest of their arguments as a command.
// Circuits are named by what lies behind these, so a change here renames circuits.
func wrapperGrammar(name string) (_ grammar, isWrapper bool) {
	switch name {
	case "nohup", "setsid", "chronic", "cronic", "command", "busybox", "run-one", "nocache", "eatmydata", "torsocks", "npx":
		return grammar{}, true
	case "chrt", "taskset", "setlock", "envdir", "setuidgid", "gosu", "su-exec", "chroot":
		return grammar{operands: 1}, true
	case "env":
		return grammar{"uCS", "--unset --chdir --split-string", 0}, true
	case "exec":
		return grammar{"a", "", 0}, true
	case "nice":
		return grammar{"n", "--adjustment", 0}, true
	case "ionice":
		return grammar{"cn", "--class --classdata", 0}, true
	case "timeout":
		return grammar{"sk", "--signal --kill-after", 1}, true
	case "flock":
		return grammar{"wE", "--wait --timeout --conflict-exit-code", 1}, true
	case "lockf":
		return grammar{"t", "", 1}, true
	case "time":
		return grammar{"fo", "--format --output", 0}, true
	case "stdbuf":
		return grammar{"ioe", "--input --output --error", 0}, true
	case "sudo", "doas", "runuser":
		return grammar{"ugGCDhpRrtTU", "--user --group --chdir", 0}, true
	case "xargs":
		return grammar{"adEILnPs", "--arg-file --delimiter --max-args --max-procs", 0}, true
	case "sshpass":
		return grammar{"pfdP", "", 0}, true
	case "systemd-cat":
		return grammar{"tp", "--identifier --priority --stderr-priority", 0}, true
	case "systemd-inhibit":
		return grammar{"", "--what --who --why --mode", 0}, true
	case "caffeinate":
		return grammar{"tw", "", 0}, true
	}
	return grammar{}, false
}

// skipOptions gives the index of the first word after a program's options.
func (g grammar) skipOptions(words []word) int {
	i := 1
	for ; i < len(words) && strings.HasPrefix(words[i].text, "-"); i++ {
		option := words[i].text
		if option == "--" {
			return i + 1
		}
		endsInValued := !strings.HasPrefix(option, "--") && strings.IndexAny(option, g.short) == len(option)-1
		if endsInValued || slices.Contains(strings.Fields(g.long), option) {
			i++
		}
	}
	return min(i, len(words))
}

// ShellProgram gives the index of the shell's own program among the words of CB_SHELL, which
// may begin with a wrapper such as env. There must be a word.
func ShellProgram(words []string) (index int) {
	for rest := stageOf(words); ; {
		own, _ := unwrap(rest)
		if own == len(rest) {
			return index
		}
		index, rest = index+own, rest[own:]
	}
}

func stageOf(texts []string) (s stage) {
	for _, text := range texts {
		s = append(s, word{text: text})
	}
	return s
}

func isShell(name string) bool {
	return slices.Contains([]string{"sh", "dash", "bash", "ash", "ksh", "mksh", "zsh"}, name)
}

func shellGrammar() grammar { return grammar{"oO", "--rcfile --init-file", 0} }

// unwrap says how many of the words are the first program's own. The others are a command
// that it runs. If it hands a word to a shell instead, that is code.
func unwrap(words stage) (own int, code *word) {
	name := words.name()
	switch {
	case isShell(name):
		if i := shellGrammar().skipOptions(words); i < len(words) && words[:i].hasOption("c") {
			return len(words), &words[i]
		}
	case name == "su" || name == "runuser" && !words.has("-u", "--user"):
		if i := slices.IndexFunc(words, isCommandOption); i > 0 && i+1 < len(words) {
			return len(words), &words[i+1]
		}
		return len(words), nil
	case len(words) > 2 && slices.Contains([]string{"bundle exec", "uv run", "poetry run", "pipenv run"}, name+" "+words[1].text):
		return 1 + grammar{"p", "--with --project --directory --env-file --python", 0}.skipOptions(words[1:]), nil
	}
	g, isWrapper := wrapperGrammar(name)
	own = g.skipOptions(words) + g.operands
	for (name == "env" || name == "sudo") && own < len(words) && isAssignment(words[own].text) {
		own++
	}
	switch {
	case !isWrapper, own >= len(words), name == "command" && words[:own].hasOption("vV"):
		return len(words), nil
	case name == "flock" && isCommandOption(words[own]) && own+1 < len(words):
		return len(words), &words[own+1]
	}
	return own, nil
}

func isCommandOption(w word) bool { return w.text == "-c" || w.text == "-lc" || w.text == "--command" }

// interpreted gives the script that an interpreter runs, or "" if its code is in the line or
// on stdin. Such code may hold a secret, so it must never be taken for a script's name.
func interpreted(s stage) (script string, isInterpreter bool) {
	var g grammar
	var inline string // the letters of the options that bring code
	switch name := strings.TrimRight(s.name(), "0123456789."); name {
	case "python", "pypy":
		g, inline = grammar{short: "WX"}, "c"
	case "perl":
		g, inline = grammar{short: "I"}, "eE"
	case "ruby", "Rscript", "lua", "osascript":
		g, inline = grammar{short: "Irl"}, "e"
	case "node", "nodejs":
		g, inline = grammar{"r", "--require --import", 0}, "ep"
	case "php", "php-cli", "php-cgi":
		g, inline = grammar{"cdz", "--define --php-ini", 0}, "rBRE"
	case "java":
		g = grammar{long: "-cp -classpath --class-path -p --module-path --add-opens --add-modules"}
	default:
		if !isShell(name) {
			return "", false
		}
		g, inline = shellGrammar(), "cs"
	}
	i := g.skipOptions(s)
	bringsCode := slices.ContainsFunc(s[1:i], func(w word) bool {
		isCluster := len(w.text) <= len("-lane") || strings.Trim(w.text, "-0123456789abcdefghijklmnopqrstuvwxyz") == "" ||
			strings.ContainsAny(w.text, " (")
		return isCluster && stage{w}.hasOption(inline)
	})
	readsStdin := s[:i].has("-") || s[:i].has("--") && strings.HasPrefix(s.name(), "php")
	if i == len(s) || bringsCode || readsStdin || s[:i].has("--eval", "--print") {
		return "", true
	}
	file := s[i]
	file.text, _, _ = strings.Cut(file.text, "?") // php-cgi takes a query there
	if !file.isFileName() {
		return "", true
	}
	return file.base(), true
}
