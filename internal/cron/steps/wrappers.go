package steps

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wrapper knows the programs that run the rest of their arguments. It gives the letters of the options
// that take a value, and how many words follow its options.
func wrapper(name string) (valued string, operands int, isWrapper bool) {
	switch name {
	case "nohup", "setsid", "chronic", "cronic", "busybox", "run-one", "nocache", "eatmydata", "command", "exec":
		return "", 0, true
	case "chrt", "taskset":
		return "", 1, true
	case "env":
		return "uCS", 0, true
	case "nice", "ionice":
		return "cn", 0, true
	case "timeout":
		return "sk", 1, true
	case "flock":
		return "wE", 1, true
	case "time":
		return "fo", 0, true
	case "stdbuf":
		return "ioe", 0, true
	case "sudo", "doas", "runuser":
		return "ugGCDhpRrtTU", 0, true
	}
	return "", 0, false
}

// wrapped gives the index of the command that the first word wraps, or 0.
func wrapped(words []string) int {
	name := path.Base(words[0])
	valued, operands, isWrapper := wrapper(name)
	i := 1
	for ; i < len(words) && strings.HasPrefix(words[i], "-"); i++ {
		option := words[i]
		takesValue := slices.Contains([]string{"--wait", "--timeout", "--conflict-exit-code", "--user", "--signal", "--kill-after", "--adjustment"}, option)
		if takesValue || !strings.HasPrefix(option, "--") && strings.IndexAny(option, valued) == len(option)-1 {
			i++
		}
	}
	for i += operands; i < len(words) && (name == "env" || name == "sudo") && strings.Contains(words[i], "="); {
		i++
	}
	if !isWrapper || i >= len(words) || name == "command" && hasOption(words[:i], "vV") {
		return 0
	}
	return i
}

// unwrap notes what a command's wrappers do, and gives the words that follow them.
func (b *builder) unwrap(n *node, args []*syntax.Word, words []string, sc scope) []string {
	for mayRewrite := true; ; {
		name, next := path.Base(words[0]), wrapped(words)
		if name == "flock" && !n.isLock {
			n.busyCode, n.isLock = givesUp(words[:cmp.Or(next, len(words))])
			n.isLock = n.isLock && (next == 0 && n.busyCode != 0 || next > 0 && mayRewrite && b.noteLock(n, args[next:], words[next-1:], sc))
		}
		if next == 0 || strings.HasPrefix(words[next], "-") {
			return words
		}
		n.underCronic = n.underCronic || name == "cronic"
		// These start cb with other rights, or show the words that they were given.
		mayRewrite = mayRewrite && !slices.Contains([]string{"sudo", "doas", "runuser", "busybox", "cronic", "time", "run-one", "flock"}, name)
		args, words = args[next:], words[next:]
	}
}

// givesUp reports whether the options of a flock make it exit when the lock is taken, and with which code.
func givesUp(options []string) (code int, does bool) {
	value := "1"
	for i, option := range options {
		name, given, _ := strings.Cut(option, "=")
		if hasOption(options[i:i+1], "E") {
			name, given, _ = strings.Cut(option, "E")
			value = cmp.Or(given, options[min(i+1, len(options)-1)])
		} else if strings.HasPrefix(name, "--conflict") {
			value = cmp.Or(given, options[min(i+1, len(options)-1)])
		}
		does = does || hasOption([]string{name}, "nw") || slices.Contains([]string{"--nonblock", "--nonblocking", "--nb", "--wait", "--timeout"}, name)
	}
	code, err := strconv.Atoi(value)
	return code, does && err == nil
}

// noteLock notes where the job of a flock begins, and reports whether cb can tell when it does. The
// words begin with the lock's file.
func (b *builder) noteLock(n *node, job []*syntax.Word, words []string, sc scope) bool {
	if n.isCode = words[1] == "-c" || words[1] == "--command"; n.isCode {
		job = job[1:]
		if len(job) != 1 || !b.isCommand(job[0]) {
			return false
		}
	}
	if b.noHelper || b.mayTrace() || b.shell.family == other || strings.HasPrefix(words[1], "-") && !n.isCode {
		return false
	}
	n.locked = spanOf(job[0])
	if b.shell.family == ash { // whose flock also exits 1 if it cannot open the file
		n.opens = append(slices.Clip(n.opens), file{path: sc.env.resolve(words[0]), isRead: true})
	}
	return true
}

// isCommand reports whether a word stays one, and is code that can follow a &&. So it must begin with
// a program's name or path, as "job $A" and "$HOME/job" do.
func (b *builder) isCommand(word *syntax.Word) bool {
	maySplit := slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		switch part.(type) {
		case *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			return false
		}
		return true
	})
	code := unquote(word.Parts, false, func(syntax.WordPart) string { return unknown })
	start := strings.TrimSpace(code)
	file, err := b.shell.parse(strings.ReplaceAll(code, unknown, "x"))
	return !maySplit && err == nil && len(file.Stmts) > 0 && (!strings.HasPrefix(start, unknown) || strings.HasPrefix(start, unknown+"/"))
}

// mayTrace reports whether a file that the line has sourced may have made the shell show its commands.
func (b *builder) mayTrace() bool {
	return slices.ContainsFunc(b.Sourced, func(file string) bool {
		for line := range strings.Lines(b.read(file)) {
			code, _, _ := strings.Cut(line, "#")
			if _, options, sets := strings.Cut(code, "set "); sets && traces(strings.Fields(strings.ReplaceAll(options, ";", " "))) {
				return true
			}
		}
		return false
	})
}
