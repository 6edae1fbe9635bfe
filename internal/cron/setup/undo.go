package setup

import (
	"regexp"
	"slices"
	"sync"

	"cb/internal/hint"
	"cb/internal/job/proc"
)

// Undo plans to give the tables back as they would be without cb, and to stop the watchdog.
// It needs no config file, so nothing in that can keep cb's package from going.
func (s *Setup) Undo() (*Plan, error) {
	tables, _, err := s.read()
	if err != nil {
		return nil, err
	}
	s.planStop()
	for _, t := range tables {
		switch {
		case t.Unreadable != nil && t.isAskedFor:
			return nil, t.Unreadable
		case t.Unreadable != nil:
			s.note("%s stays as it is: %v", t.Title(), t.Unreadable)
		case t.NamesCb && t.Untrusted != "" && realPath(t.path) != t.path: // root writes in no folder that a user could swap
			s.note("%s stays as it is: it is a link, and %s", t.Title(), t.Untrusted)
		case t.Key != watchdogTable(s.cron):
			s.uncoverTable(t)
		}
	}
	for _, job := range s.anacronJobs() {
		s.noteCall(anacrontab, job.number, job.command)
	}
	return &s.plan, nil
}

func (s *Setup) uncoverTable(t *table) {
	isCb := s.reader.IsCb
	if s.isRoot() {
		isCb = proc.IsSelf
	}
	text, cutShort := uncover(t.Crontab.Crontab, isCb)
	for _, line := range cutShort {
		s.note("%s, line %d: SHELL takes no options, so those of %s are dropped", t.Title(), line.Number, hint.Quote(line.Getenv("CB_SHELL")))
	}
	s.rewrite(t, text)
	s.planTable(t)
	if i := slices.IndexFunc(t.after.Lines, s.reader.IsUnderCb); i >= 0 {
		s.note("%s keeps another cb for its shell, %s", t.Title(), t.after.Lines[i].Getenv("SHELL"))
	}
	for _, line := range t.after.Lines {
		s.noteCall(t.Title(), line.Number, line.Command)
	}
}

func (s *Setup) noteCall(title string, number int, command string) {
	if call := callOfCb(command); call != "" {
		s.note("%s, line %d still calls cb %s", title, number, call)
	}
}

// callOfCb gives the word after cb in a command that needs it, or "".
func callOfCb(command string) string {
	if call := callsCb().FindStringSubmatch(command); call != nil {
		return call[1]
	}
	return ""
}

var callsCb = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[^\w.-])cb\s+(?:--\S+\s+(?:\S+\s+)?)*(run|allow|record|watchdog|-c)\b`)
})
