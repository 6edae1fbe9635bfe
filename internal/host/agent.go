package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"cb/internal/account"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
	"cb/internal/human"
	"cb/internal/view/past"
)

// AgentFlag is the whole command line of an agent.
const AgentFlag = "--agent"

// Question is what an agent reads from its stdin. It answers with a line of JSON for each item, and
// has its stderr and its exit code as any command of cb's does.
type Question struct {
	Cron   *daemon.Cron
	Tables []jobs.Table
	Flags  config.Flags

	Verb  Verb
	Words []string // the names and patterns that it is about; none for all circuits

	Since        past.When   // of Entries
	OnlyFailures bool        // of Entries
	Period       past.Period // of Summaries
	Args         []string    // of Change and Print: a subcommand with its flags
	Told         []string    // of Watch: the circuits of whose trouble root has told, by their keys

	Patience time.Duration `json:"-"` // how long the answer may take beyond --store-timeout
}

// Verb says what is asked.
type Verb string

// The verbs.
const (
	Snapshots Verb = "snapshots"
	Running   Verb = "running" // Snapshots of the circuits that have runs
	Waiting   Verb = "waiting" // Snapshots that have alerts, cb's own records too
	Entries   Verb = "entries"
	Summaries Verb = "summaries"
	Outputs   Verb = "outputs"
	Names     Verb = "names" // only which words were found
	Lines     Verb = "lines"
	Change    Verb = "change"
	Print     Verb = "print" // a subcommand whose stdout is the answer, as text
	Watch     Verb = "watch" // a pass of the watchdog that sends nothing
	Serve     Verb = "serve" // one that sends the user's own alerts
)

// The bounds of an answer.
const (
	maxAnswer = 64 << 20
	maxItem   = 1 << 20
	maxItems  = 1 << 20
	maxSaid   = 1 << 20
	startUp   = 500 * time.Millisecond // so that an agent's own timeout, which has the better message, comes first
)

// Answer is what an agent gave.
type Answer struct {
	User  *User
	Said  []string // the lines of its stderr
	Code  int      // its exit code
	Fault error    // it could not be started, or broke a bound
	Items []byte   // its stdout, for [Decode]
}

// Err gives nil if the agent did all that was asked.
func (a *Answer) Err() error {
	switch {
	case a.Fault != nil:
		return fmt.Errorf("%s: %w", a.User.Name, a.Fault)
	case a.Code != 0:
		return fmt.Errorf("%s: %s", a.User.Name, human.Head(cmp.Or(strings.Join(a.Said, "; "), "cb ended with exit code "+strconv.Itoa(a.Code)), 1000))
	}
	return nil
}

// Decode shows visit each item of an answer. The code that gets them was written for what a store
// can hold, so if a forged one makes it panic, that is a fault of this answer only.
func Decode[T any](a *Answer, visit func(*T) error) error {
	defer func() {
		if bug := recover(); bug != nil {
			a.Fault = fmt.Errorf("the answer makes no sense: %v", bug)
		}
	}()
	if bytes.Count(a.Items, []byte("\n")) > maxItems {
		a.Fault = cmp.Or(a.Fault, errors.New("its answer has too many items"))
		return nil
	}
	for line := range bytes.Lines(a.Items) {
		var item T
		if len(line) > maxItem || json.Unmarshal(line, &item) != nil {
			a.Fault = cmp.Or(a.Fault, errors.New("the answer cannot be read"))
			return nil
		}
		if err := visit(&item); err != nil {
			return err
		}
	}
	return nil
}

// Ask puts a question to each user's agent, and yields the answers in the users' order.
//
// A few agents work at a time. One that is slow no longer counts among them, so that any number
// of users whose stores hang cost the others one timeout. question may be called from any goroutine.
func (h *Host) Ask(users []*User, question func(*User) Question) iter.Seq[*Answer] {
	return func(yield func(*Answer) bool) {
		const slow = 100 * time.Millisecond
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		busy, answers := make(chan struct{}, 2*runtime.NumCPU()), make(chan chan *Answer, len(users))
		go func() {
			defer close(answers)
			for _, user := range users {
				busy <- struct{}{}
				answer, release := make(chan *Answer, 1), sync.OnceFunc(func() { <-busy })
				answers <- answer
				go func() {
					defer release()
					defer time.AfterFunc(slow, release).Stop()
					answer <- h.ask(ctx, user, question)
				}()
			}
		}()
		for answer := range answers {
			if !yield(<-answer) {
				return
			}
		}
	}
}

func (h *Host) ask(ctx context.Context, user *User, question func(*User) Question) *Answer {
	q := question(user)
	flags := config.Flags{config.StoreTimeout: h.Timeout.String()}
	if user.ID == 0 {
		maps.Copy(flags, q.Flags) // they may hold root's secrets
	}
	q.Cron, q.Tables, q.Flags = h.Cron, user.Tables, flags
	limit := h.Timeout + q.Patience
	ctx, cancel := context.WithTimeoutCause(ctx, limit+startUp, fmt.Errorf("its config file or store gave no answer in %v (--store-timeout)", limit))
	defer cancel()

	// Not even a home on a server that is down, or a process that cannot be killed, is waited for.
	done := make(chan *Answer, 1)
	go func() { done <- run(ctx, user, &q) }()
	select {
	case answer := <-done:
		answer.Fault = cmp.Or(context.Cause(ctx), answer.Fault)
		return answer
	case <-ctx.Done():
	}
	select {
	case <-done: // it has been killed
	case <-time.After(startUp / 5):
	}
	return &Answer{User: user, Fault: context.Cause(ctx)}
}

func run(ctx context.Context, user *User, q *Question) *Answer {
	a := &Answer{User: user}
	if q.Verb == Watch && user.HasLine && config.NeedsHostFolder(user.User) {
		_ = MakeFolder(user.User) // the user may do without it, and the agent tells of a line that has no store
	}
	input, err := json.Marshal(q)
	if a.Fault = err; err != nil {
		return a
	}
	stdout, stderr := &bounded{room: maxAnswer}, &bounded{room: maxSaid}
	agent := Command(ctx, user.User, self(), AgentFlag)
	agent.Args[0], agent.Dir, agent.Stdin, agent.Stdout, agent.Stderr = "cb", "/", bytes.NewReader(input), stdout, stderr
	if user.ID != 0 {
		agent.Env = []string{"HOME=" + user.Home, "LOGNAME=" + user.Name, "USER=" + user.Name, "PATH=" + q.Cron.Path, "SUDO_USER=" + client.Person()}
		if zone, isSet := os.LookupEnv("TZ"); isSet {
			agent.Env = append(agent.Env, "TZ="+zone)
		}
	} else {
		agent.Dir = "" // a flag may name a file from here
	}
	err = agent.Run()
	if exit, hasEnded := errors.AsType[*exec.ExitError](err); hasEnded {
		a.Code, err = exit.ExitCode(), nil
	}
	if a.Fault = err; stdout.room < 0 {
		a.Fault = errors.New("its answer is larger than 64 MiB")
	}
	// A NUL cannot be in the environment of root's --alert-cmd.
	a.Items = bytes.ReplaceAll(stdout.data, []byte(`\u0000`), []byte(`\ufffd`))
	for line := range strings.Lines(string(stderr.data)) {
		a.Said = append(a.Said, strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "cb: "))
	}
	return a
}

// Command prepares a process of a user's. It has a session of its own, so it cannot reach the caller's
// terminal, and all of it is killed when the context ends.
func Command(ctx context.Context, user account.User, program string, args ...string) *exec.Cmd {
	keepDescriptors()
	c := exec.CommandContext(ctx, program, args...)
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if user.ID != os.Geteuid() {
		c.SysProcAttr.Credential = user.Credential()
	}
	c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGKILL) }
	c.WaitDelay = time.Second
	return c
}

// keepDescriptors keeps the files that cb itself has inherited from the processes that it starts.
var keepDescriptors = sync.OnceFunc(func() {
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
})

// self is this very program, even if it has been upgraded meanwhile.
func self() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	path, _ := os.Executable() // starting "" is the error
	return path
}

// bounded keeps what fits, and refuses the rest.
type bounded struct {
	data []byte
	room int
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.room -= len(p); b.room < 0 {
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
