package proc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// Shell runs scripts that have no #! line, and hooks.
const Shell = "/bin/sh"

// defaultPath is searched when PATH is not set.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var errNotFound = errors.New("not found")

func codeOf(startErr error) int {
	if errors.Is(startErr, errNotFound) {
		return breaker.CodeNotFound
	}
	return breaker.CodeNotExecutable
}

// start forks by the system call, since os/exec finds commands by other rules
// than a shell's, and tries the kernel with a second fork first.
func (c Command) start(stdout, stderr *os.File) (pid int, err error) {
	path, err := lookUp(c.Args[0])
	if err != nil {
		return 0, cannotRun(c.Args[0], err)
	}
	attr := &syscall.ProcAttr{
		Env:   c.Env,
		Files: []uintptr{descriptor(c.Stdin, 0), descriptor(stdout, 1), descriptor(stderr, 2)},
		Sys:   endWithParent(),
	}
	if attr.Env == nil {
		attr.Env = os.Environ()
	}
	pid, err = syscall.ForkExec(path, c.Args, attr)
	if errors.Is(err, syscall.ENOEXEC) && isText(path) {
		pid, err = syscall.ForkExec(Shell, append([]string{"sh", "--", path}, c.Args[1:]...), attr)
	}
	if err != nil {
		return 0, cannotRun(path, explain(path, err))
	}
	return pid, nil
}

// Exec makes cb's process the command's. It returns only if that fails.
func Exec(args, env []string) Exit {
	path, err := lookUp(args[0])
	if err == nil {
		err = explain(path, syscall.Exec(path, args, env))
	}
	return Exit{Code: codeOf(err), Err: cannotRun(args[0], err)}
}

func cannotRun(program string, cause error) error {
	err := fmt.Errorf("cannot run %s: %w", hint.Quote(program), cause)
	if needsShell(program) {
		return hint.With(err, "only a shell understands that, so write cb run -- sh -c 'COMMAND'")
	}
	return err
}

// needsShell reports whether a word is a shell's builtin, an assignment or a whole line.
func needsShell(word string) bool {
	const builtins = ": alias builtin case cd command declare eval exec exit export for getopts hash if jobs let local popd pushd read " +
		"readonly return set shift shopt source time trap type typeset ulimit umask unalias unset until wait while [[ { ( !"
	if _, err := os.Lstat(word); err == nil && strings.Contains(word, "/") {
		return false // it is a file that cannot be run
	}
	return strings.ContainsAny(word, "= \t\n|&;<>") || slices.Contains(strings.Fields(builtins), word)
}

func descriptor(file *os.File, inherited uintptr) uintptr {
	if file == nil {
		return inherited
	}
	return file.Fd()
}

// lookUp gives the first executable file of that name in PATH. Failing that it
// gives the first file, so that the error is the one about its permissions.
func lookUp(name string) (string, error) {
	if strings.Contains(name, "/") || name == "." || name == ".." {
		return name, nil
	}
	dirs, isSet := os.LookupEnv("PATH")
	if !isSet {
		dirs = defaultPath
	}
	var first string
	for dir := range strings.SplitSeq(dirs, ":") {
		path := cmp.Or(dir, ".") + "/" + name
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		first = cmp.Or(first, path)
	}
	if first == "" {
		return "", fmt.Errorf("%w in PATH %s", errNotFound, dirs)
	}
	return first, nil
}

// explain puts right the kernel's errors where they mislead.
func explain(path string, err error) error {
	info, statErr := os.Stat(path)
	switch missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR); {
	case missing && statErr != nil:
		return errNotFound
	case missing:
		if interpreter, ok := bytes.CutPrefix(firstLine(path), []byte("#!")); ok {
			return fmt.Errorf("its interpreter %q is %w", interpreter, errNotFound)
		}
		return fmt.Errorf("its loader is %w", errNotFound)
	case statErr == nil && info.IsDir():
		return syscall.EISDIR
	}
	return err
}

// isText is the test by which shells tell a script from another machine's binary.
func isText(path string) bool { return !bytes.ContainsRune(firstLine(path), 0) }

func firstLine(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head := make([]byte, 128)
	n, _ := file.Read(head)
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return line
}
