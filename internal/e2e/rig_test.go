package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cb/internal/testbed"
)

var (
	must  = testbed.Must
	until = testbed.Until

	binary string // built once, by TestMain
)

const skipped = 75

func TestMain(m *testing.M) {
	if os.Getenv("AS_SIGNAL_LOGGER") != "" {
		logSignals()
		return
	}
	// Children would inherit these as ignored, if the tests run under nohup or &.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	dir, err := os.MkdirTemp("", "cb-bin")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.Chmod(dir, 0o755)
	}
	if err == nil && racing() {
		binary, err = testbed.Build(dir, "-race")
	} else if err == nil {
		binary, err = testbed.Build(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// racing reports whether the tests, and so cb, are built with the race detector.
func racing() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var dependOnSources = sync.OnceFunc(func() { testbed.DependOnSources(top) })

// baseEnv leads to the binary, so every test that runs it comes through here.
func baseEnv(home string) []string {
	dependOnSources()
	return []string{
		"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"),
		"HOME=" + home, "TZ=UTC", "CB_STORE=" + filepath.Join(home, "state.db"), "GORACE=atexit_sleep_ms=0",
	}
}

// rig is a home with a store, where processes run as under cron: with no terminal.
type rig struct {
	testing.TB
	dir  string
	env  []string
	user *syscall.Credential
}

func newRig(t testing.TB) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	dir, err := os.MkdirTemp("", "cb") // unlike t.TempDir, within another user's reach
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return &rig{TB: t, dir: dir, env: baseEnv(dir)}
}

// onEachStore runs a test on a file and on a server.
func onEachStore(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) { test(newRig(t)) })
	t.Run("redis", func(t *testing.T) {
		r := newRig(t)
		r.redis()
		test(r)
	})
}

func (r *rig) redis(args ...string) *testbed.Redis {
	server := testbed.StartRedis(r, args...)
	r.env = append(r.env, "CB_STORE="+server.URL())
	return server
}

func (r *rig) with(env ...string) *rig {
	other := *r
	other.env = slices.Concat(r.env, env)
	return &other
}

// stranger is the rig for a user who owns nothing in it.
func (r *rig) stranger() *rig {
	if os.Geteuid() != 0 {
		r.Skip("needs root")
	}
	must(r, os.Chmod(r.dir, 0o755))
	other := *r
	other.user = &syscall.Credential{Uid: 65534, Gid: 65534}
	return &other
}

// process is one that has started, in a session of its own.
type process struct {
	*exec.Cmd
	rig            *rig
	stdout, stderr bytes.Buffer
}

func (r *rig) command(argv ...string) *process {
	if argv[0] == "cb" {
		argv = append([]string{binary}, argv[1:]...)
	}
	p := &process{Cmd: exec.Command(argv[0], argv[1:]...), rig: r}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.WaitDelay = r.dir, r.env, &p.stdout, &p.stderr, 10*time.Second
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: r.user}
	return p
}

func (p *process) begin() *process {
	must(p.rig, p.Start())
	p.rig.Cleanup(func() {
		if p.ProcessState == nil {
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
			_ = p.Wait()
		}
	})
	return p
}

// exits waits, and insists on the exit code as a shell would give it.
func (p *process) exits(want int) *process {
	p.rig.Helper()
	if code := p.wait(); code != want {
		p.rig.Fatalf("%.200q exited %d, want %d\nstderr: %.2000s", p.Args, code, want, &p.stderr)
	}
	return p
}

func (p *process) wait() int {
	_ = p.Wait()
	if strings.Contains(p.stderr.String(), "goroutine ") {
		p.rig.Errorf("%q printed a stack trace:\n%s", p.Args, &p.stderr)
	}
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.ProcessState.ExitCode()
}

// says insists on a number of lines on stderr, among them each of the phrases.
func (p *process) says(lines int, phrases ...string) *process {
	p.rig.Helper()
	said := p.stderr.String()
	if strings.Count(said, "\n") != lines || slices.ContainsFunc(phrases, func(s string) bool { return !strings.Contains(said, s) }) {
		p.rig.Errorf("%.200q said %q, want %d lines with %q", p.Args, said, lines, phrases)
	}
	return p
}

func (p *process) prints(want string) *process {
	p.rig.Helper()
	equal(p.rig, "stdout", p.stdout.String(), want)
	return p
}

func (r *rig) cb(args ...string) *process {
	return r.command(append([]string{"cb"}, args...)...).begin()
}

func (r *rig) sh(script string) *process { return r.command("sh", "-c", script).begin() }

func (r *rig) bash(script string) *process {
	r.needs("bash")
	return r.command("bash", "-c", script).begin()
}

func (r *rig) needs(program string) string {
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "" {
		r.Skip(program, "is not installed")
	}
	must(r, err)
	return path
}

// job starts a script under the circuit j.
func (r *rig) job(flags, script string, more ...string) *process {
	return r.cb(slices.Concat([]string{"run", "-n", "j"}, strings.Fields(flags), more, []string{"--", "sh", "-c", script})...)
}

// untilGone is a script that lasts as long as a file, which the rig deletes at the latest.
func untilGone(name string) string { return fmt.Sprintf("while [ -e %s ]; do sleep .02; done", name) }

// going starts a job that lasts until finish is called.
func (r *rig) going(gate, flags string, code int) (p *process, finish func() *process) {
	p = r.job(flags, fmt.Sprintf("echo $$ >%s; %s; exit %d", gate, untilGone(gate), code))
	r.pid(gate)
	return p, func() *process {
		must(r, os.Remove(r.path(gate)))
		return p.exits(code)
	}
}

// halfOpen leaves the circuit j ready for a trial.
func (r *rig) halfOpen() { r.job("--threshold 1 --cooldown 1ns", "exit 1").exits(1) }

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) read(name string) string {
	data, _ := os.ReadFile(r.path(name))
	return string(data)
}

func (r *rig) write(name, content string) {
	must(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	must(r, os.WriteFile(r.path(name), []byte(content), 0o644))
}

// pid waits for a script to write a process ID to a file.
func (r *rig) pid(name string) int {
	r.Helper()
	until(r, name+" is written", func() bool { return strings.HasSuffix(r.read(name), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(r.read(name)))
	must(r, err)
	return pid
}

type status struct {
	Name, State string
	Failures    int    `json:"consecutive_failures"`
	LastError   string `json:"last_error"`
	Totals      totals
}

type totals struct{ Successes, Failures, Ignored, Skips, Opens int }

func (r *rig) circuits(names ...string) (all []status) {
	r.Helper()
	must(r, json.Unmarshal(r.cb(append([]string{"status", "--json"}, names...)...).exits(0).stdout.Bytes(), &all))
	return all
}

func (r *rig) status() status { return r.circuits("j")[0] }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.2000q, want %.2000q", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}
