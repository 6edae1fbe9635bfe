package proc

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"
)

// process is a line of the system's table of living processes. Only Linux fills in more
// than the first two fields.
type process struct {
	pid, parent    int
	group, session int
	began          int // in clock ticks since the boot
}

// Tree finds what a job has started, in all its attempts. That is every descendant of cb,
// but for those that were there before the job, such as the tee in `> >(tee log)`.
type Tree struct {
	spared map[int]int // when each began, since a process ID can be used again
	known  []process   // at the last look; where cb cannot adopt orphans, this keeps them in sight
}

// NewTree must be called before the job starts.
func NewTree() *Tree {
	adoptOrphans()
	t := &Tree{spared: map[int]int{}}
	if reapEnded(new(Usage)) {
		for _, p := range t.descendants() {
			t.spared[p.pid] = p.began
		}
	}
	return t
}

// descendants lists parents before their children.
func (t *Tree) descendants() (found []process) {
	children, unlisted := map[int][]process{}, map[int]process{}
	for _, p := range processes() {
		if began, isSpared := t.spared[p.pid]; !isSpared || began != p.began {
			children[p.parent], unlisted[p.pid] = append(children[p.parent], p), p
		}
	}
	for queue := slices.Concat(t.known, children[os.Getpid()]); len(queue) > 0; queue = queue[1:] {
		if p, alive := unlisted[queue[0].pid]; alive && p.began == queue[0].began {
			delete(unlisted, p.pid)
			found, queue = append(found, p), append(queue, children[p.pid]...)
		}
	}
	return found
}

// end sends a signal to the tree, and KILL to what is left of it after the grace. It
// returns when nothing is left that cb can reach, and reports whether anything else is.
func (t *Tree) end(root int, rootReaped <-chan struct{}, usage *Usage, first syscall.Signal, grace time.Duration) (survivors bool) {
	t.known = nil // what an earlier attempt left is out of date
	signalAll := func(sig syscall.Signal) (reached []int) {
		if isClosed(rootReaped) {
			reapEnded(usage)
		}
		t.known = t.descendants()
		targets := make([]int, len(t.known))
		for i, p := range t.known {
			targets[i] = p.pid
		}
		if !isClosed(rootReaped) && !slices.Contains(targets, root) {
			targets = append(targets, root) // the table may be unreadable
		}
		survivors = false
		for _, pid := range targets {
			err := syscall.Kill(pid, sig)
			survivors = survivors || errors.Is(err, syscall.EPERM)
			if err == nil {
				reached = append(reached, pid)
			}
		}
		return reached
	}

	// A process forked during a look would miss the signal, so the tree is stopped until
	// it no longer grows. What a handler of the signal then starts is left to clean up.
	const maxLooks = 20
	var stopped []int
	for range maxLooks {
		before := stopped
		stopped = signalAll(syscall.SIGSTOP)
		if slices.Equal(stopped, before) {
			break
		}
	}
	for _, pid := range stopped {
		_ = syscall.Kill(pid, first)
	}
	// Children wake first, or a parent such as sudo would see them stopped.
	for _, pid := range slices.Backward(stopped) {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}

	// Only a child's end is announced, so the tree is polled, with signal 0.
	//
	// A look misses a process whose parent forks it and ends meanwhile. So for as long as cb
	// has any child, it takes several looks in a row that find nothing.
	const enoughLooks = 4
	killAt, next := time.Now().Add(grace), syscall.Signal(0)
	for pause, inVain := time.Millisecond, 0; inVain < enoughLooks; pause = min(2*pause, 50*time.Millisecond) {
		inVain++
		if len(signalAll(next)) > 0 {
			inVain = 0
		} else if isClosed(rootReaped) && !reapEnded(usage) {
			break
		}
		time.Sleep(pause)
		if time.Now().After(killAt) {
			next = syscall.SIGKILL
		}
	}
	return survivors || isClosed(rootReaped) && t.hasHiddenChild(usage)
}

// hasHiddenChild is asked when the table shows nothing. A child that is not spared is then
// one that /proc hides.
func (t *Tree) hasHiddenChild(usage *Usage) bool { return reapEnded(usage) && len(t.spared) == 0 }

// IsAlive reports whether any process of the tree still lives. It is for use between commands.
func (t *Tree) IsAlive() bool { return t.hasHiddenChild(new(Usage)) || len(t.descendants()) > 0 }
