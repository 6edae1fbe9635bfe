package crontab

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/syntax"

	"cb/internal/hint"
)

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// checkProgram looks for a program, where cb can be sure that the line needs it and where it would look.
func (w *walker) checkProgram(program word, sc scope) {
	name := program.text
	switch {
	case name == "" || !program.known() || w.tested || sc.env.foreign || w.hasEnough():
	case path.IsAbs(name):
		if w.worked {
			return
		}
		if info, err := w.machine.Stat(name); isMissing(err) {
			w.add(NotFound, program.Span, "there is no "+hint.Quote(name), "")
		} else if err == nil && !isProgram(info) {
			w.add(NotFound, program.Span, hint.Quote(name)+" cannot be executed", "name a program, or make it one with chmod +x")
		}
	case strings.Contains(name, "/") || sc.env.opaque || isBuiltin(name):
	default:
		if file, sure := w.lookPath(name, sc.env); file == "" && sure {
			w.missing(program, sc)
		}
	}
}

// checkFolder looks for the folder of a file that a redirection would make.
func (w *walker) checkFolder(r *syntax.Redirect, file string, sc scope) {
	writes := []syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll}
	if !slices.Contains(writes, r.Op) || !strings.Contains(file, "/") || w.tested || w.worked || w.madeFolder || sc.env.opaque || w.hasEnough() {
		return
	}
	written, _ := path.Split(w.expand(file, sc.env))
	folder := w.resolve(written, sc.env)
	if folder == "" || strings.HasPrefix(folder, "/dev/") || strings.HasPrefix(folder, "/proc/") {
		return
	}
	if !path.IsAbs(written) {
		if _, err := w.machine.Stat(sc.env.dir); err != nil {
			return // it may be meant for another machine, as with a relative program
		}
	}
	folder = path.Clean(folder)
	if _, err := w.machine.Stat(folder); isMissing(err) {
		w.add(NotFound, sc.span(r.Word), "there is no folder "+hint.Quote(folder)+", so the shell will not start the command", "make it")
	}
}

func (w *walker) missing(program word, sc scope) {
	search := w.searchPath(sc.env)
	problem := w.add(NotFound, program.Span, hint.Quote(program.text)+" is not in the line's PATH, "+hint.Quote(search),
		"give its whole path, or set PATH above the line")
	if !w.line.table.Dialect.PassesVariables {
		problem.Remedy = "give its whole path"
	}
	if strings.Contains(search, "$") {
		problem.Remedy = "write the folders out: cron expands no variable in PATH"
		return
	}
	for _, dir := range []string{"/usr/local/bin", "/usr/local/sbin", "/usr/sbin", "/sbin", path.Dir(w.machine.Self)} {
		file := path.Join(dir, program.text)
		if info, err := w.machine.Stat(file); err == nil && isProgram(info) && sc.hasPlaces() && !strings.ContainsAny(file, ` '"%#`) {
			problem.Mended = w.mend(program.Span, file)
			return
		}
	}
}

func (w *walker) searchPath(env *environment) string {
	return cmp.Or(w.getenv("PATH", env), w.line.table.Dialect.Path)
}

// maxPath is the longest PATH that is searched, in bytes. Debian's cron takes no more.
const maxPath = 1000

// lookPath finds a program in the line's PATH. If it finds none, sure says that there is none.
func (w *walker) lookPath(name string, env *environment) (file string, sure bool) {
	search := w.searchPath(env)
	if len(search) > maxPath {
		return "", false
	}
	sure = !strings.Contains(search, Unknown)
	for dir := range strings.SplitSeq(search, ":") {
		if !path.IsAbs(dir) {
			sure = sure && strings.HasPrefix(dir, "$") // which is a mistake, and no folder
			continue
		}
		info, err := w.machine.Stat(path.Join(dir, name))
		if err == nil && isProgram(info) {
			return path.Join(dir, name), true
		}
		sure = sure && (err == nil || isMissing(err))
	}
	return "", sure
}

func isProgram(info fs.FileInfo) bool { return !info.IsDir() && info.Mode()&0o111 != 0 }

func isBuiltin(name string) bool {
	switch name {
	case ".", ":", "[", "alias", "bg", "break", "cd", "chdir", "command", "continue", "echo", "eval", "exec", "exit", "export",
		"false", "fg", "getopts", "hash", "jobs", "kill", "local", "printf", "pwd", "read", "readonly", "return", "set",
		"shift", "test", "times", "trap", "true", "type", "ulimit", "umask", "unalias", "unset", "wait":
		return true
	}
	return false
}
