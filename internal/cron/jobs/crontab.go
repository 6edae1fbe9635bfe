// Package jobs reads crontabs, and works out what their lines do on this machine: the
// circuit of each, its settings, and whether the watchdog can watch it. cb crontab and
// cb watchdog both go by it, so they cannot disagree.
//
// It runs nothing of a line, and opens no store. It opens no config file or secret on the
// say of another user's line, or of a crontab that is not trusted.
package jobs

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cb/internal/breaker"
	"cb/internal/cron/crontab"
)

// Crontab is one crontab, as this machine would run it.
type Crontab struct {
	Table
	Lines []*crontab.Line // its jobs, its variables, and any other line with a problem
	Jobs  []*Job          // none in an outline

	NamesCb bool // one of its SHELL lines does

	shells map[string]bool // whether each is cb
	unsure []*Job          // those with a mistake that may hide their circuit
}

// Read loads a crontab and explains it. Even with an error, the result has its Name and Key.
func (r *Reader) Read(source string, system bool) (*Crontab, error) {
	t, err := r.Load(source, system)
	if err != nil {
		return &Crontab{Table: t}, err
	}
	return r.Explain(t)
}

// Outline reads a table as cron does, and leaves its commands alone. Even with an error, the result
// has its Name and Key.
func (r *Reader) Outline(t Table) (_ *Crontab, err error) {
	c := &Crontab{Table: t, shells: map[string]bool{}}
	if c.Lines, err = r.parse(t); err != nil {
		return c, err
	}
	for _, line := range c.Lines {
		if script, _ := line.Start(); c.System && script != "" && r.isMissing(r.userNamed(line.User)) {
			line.RefuseUser()
		}
		if line.Variable() == "SHELL" {
			c.NamesCb = c.noteShell(line.Getenv("SHELL"), r) || c.NamesCb
		}
	}
	c.Refused = cmp.Or(c.Refused, firstRefusal(c.Lines))
	return c, nil
}

// noteShell reports whether a shell is cb. Root outlines other users' tables, and a path full of
// links is slow to follow. So it leaves that to the kernel, and knows all but the first few by name alone.
func (c *Crontab) noteShell(program string, r *Reader) bool {
	const mostFollowed = 16
	if _, isKnown := c.shells[program]; !isKnown {
		c.shells[program] = filepath.Base(program) == "cb" || len(c.shells) < mostFollowed && filepath.IsAbs(program) && isSameFile(program, r.machine.Self)
	}
	return c.shells[program]
}

func isSameFile(one, other string) bool {
	first, _ := os.Stat(one) // nil is the same as nothing
	second, _ := os.Stat(other)
	return os.SameFile(first, second)
}

// IsUnderCb is [Reader.IsUnderCb] for one of the table's lines, and looks at no file.
func (c *Crontab) IsUnderCb(line *crontab.Line) bool { return c.shells[line.Getenv("SHELL")] }

// IsUnderCb reports whether cb is the shell that a line's table has set by then.
func (r *Reader) IsUnderCb(line *crontab.Line) bool {
	return r.IsCb(line.Getenv("SHELL"))
}

// IsCb knows cb by its name, and this very program by any.
func (r *Reader) IsCb(program string) bool { return program != "" && r.machine.IsCb(program) }

// OwnerOf names the user whose job a line is.
func (c *Crontab) OwnerOf(line *crontab.Line) string {
	if c.System {
		return line.User
	}
	return c.Owner.Name
}

// Explain works out what a table's lines do. Even with an error, the result has its Name and Key.
func (r *Reader) Explain(t Table) (*Crontab, error) {
	c, err := r.Outline(t)
	if err != nil {
		return c, err
	}
	for _, line := range c.Lines {
		job, settings := r.resolve(c, line)
		if job.keep(settings); line.IsJob {
			c.Jobs = append(c.Jobs, job)
		}
		if line.IsJob && job.mayHideCircuit() {
			c.unsure = append(c.unsure, job)
		}
	}
	if t.Ignored != nil && len(c.Jobs) > 0 {
		c.Jobs[0].Problems = slices.Insert(c.Jobs[0].Problems, 0, *t.Ignored)
	}
	return c, nil
}

func (r *Reader) parse(t Table) ([]*crontab.Line, error) {
	lines, err := crontab.Parse(t.Text, crontab.Format{Dialect: &r.cron.Dialect, System: t.System, Root: t.Owner.ID == 0})
	if err != nil {
		return nil, fmt.Errorf("%s %w", t.Title(), err)
	}
	return lines, nil
}

func firstRefusal(lines []*crontab.Line) string {
	for _, line := range lines {
		if problem := line.Refusal(); problem != nil {
			return fmt.Sprintf("line %d: %s", line.Number, problem.Message)
		}
	}
	return ""
}

// Only gives a table with nothing but one user's jobs and the variables that reach them, for a
// process of that user's to explain. The lines keep their numbers.
func (c *Crontab) Only(user string) Table {
	kept, wanted := map[int]bool{}, false
	for _, line := range slices.Backward(c.Lines) {
		keeps := wanted && line.Variable() != ""
		if line.IsJob {
			keeps = c.OwnerOf(line) == user
			wanted = wanted || keeps
		}
		for i := 0; keeps && i <= line.Joined; i++ {
			kept[line.Number+i] = true
		}
	}
	var text strings.Builder
	number := 0
	for line := range strings.Lines(c.Text) {
		if number++; !kept[number] {
			line = "\n"
		}
		text.WriteString(line)
	}
	t := c.Table
	t.Text = text.String()
	return t
}

// MayCall reports whether a circuit that no job has may yet be meant for one, whose mistake
// keeps cb from naming it.
func (c *Crontab) MayCall(circuit *breaker.Circuit) bool {
	return slices.ContainsFunc(c.unsure, func(j *Job) bool {
		mayBeDerived := circuit.IsDerived() && strings.Contains(j.Command, " run ")
		return mayBeDerived || j.Warning != nil && breaker.IsLineName(circuit.Name) || hasWord(j.Command, circuit.Name)
	})
}

// hasWord reports whether a command could give the name to --name, -n or CB_NAME.
func hasWord(command, name string) bool {
	const ends = " \t\"';="
	for rest := command; ; {
		before, after, found := strings.Cut(rest, name)
		if !found || name == "" {
			return false
		}
		begins := strings.TrimRight(before, ends) != before || strings.HasSuffix(before, "n")
		if begins && (after == "" || strings.TrimLeft(after, ends) != after) {
			return true
		}
		rest = rest[len(before)+1:]
	}
}

// Warnings gives what the jobs have to warn of, each with the first line that has it.
func (c *Crontab) Warnings() (warnings []error) {
	seen := map[string]bool{}
	for _, job := range c.Jobs {
		if job.Warning != nil && !seen[job.Warning.Error()] {
			seen[job.Warning.Error()] = true
			warnings = append(warnings, fmt.Errorf("%s, line %d: %w", c.Name, job.Number, job.Warning))
		}
	}
	return warnings
}

// Listed yields each job, and with a nil job each other line that has a problem.
func (c *Crontab) Listed() iter.Seq2[*crontab.Line, *Job] {
	return func(yield func(*crontab.Line, *Job) bool) {
		jobs := c.Jobs
		for _, line := range c.Lines {
			var job *Job
			if line.IsJob {
				job, jobs = jobs[0], jobs[1:]
			}
			if (job != nil || len(line.Problems) > 0) && !yield(line, job) {
				return
			}
		}
	}
}

// HasProblem reports whether any line has one.
func (c *Crontab) HasProblem() bool {
	return slices.ContainsFunc(c.Lines, func(l *crontab.Line) bool { return len(l.Problems) > 0 })
}

// FirstLine finds the first job of this user's that calls a circuit, in a crontab that is trusted.
func FirstLine(crontabs []*Crontab, circuit string) (*Crontab, *Job) {
	for _, tab := range crontabs {
		for _, job := range tab.Jobs {
			if job.IsOwn && tab.Untrusted == "" && slices.Contains(job.Circuits, circuit) {
				return tab, job
			}
		}
	}
	return nil, nil
}
