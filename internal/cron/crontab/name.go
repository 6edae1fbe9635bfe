// Package crontab reads a crontab as cron does: its lines, what each one runs, the name of
// its circuit, and its mistakes. It is pure, and runs nothing of a line.
package crontab

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/human"
)

// Prefix begins the name of each circuit that is named after its line.
const Prefix = "cron/"

// Owner is whose line it is. The same line of two owners has two circuits.
type Owner struct {
	UID  int
	Host string // "" unless the store is a server
}

// NameOf gives the circuit of a line as cron hands it to cb -c. The name is "" for a line that
// runs cb itself, and for CB_NAME=off. It is explicit if CB_NAME gave it, and an error is a
// bad CB_NAME. State is stored under the name, so the result for a line must never change.
func NameOf(line string, owner Owner) (name string, explicit bool, err error) {
	if name, explicit, err = explicitName(line); explicit {
		return name, err == nil, err
	}
	defer func() {
		if recover() != nil { // a bug in reading a line must not stop its job
			name = derivedName("", line, owner)
		}
	}()
	return parseLine(line).circuit(line, owner), false, nil
}

// circuit names the line that was parsed, if it has no CB_NAME.
func (s *script) circuit(line string, owner Owner) string {
	if s.runsCb() {
		return ""
	}
	program, _ := s.mainProgram()
	return derivedName(program, line[:s.comment()], owner)
}

func (s *script) runsCb() bool {
	for c := range s.all() {
		if c.program().name() == "cb" {
			return true
		}
	}
	return false
}

// explicitName reads a leading CB_NAME by hand, so that it counts whatever follows it.
func explicitName(line string) (name string, found bool, err error) {
	rest, found := strings.CutPrefix(strings.TrimLeftFunc(line, isBlank), "CB_NAME=")
	if !found {
		return "", false, nil
	}
	var text []byte
	var quote byte
	for i := 0; i < len(rest) && (quote != 0 || !strings.ContainsRune(" \t\n;&|<>()", rune(rest[i]))); i++ {
		switch c := rest[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == '\\' && i+1 < len(rest) && (quote == 0 || quote == '"' && escapesInQuotes(rest[i+1])):
			i++
			text = append(text, rest[i])
		default:
			text = append(text, c)
		}
	}
	switch name = string(text); {
	case quote != 0:
		return "", true, errors.New("CB_NAME has no closing quote") // it may have taken in a secret
	case strings.EqualFold(name, "off"):
		return "", true, nil
	case strings.ContainsAny(name, "$`"):
		err = hint.With(errors.New("has a $ or a backquote"), "cb reads the name before the shell expands anything, so write it out")
	default:
		err = breaker.CheckName(name)
	}
	if err != nil {
		return "", true, fmt.Errorf("CB_NAME %s %w", hint.Quote(name), err)
	}
	return name, true, nil
}

// derivedName leaves out of the hash what crons pass on differently, and what people tidy.
func derivedName(program, line string, owner Owner) string {
	const maxProgram = 100
	plain := func(text string) string {
		return strings.Join(strings.FieldsFunc(strings.ReplaceAll(text, `\`, ""), isBlank), " ")
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d\x00%s\x00%s", owner.UID, owner.Host, plain(line)))
	program = strings.Map(func(r rune) rune {
		if r == '*' || r == utf8.RuneError || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, plain(strings.ReplaceAll(program, Unknown, "")))
	program = human.Head(program, maxProgram)
	return fmt.Sprintf("%s%s-%x", Prefix, cmp.Or(program, "sh"), sum[:4])
}

// role is how likely a command is to be the one that does a line's work.
type role int

const (
	nothing  role = iota
	prepares      // cd, a test
	assists       // echo, sleep, mkdir
	mayWork       // rm, ps: often a first step, and sometimes the whole job
	works
)

// mainProgram gives the first of the programs that are most likely to do the work.
func (s *script) mainProgram() (program string, best role) {
	for _, c := range s.commands {
		name, role := c.role()
		if c.aside {
			role = min(role, assists)
		}
		if role > best {
			program, best = name, role
		}
	}
	return program, best
}

func (c *command) role() (program string, _ role) {
	if c.inner != nil {
		if program, role := c.inner.mainProgram(); role != nothing {
			return program, role
		}
	}
	last := c.program()
	if len(last) > 0 && !last[0].isFileName() {
		if len(c.stages) == 1 {
			return "", works
		}
		return c.stages[len(c.stages)-2].name(), works
	}
	if script, isInterpreter := interpreted(last); script != "" {
		return script, works
	} else if isInterpreter {
		return last.name(), assists
	}
	switch program = last.name(); program {
	case "":
		return "", nothing
	case "[", "[[":
		return "test", prepares
	case "test", "cd", "pushd", "popd", "export", "unset", "set", "shopt", "umask", "ulimit", "trap", "exec", "exit", "wait",
		"command", "type", "hash", "which", "true", ":":
		return program, prepares
	case ".", "source":
		if len(last) > 1 && last[1].isFileName() {
			return last[1].base(), assists
		}
		return "", assists
	case "echo", "printf", "date", "sleep", "mkdir", "touch", "cat", "yes", "tee", "logger", "read", "renice", "flock",
		"mountpoint", "pgrep", "pidof", "on_ac_power":
		return program, assists
	case "rm", "ps", "grep":
		return program, mayWork
	}
	return program, works
}
