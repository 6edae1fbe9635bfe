package jobs

import (
	"fmt"
	"iter"
	"slices"

	"cb/internal/cron/crontab"
)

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
