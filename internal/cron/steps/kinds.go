package steps

import (
	"path"
	"slices"
	"strings"
)

// kind says what a step's exit code means.
type kind int

const (
	work     kind = iota // what the line is for
	question             // it decides whether something runs
	chore                // it prepares or tidies up
	errand               // a chore, unless the line has no other work
)

// command is what is known of a step.
type command struct {
	name string // of its program
	kind kind

	noes      []int  // of a question: the codes that mean no
	asks      string // what may be shown of a question
	isByPlace bool   // it is a question only because of where it stands, so any code below 126 means no
	isCheck   bool   // a no is a failure
	isFilter  bool   // it is a grep that only passes lines on
	isProbe   bool   // a yes means that the job is running

	isSure       bool // it cannot fail
	isErrand     bool // it is work only because the line has no other
	isExec       bool // it takes the shell's place
	isInShell    bool // the shell runs it by itself, and so does not become its program
	isExit       bool
	exitCode     string // of an exit, as it is written; "" for a bare one
	isTolerant   bool   // a 1 or a 2 may only mean that a file or a process was gone
	isSilenced   bool   // its stderr is /dev/null, or || true follows it
	listsNothing bool   // it is an ls whose output is discarded
	stopsEarly   bool   // it may leave without reading all of its input
	isLock       bool   // it is a flock that does not wait for ever
	busyCode     int    // which then exits with this
	isRelay      bool   // it only passes on what comes through its pipe
	captures     string // of an assignment: the program whose output and errors it takes
	underCronic  bool
	isRunParts   bool

	program span   // its first word, if that may be a program that cb can start in its place
	isVague bool   // only the shell can tell what that word is
	locked  span   // the first word of what a flock runs, if cb can tell when that starts
	isCode  bool   // that word is the argument of flock -c
	opens   []file // what the shell or flock must open before it runs
}

// classify goes by the words of a program that wraps no other.
func (c *command) classify(words []string) {
	c.name, c.asks = path.Base(words[0]), shortQuestion(words)
	ask := func(noes ...int) { c.kind, c.noes = question, noes }
	switch c.name {
	case "test", "[", "[[", "which", "cmp", "diff", "expr":
		ask(1)
	case "grep", "egrep", "fgrep", "zgrep":
		ask(1)
		c.stopsEarly = hasOption(words, "q") || slices.Contains(words, "--quiet") || slices.Contains(words, "--silent")
		c.isFilter = !c.stopsEarly
	case "command", "type":
		ask(1, 127)
	case "pgrep", "pidof":
		ask(1)
		c.isProbe = true
	case "mountpoint":
		ask(1, 32)
	case "on_ac_power":
		ask(1, 255)
	case "systemctl":
		if c.isProbe = slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "is-") }); c.isProbe {
			ask(1, 3, 4)
		}
	case "kill":
		if c.kind, c.isProbe = errand, slices.Contains(words, "-0"); c.isProbe {
			ask(1, 2) // dash gives 2 if the file of the process ID is missing
		}
	case "true", ":":
		c.kind, c.isSure = chore, true
	case "exit":
		c.kind, c.isExit, c.exitCode = chore, true, strings.Join(words[1:], " ")
	case "trap", "alias", "cd", "pushd", "popd", "export", "readonly", "unset", "set", "shopt", "shift", "umask", "ulimit", ".", "source", "exec", "sleep", "wait":
		c.kind = chore
	case "echo", "printf", "date", "logger", "mkdir", "rmdir", "touch", "chmod", "chown", "renice", "sync":
		c.kind = errand
	case "rm", "pkill", "killall":
		c.kind, c.isTolerant = errand, true
	case "find", "ls", "du":
		c.isTolerant = true
	case "head":
		c.stopsEarly = true
	case "tee", "ts", "systemd-cat":
		c.isRelay = true
	case "run-parts":
		c.isRunParts = true
	case "flock": // on a descriptor
		if c.kind = chore; c.isLock {
			ask(c.busyCode)
		}
	}
}

// shortQuestion gives a question's program, with the file or the program that it looks for, as in
// "test -x /opt/job". It leaves out all other words, since any of them might be a secret.
func shortQuestion(words []string) string {
	name, subject := path.Base(words[0]), ""
	switch last := words[len(words)-1]; name {
	case "mountpoint", "which", "type":
		subject = last
	case "command":
		subject = "-v " + last
	case "test", "[":
		name = "test"
		operands := slices.DeleteFunc(slices.Clone(words[1:]), func(word string) bool { return word == "!" || word == "]" })
		if len(operands) == 2 && len(operands[0]) == len("-e") && hasOption(operands[:1], "bcdefhLprSswx") {
			subject = strings.TrimSuffix(strings.Join(words[1:], " "), " ]")
		}
	}
	if strings.Contains(name+subject, unknown) {
		return strings.ReplaceAll(name, unknown, "")
	}
	return strings.TrimSpace(name + " " + subject)
}

// settleKinds gives each step the kind that it has in its place.
func (l *Line) settleKinds() {
	otherWork := l.root.hasWork()
	for _, s := range l.steps {
		if s.kind == errand && otherWork {
			s.kind = chore
		} else if s.kind == errand {
			s.kind, s.isErrand = work, true
		}
		l.IsWorker = l.IsWorker || s.isProbe && s.name != "systemctl"
	}
	if last := l.root.last(); last.listsNothing {
		last.isTolerant = false // the line is there for this exit code
	}
	if last := l.root.children[len(l.root.children)-1]; last.exitCode == "$?" {
		last.exitCode = "" // after a ||, it would ask for a failure
	}
	l.settle(l.root, false)
}

func (l *Line) settle(n *node, asked bool) {
	n.isByPlace = n.form == step && asked && n.kind != question
	for i, child := range n.children {
		child.isFilter = child.isFilter && n.form == pipeline && i > 0
		child.isRelay = child.isRelay && n.form == pipeline && slices.ContainsFunc(n.children[:i], (*node).hasWork)
		// OUT=$(job 2>&1) || echo "$OUT" is a chronic made by hand, so the job is the line's work.
		if last := child.last(); last.captures != "" && l.heedsCode(n, i) {
			last.name, last.kind = last.captures, work
		}
		switch {
		case n.form == not, n.form == branch && i%2 == 0 && i+1 < len(n.children):
			l.settle(child, true)
		case n.form == or && i == 0:
			other := n.children[1].last()
			child.last().isSilenced = child.last().isSilenced || other.isSure
			l.settle(child, asked || other.isExit && other.exitCode == "0" && l.steps[len(l.steps)-1].start >= n.end)
		default:
			l.settle(child, asked)
		}
	}
	if test := n.last(); n.form == and && !asked && n.children[0].hasWork() && (n.children[1] == test || n.children[1].form == pipeline) {
		test.isCheck = test.isTest()
	}
}

// heedsCode reports whether what follows a node's ith child acts on its failure.
func (l *Line) heedsCode(n *node, i int) bool {
	if i+1 == len(n.children) {
		return false
	}
	next := n.children[i+1]
	return n.form == or && !next.last().isSure || n.form == sequence && l.readsCode(next.span)
}

func (c *command) isTest() bool { return c.kind == question && !c.isFilter && !c.isLock }
