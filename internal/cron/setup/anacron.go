package setup

import (
	"cmp"
	"regexp"
	"strings"

	"cb/internal/human"
)

const anacrontab = "/etc/anacrontab"

// anacronJob is a line of the anacrontab.
type anacronJob struct {
	number  int
	fields  string // its period, delay and name
	command string
}

// anacronJobs gives none to anyone but root.
func (s *Setup) anacronJobs() (found []anacronJob) {
	if !s.isRoot() {
		return nil
	}
	text, _ := readFile(anacrontab) // many hosts have none
	job := regexp.MustCompile(`^\s*((?:\d+|@\w+)\s+\d+\s+\S+)\s+(.*\S)`)
	var joined string
	var first int
	for i, line := range split(string(text)) {
		first = cmp.Or(first, i+1)
		line, goesOn := strings.CutSuffix(strings.TrimSuffix(line, "\n"), `\`)
		if joined += line; goesOn {
			continue
		}
		if parts := job.FindStringSubmatch(joined); parts != nil {
			found = append(found, anacronJob{first, strings.Join(strings.Fields(parts[1]), " "), parts[2]})
		}
		joined, first = "", 0
	}
	return found
}

// noteAnacron says what to write, since anacron takes no SHELL.
func (s *Setup) noteAnacron() {
	for _, job := range s.anacronJobs() {
		if callOfCb(job.command) == "" {
			s.note("%s, line %d is not covered, since anacron ignores SHELL; write: %s %s", anacrontab, job.number, job.fields, human.ShellWords(s.cb, "-c", job.command))
		}
	}
}
