package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Process is one that has started, in a session of its own.
type Process struct {
	*exec.Cmd
	Rig           *Rig
	Printed, Said bytes.Buffer
}

// Command prepares a process, and does not start it.
func (r *Rig) Command(argv ...string) *Process {
	if argv[0] == "cb" {
		argv = append([]string{Binary}, argv[1:]...)
	}
	p := &Process{Cmd: exec.Command(argv[0], argv[1:]...), Rig: r}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.WaitDelay = r.Dir, r.Env, &p.Printed, &p.Said, 10*time.Second
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: r.User}
	return p
}

// Begin starts the process. Its group is killed if nobody has waited for it by the test's end.
func (p *Process) Begin() *Process {
	must(p.Rig, p.Start())
	p.Rig.Cleanup(func() {
		if p.ProcessState == nil {
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
			_ = p.Wait()
		}
	})
	return p
}

// Exits waits, and insists on the exit code as a shell would give it.
func (p *Process) Exits(want int) *Process {
	p.Rig.Helper()
	if code := p.ExitCode(); code != want {
		p.Rig.Fatalf("%.200q exited %d, want %d\nstderr: %.2000s", p.Args, code, want, &p.Said)
	}
	return p
}

// ExitCode waits, and gives the exit code as a shell would.
func (p *Process) ExitCode() int {
	_ = p.Wait()
	if strings.Contains(p.Said.String(), "goroutine ") {
		p.Rig.Errorf("%q printed a stack trace:\n%s", p.Args, &p.Said)
	}
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.ProcessState.ExitCode()
}

// Says insists on a number of lines on stderr, among them each of the phrases.
func (p *Process) Says(lines int, phrases ...string) *Process {
	p.Rig.Helper()
	said := p.Said.String()
	if strings.Count(said, "\n") != lines || slices.ContainsFunc(phrases, func(s string) bool { return !strings.Contains(said, s) }) {
		p.Rig.Errorf("%.200q said %q, want %d lines with %q", p.Args, said, lines, phrases)
	}
	return p
}

// Prints insists on all of stdout.
func (p *Process) Prints(want string) *Process {
	p.Rig.Helper()
	Equal(p.Rig, "stdout", p.Printed.String(), want)
	return p
}

// CB starts cb.
func (r *Rig) CB(args ...string) *Process {
	return r.Command(append([]string{"cb"}, args...)...).Begin()
}

// Sh starts a script in sh.
func (r *Rig) Sh(script string) *Process { return r.Command("sh", "-c", script).Begin() }

// Bash starts a script in bash.
func (r *Rig) Bash(script string) *Process {
	r.Needs("bash")
	return r.Command("bash", "-c", script).Begin()
}

// Needs finds a program. Without it the test is skipped, unless CI is set.
func (r *Rig) Needs(program string) string {
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "" {
		r.Skip(program, "is not installed")
	}
	must(r, err)
	return path
}

// Job starts a script under the circuit j.
func (r *Rig) Job(flags, script string, more ...string) *Process {
	return r.CB(slices.Concat([]string{"run", "-n", "j"}, strings.Fields(flags), more, []string{"--", "sh", "-c", script})...)
}

// UntilGone is a script that lasts as long as a file, which the rig deletes at the latest.
func UntilGone(name string) string { return fmt.Sprintf("while [ -e %s ]; do sleep .02; done", name) }

// Going starts a job that lasts until finish is called.
func (r *Rig) Going(gate, flags string, code int) (p *Process, finish func() *Process) {
	p = r.Job(flags, fmt.Sprintf("echo $$ >%s; %s; exit %d", gate, UntilGone(gate), code))
	r.PID(gate)
	return p, func() *Process {
		must(r, os.Remove(r.Path(gate)))
		return p.Exits(code)
	}
}

// HalfOpen leaves the circuit j ready for a trial.
func (r *Rig) HalfOpen() { r.Job("--threshold 1 --cooldown 1ns", "exit 1").Exits(1) }
