package proc

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"
)

// process is a line of the system's table of living processes.
type process struct{ pid, parent int }

// tree finds what a command has started. That is every descendant of cb, but for
// those that were there before the command, such as the tee in `> >(tee log)`.
type tree struct {
	spared map[int]bool
	known  []int // at the last look; where cb cannot adopt orphans, this keeps them in sight
}

// newTree must be called before the command starts.
func newTree() *tree {
	adoptOrphans()
	t := &tree{spared: map[int]bool{}}
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		for _, pid := range t.descendants() {
			t.spared[pid] = true
		}
	}
	return t
}

// descendants lists parents before their children.
func (t *tree) descendants() []int {
	children, alive := map[int][]int{}, map[int]bool{}
	for _, p := range processes() {
		children[p.parent], alive[p.pid] = append(children[p.parent], p.pid), true
	}
	var found []int
	for queue := slices.Concat(t.known, children[os.Getpid()]); len(queue) > 0; queue = queue[1:] {
		if pid := queue[0]; alive[pid] && !t.spared[pid] {
			alive[pid] = false // so that it is listed once
			found, queue = append(found, pid), append(queue, children[pid]...)
		}
	}
	return found
}

// end sends TERM to the tree, and KILL to what is left of it after the grace. It
// returns when nothing is left that cb is allowed to signal.
func (t *tree) end(root int, rootReaped <-chan struct{}, grace time.Duration) {
	signalAll := func(sig syscall.Signal) (reached []int) {
		if t.known = t.descendants(); !isClosed(rootReaped) && !slices.Contains(t.known, root) {
			t.known = append(t.known, root) // the table may be unreadable
		}
		for _, pid := range t.known {
			if syscall.Kill(pid, sig) == nil {
				reached = append(reached, pid)
			}
		}
		return reached
	}

	// A process forked during a look would miss TERM, so the tree is stopped until
	// it no longer grows. What a TERM handler then starts is left to clean up.
	const maxLooks = 20
	var stopped []int
	for range maxLooks {
		before := stopped
		if stopped = signalAll(syscall.SIGSTOP); slices.Equal(stopped, before) {
			break
		}
	}
	for _, pid := range stopped {
		_ = syscall.Kill(pid, syscall.SIGTERM)
	}
	// Children wake first, or a parent such as sudo would see them stopped.
	for _, pid := range slices.Backward(stopped) {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}

	// Only a child's end is announced, so the tree is polled, with signal 0.
	killAt, next := time.Now().Add(grace), syscall.Signal(0)
	for pause := time.Millisecond; len(signalAll(next)) > 0; pause = min(2*pause, 50*time.Millisecond) {
		if time.Sleep(pause); time.Now().After(killAt) {
			next = syscall.SIGKILL
		}
	}
}
