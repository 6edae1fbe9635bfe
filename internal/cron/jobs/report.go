package jobs

import (
	"fmt"
	"time"

	"cb/internal/view/report"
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

// Report gives the jobs, and the other lines that have a problem. Times are in now's zone.
func (c *Crontab) Report(now time.Time) (rows []report.CrontabLine) {
	jobs := c.Jobs
	for _, line := range c.Lines {
		row := report.CrontabLine{File: c.Name, Number: line.Number, Text: line.Text}
		for _, p := range line.Problems {
			row.Problems = append(row.Problems, report.CrontabProblem{
				Kind: string(p.Kind), Message: p.Message, Remedy: p.Remedy, Start: p.Start, End: p.End, Mended: p.Mended,
			})
		}
		if line.IsJob {
			jobs[0].describe(&row, now)
			jobs = jobs[1:]
		}
		if line.IsJob || len(row.Problems) > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

func (j *Job) describe(row *report.CrontabLine, now time.Time) {
	row.Schedule, row.User, row.Command, row.Next = j.Times, j.Owner, j.Command, j.Cron.Next(now, now.Location())
	row.HasCircuit, row.Unwatched = j.calls, j.Unwatched
	if len(j.Circuits) > 0 {
		row.Circuit = j.Circuits[0]
	}
	if j.Unwatched == "" && len(j.Circuits) > 1 {
		row.Unwatched = "until it has run, since crons differ on a % with no backslash"
	}
	if j.Settings != nil && j.Settings.Schedule != nil && !j.Settings.Schedule.IsSet() {
		row.Unwatched = "its schedule is off"
	}
}
