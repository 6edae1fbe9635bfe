package sandbox

import (
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// With is the host with more variables in the environment of what it starts.
func (h *Host) With(env ...string) *Host {
	other := *h
	other.env = slices.Concat(h.env, env)
	return &other
}

// WithInput is the host with a stdin for what it starts.
func (h *Host) WithInput(stdin io.Reader) *Host {
	other := *h
	other.stdin = stdin
	return &other
}

// Start starts a program as the user, in the user's home and with no terminal. It is the test's
// own child, so the test can signal it and read its usage.
func (h *Host) Start(argv ...string) *rig.Process {
	h.Helper()
	// The test's own search would be of the machine's folders, so env finds the program.
	return h.begin(h.prepare([]string{path, "USER=" + h.user.name}, append([]string{"/usr/bin/env", "--"}, argv...)...))
}

// Sh starts a script in sh.
func (h *Host) Sh(script string) *rig.Process {
	h.Helper()
	return h.Start("sh", "-c", script)
}

// CB starts the first cb in PATH, which is Binary until the test deletes that.
func (h *Host) CB(args ...string) *rig.Process {
	h.Helper()
	return h.Start(append([]string{"cb"}, args...)...)
}

// Stdout runs a script that must succeed, and gives its stdout.
func (h *Host) Stdout(script string) string {
	h.Helper()
	return h.Sh(script).Exits(0).Printed.String()
}

func (h *Host) prepare(env []string, argv ...string) *rig.Process {
	p := h.rig.Command(argv...)
	p.Env = slices.Concat([]string{"HOME=" + h.user.home, "LOGNAME=" + h.user.name, "GORACE=atexit_sleep_ms=0"}, env, h.env)
	p.Stdin, p.Dir = h.stdin, "/"
	if h.Exists(h.user.home) {
		p.Dir = h.user.home
	}
	p.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(h.user.uid), Gid: uint32(h.user.gid)}
	return p
}

// begin is the rig's Begin, inside. Process 1 cannot end until the others have been waited for.
func (h *Host) begin(p *rig.Process) *rig.Process {
	h.Helper()
	must(h, h.do(p.Start))
	h.Cleanup(func() {
		if p.ProcessState == nil {
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
			_ = p.Wait()
		}
	})
	return p
}

// Crontab installs the user's crontab with Debian's program, which must accept it.
func (h *Host) Crontab(text string) {
	h.Helper()
	h.As("root").WithInput(strings.NewReader(text)).Start("crontab", "-u", h.user.name, "-").Exits(0)
}

// StoredCrontab gives the user's file in cron's spool, which begins with a header.
func (h *Host) StoredCrontab() string { return h.Read("/var/spool/cron/crontabs/" + h.user.name) }

// Line is a job that was started as cron would. Its output is in Mail, and not in Printed or Said.
type Line struct {
	*rig.Process
	mail *os.File
}

// StartLine starts a command as Debian's cron does under SHELL=Binary: with cron's variables, a
// pipe for stdin, and one nameless file for both streams. With gives it a crontab's variables,
// another SHELL among them. The command is what the shell gets, so a % is plain text.
func (h *Host) StartLine(command string) *Line {
	h.Helper()
	shell := Binary
	for _, variable := range h.env {
		if value, ok := strings.CutPrefix(variable, "SHELL="); ok {
			shell = value
		}
	}
	line := &Line{Process: h.prepare([]string{"PATH=/usr/bin:/bin", "SHELL=" + shell}, shell, "-c", command)}
	must(h, h.do(func() (err error) {
		if line.mail, err = os.CreateTemp("/tmp", "mail"); err != nil {
			return err
		}
		return os.Remove(line.mail.Name())
	}))
	h.Cleanup(func() { line.mail.Close() })
	if line.Stdin == nil {
		line.Stdin = strings.NewReader("")
	}
	line.Stdout, line.Stderr = line.mail, line.mail
	h.begin(line.Process)
	return line
}

// Exits waits, and insists on the exit code.
func (l *Line) Exits(want int) *Line {
	l.Rig.Helper()
	if code := l.ExitCode(); code != want {
		l.Rig.Fatalf("%.200q exited %d, want %d\nmail: %.2000s", l.Args, code, want, l.Mail())
	}
	return l
}

// Mail gives what the line has printed so far.
func (l *Line) Mail() string {
	text, err := io.ReadAll(io.NewSectionReader(l.mail, 0, 1<<62))
	must(l.Rig, err)
	return string(text)
}

// StartCron starts Debian's cron as root, with the variables of With. It runs the @reboot lines
// at its first start, so a test of those need not wait for the next minute.
func (h *Host) StartCron() *rig.Process {
	h.Helper()
	asRoot := h.As("root").With(h.env...)
	asRoot.Start("rm", "-f", "/run/crond.pid").Exits(0)
	p := asRoot.Start("cron", "-f")
	testbed.Until(h, "cron has started", func() bool { return h.Read("/run/crond.pid") != "" })
	return p
}

// Mail gives what has been handed to sendmail so far, with the headers and in no order.
func (h *Host) Mail() string {
	h.Helper()
	return h.As("root").Stdout("find /var/mail -type f -exec cat {} +")
}
