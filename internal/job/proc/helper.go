package proc

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cb/internal/breaker"
)

// These are the two jobs of cb's hidden command, which stands in a line in front of one of its
// programs. That program must not be able to tell. Each takes the function that reports to the cb
// of the line.

// RunStage runs a stage of a pipeline as dash or ash would have, and gives the exit code to end with.
// If the stage dies of a signal, so does cb. The arguments are the path of the shell, the shell's $0,
// and the command.
func RunStage(args []string, report func(code int)) int {
	shell, name, command := args[0], args[1], args[2:]
	if ignoreAsParent(); mentionsParent(command) {
		_, _ = startAsShell(shell, name, command, func(path string, args, env []string) (int, error) { return 0, syscall.Exec(path, args, env) })
	}
	// A signal to the whole line reaches the stage too, and the stage decides what comes of it.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT} {
		if !signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	pid, err := startAsShell(shell, name, command, func(path string, args, env []string) (int, error) {
		return syscall.ForkExec(path, args, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}})
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "cb:", cannotRun(command[0], err))
		report(breaker.CodeNotExecutable)
		return breaker.CodeNotExecutable
	}
	for fd := range 3 { // or the stage's neighbours would not see it close its ends
		_ = syscall.Close(fd)
	}

	status := waitFor(pid, new(Usage))
	if !status.Signaled() {
		report(status.ExitStatus())
		return status.ExitStatus()
	}
	code := breaker.CodeSignal + int(status.Signal())
	report(code)
	if status.Signal() != syscall.SIGPIPE { // of which a shell says nothing
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
		_ = syscall.Exec(shell, []string{"sh", "-c", fmt.Sprintf("kill -%d $$", status.Signal())}, nil) // Go cannot die of every signal
	}
	return code
}

// startAsShell leaves it to the shell to say why a command does not start, and to find BusyBox's applets.
func startAsShell(shell, name string, command []string, start func(path string, args, env []string) (int, error)) (pid int, err error) {
	var script strings.Builder
	env, isBusyBox := os.Environ(), filepath.Base(shell) == "busybox"
	path, err := lookUp(command[0])
	switch {
	case err != nil:
	case isBusyBox && path != command[0]:
		if canStart(path) {
			script.WriteString("trap : QUIT; exec") // or ash would hand on that it ignores QUIT
		}
	default:
		if pid, err = start(path, command, env); errors.Is(err, syscall.ENOEXEC) && isText(path) && !isBusyBox {
			pid, err = start(Shell, append([]string{Shell, path}, command[1:]...), env)
		}
		if err == nil {
			return pid, nil
		}
	}
	for i, variable := range env {
		if level, err := strconv.Atoi(strings.TrimPrefix(variable, "SHLVL=")); err == nil && isBusyBox {
			env[i] = "SHLVL=" + strconv.Itoa(level-1) // the shell counts itself again
		}
	}
	for _, word := range command { // syntax.Quote refuses what is not printable, and these quotes take any byte
		script.WriteString(" '" + strings.ReplaceAll(word, "'", `'\''`) + "'")
	}
	return start(shell, []string{name, "-c", script.String()}, env)
}

// canStart reports whether a program, and any interpreter that it names, may be run.
func canStart(path string) bool {
	interpreter, isScript := strings.CutPrefix(string(firstLine(path)), "#!")
	interpreter, _, _ = strings.Cut(strings.TrimLeft(interpreter, " "), " ")
	return unix.Access(path, unix.X_OK) == nil && (!isScript || unix.Access(interpreter, unix.X_OK) == nil)
}

// ignoreAsParent makes cb ignore the signals that its parent does, as it did until Go's runtime
// caught them. What cb starts then ignores them too. A shell ignores QUIT for itself alone.
func ignoreAsParent() {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", os.Getppid())) // without it, none is ignored
	_, field, _ := strings.Cut(string(status), "\nSigIgn:")
	var mask uint64
	_, _ = fmt.Sscanf(field, "%x", &mask)
	for sig := syscall.SIGHUP; sig <= syscall.SIGTERM; sig++ {
		if mask>>(sig-1)&1 == 1 && (sig != syscall.SIGQUIT || strings.HasPrefix(string(status), "Name:\tflock\n")) {
			signal.Ignore(sig)
		}
	}
}

// mentionsParent reports whether a command, or a script among its first words, has PPID in it. Such
// a script may look at its parent, or signal it, and so must have the shell for one.
func mentionsParent(command []string) bool {
	const words, size = 8, 1 << 20
	for i, word := range command[:min(len(command), words)] {
		path, err := lookUp(word)
		if err != nil {
			path = word
		}
		followsShell := i > 0 && strings.HasSuffix(command[i-1], "sh")
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() < size && (info.Mode()&0o111 != 0 || followsShell) && isText(path) {
			text, _ := os.ReadFile(path) // what cannot be read cannot be run
			word = string(text)
		}
		if strings.Contains(word, "PPID") {
			return true
		}
	}
	return false
}

// RunInLock reports, and becomes the job that flock was to start. It returns only if that fails.
func RunInLock(command []string, report func(code int)) int {
	report(0)
	ignoreAsParent()
	if path, err := lookUp(command[0]); err == nil {
		if errors.Is(syscall.Exec(path, command, os.Environ()), syscall.ENOEXEC) {
			_ = syscall.Exec(Shell, append([]string{Shell, path}, command[1:]...), os.Environ())
		}
	}
	// flock has its own ways with a command that does not simply start, so it gets a lock that keeps nobody out.
	exit := Exec(append([]string{"flock", "-s", os.DevNull}, command...), os.Environ())
	fmt.Fprintln(os.Stderr, "cb:", exit.Err)
	return exit.Code
}
