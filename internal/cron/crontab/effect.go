package crontab

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// enter gives the scope of the command that a wrapper runs.
func (w *walker) enter(wrapper stage, sc scope) scope {
	switch name := wrapper.name(); name {
	case "nice", "ionice", "chrt", "taskset", "nohup", "setsid", "timeout", "time", "stdbuf", "exec", "command", "nocache", "eatmydata":
	case "chronic", "cronic", "systemd-cat", "systemd-inhibit", "caffeinate", "torsocks", "sshpass":
	case "flock", "lockf", "setlock":
		sc.conditional = sc.conditional || wrapper.hasOption("nwt") || wrapper.has("--nonblock", "--nb", "--wait", "--timeout")
	case "run-one", "xargs":
		sc.conditional = true
	case "env":
		for _, arg := range wrapper[1:] {
			if isAssignment(arg.text) {
				sc.env.changes = append(sc.env.changes, w.expand(arg.text, sc.env))
			} else {
				sc.env.opaque, sc.env.dir = true, ""
			}
		}
	case "sudo", "doas", "su", "runuser", "setuidgid", "gosu", "su-exec", "chroot":
		sc.env.opaque, sc.env.foreign, sc.env.dir = true, true, ""
	default:
		sc.env.opaque = sc.env.opaque || !isShell(name)
	}
	return sc
}

// effect notes what a command means for those after it.
func (w *walker) effect(c *command, sc scope) {
	program, env := c.program(), sc.env
	switch program.name() {
	case "cd", "pushd", "popd":
		dir := ""
		if len(program) == 2 && !sc.conditional && program[1].text != "-" {
			dir = w.resolve(w.expand(program[1].text, env), env)
		}
		env.dir = dir
	case ".", "source", "eval", "alias":
		env.opaque, env.dir = true, ""
	case "export", "unset", "read":
		for _, arg := range program[1:] {
			w.assign(arg.text, program.name() == "export", sc)
		}
	case "set":
		env.pipefail = env.pipefail || program.has("pipefail")
		env.errexit = env.errexit || program.hasOption("e") || program.has("errexit")
	case "mkdir":
		w.madeFolder = true
	case "exit", "return":
		w.mayExit = true
	case "test", "[", "[[", "command", "type", "hash", "which", "mountpoint":
		w.tested = true
	default:
		_, role := c.role()
		w.worked = w.worked || role >= mayWork || program.name() == "cat" || program.name() == "echo"
	}
	if !program[0].known() && !strings.Contains(program[0].text, "/") {
		w.tested = true // it could be anything
	}
	w.mayExit = w.mayExit || env.errexit && !isPreparation(c) || len(c.stages) > 1 && c.stages[0].name() == "exec"
}

// assign notes a change to a variable. Its value is known to programs only if it is exported.
func (w *walker) assign(text string, exported bool, sc scope) {
	name, value, hasValue := strings.Cut(w.expand(text, sc.env), "=")
	if !hasValue || !exported || sc.conditional {
		value = Unknown
	}
	sc.env.opaque = sc.env.opaque || name == "" || strings.Contains(name, Unknown)
	sc.env.changes = append(sc.env.changes, name+"="+value)
}

// resolve makes a path absolute, or gives "" if that takes something that is not known.
func (w *walker) resolve(file string, env *environment) string {
	switch {
	case strings.Contains(file, Unknown) || !path.IsAbs(file) && env.dir == "":
		return ""
	case path.IsAbs(file):
		return file
	}
	return path.Join(env.dir, file)
}

// commandOf gives nil unless the statement is a simple command.
func (s *script) commandOf(stmt *syntax.Stmt) *command {
	if s.byStmt == nil {
		s.byStmt = make(map[*syntax.Stmt]*command, len(s.commands))
		for _, c := range s.commands {
			s.byStmt[c.stmt] = c
		}
	}
	return s.byStmt[stmt]
}

// onlyPrepares reports whether a statement is expected to succeed, and only readies the way.
func (s *script) onlyPrepares(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.DeclClause:
		return true
	case *syntax.BinaryCmd:
		return cmd.Op == syntax.AndStmt && s.onlyPrepares(cmd.Y) && s.onlyPrepares(cmd.X)
	case *syntax.CallExpr:
		return !stmt.Negated && isPreparation(s.commandOf(stmt))
	}
	return false
}

func isPreparation(c *command) bool {
	switch program := c.program(); program.name() {
	case "":
		return !slices.ContainsFunc(c.assigns, func(w word) bool { return !w.known() })
	case "mkdir":
		return program.hasOption("p") // without it, mkdir is a way to take a lock
	case "cd", "export", "set", "umask", "ulimit", "sleep", ".", "source", "echo", "date", "true", ":":
		return true
	}
	return false
}

// onlyTells reports whether a statement only says that the job is over.
func (s *script) onlyTells(stmt *syntax.Stmt) bool {
	return slices.Contains([]string{"echo", "printf", "date", "logger"}, s.commandOf(stmt).program().name())
}

// stream is where stdout or stderr goes.
type stream struct {
	id     int  // the same for two that go to one place
	Span        // the redirection or the pipe
	isPipe bool // a program reads it
}

func (w *walker) pipe(place Span) stream { return stream{-1 - place.Start, place, true} }

// redirect gives a statement's scope after its redirections.
func (w *walker) redirect(stmt *syntax.Stmt, sc scope) scope {
	for _, r := range stmt.Redirs {
		if r.Word == nil || len(r.Word.Parts) == 0 {
			continue
		}
		file, from := unquote(r.Word.Parts, false), &sc.stdout
		w.checkFolder(r, file, sc)
		if r.N != nil && r.N.Value == "2" {
			from = &sc.stderr
		} else if r.N != nil && r.N.Value != "1" {
			continue
		}
		to := w.pipe(sc.span(r))
		_, to.isPipe = r.Word.Parts[0].(*syntax.ProcSubst)
		switch op := r.Op; {
		case op == syntax.DplOut && file == "1" || op == syntax.RdrOut && file == "/dev/stdout":
			*from = sc.stdout
		case op == syntax.DplOut && file == "2":
			*from = sc.stderr
		case op == syntax.DplOut && (len(file) == 1 || strings.Contains(file, Unknown)):
			*from = stream{id: to.id}
		case op == syntax.DplOut && sc.shell == dash:
			w.add(Syntax, to.Span, "the shell is dash, which takes only a number after >&", "write >FILE 2>&1").
				Mended = w.mendRedirection(r, sc)
		case op == syntax.RdrAll || op == syntax.AppAll || op == syntax.DplOut:
			w.checkRedirectAll(r, sc)
			sc.stdout, sc.stderr = to, to
		case op == syntax.RdrOut || op == syntax.AppOut || op == syntax.RdrClob:
			*from = to
		}
	}
	return sc
}

// mendRedirection writes one of bash's ways to redirect both streams as any shell reads it.
func (w *walker) mendRedirection(r *syntax.Redirect, sc scope) string {
	if !sc.hasPlaces() {
		return ""
	}
	op := ">"
	if r.Op == syntax.AppAll {
		op = ">>"
	}
	return w.mend(sc.span(r), op+w.written(sc.span(r.Word))+" 2>&1")
}
