package watchdog

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"cb/internal/breaker"
	"cb/internal/cron/jobs"
	"cb/internal/host"
	"cb/internal/human"
)

// memo is what a pass remembers of a crontab, to tell the next what has changed.
type memo struct {
	Key, Title string
	Path       string   // "" if it is no file
	Users      []string // in a pass over a whole host: who has a job in it
	IsWatched  bool     // one of its lines is
	NamesCb    bool
	Jobs       jobCount
	Notes      []uint32 // the lines that have had theirs, sorted
}

// jobCount is how many of a crontab's jobs have cb for their shell, and how many have another.
type jobCount struct{ Inside, Outside int }

func countJobs(tab *jobs.Crontab) (count jobCount) {
	for _, line := range tab.Lines {
		if line.IsJob && tab.IsUnderCb(line) {
			count.Inside++
		} else if line.IsJob {
			count.Outside++
		}
	}
	return count
}

// hostKey has a memo once there has been a pass over the whole host.
const hostKey = "host"

const maxNotes = 1000 // of one crontab

func (p *pass) readMemos() {
	for _, c := range p.records.each(tableRecord) {
		var m memo
		if json.Unmarshal([]byte(c.LastError), &m) == nil {
			p.memos[m.Key] = &m
		}
	}
}

// load reads the crontabs that were named to the watchdog.
func (p *pass) load(sources []string, system bool) (tables []jobs.Table) {
	reader := p.newReader()
	for _, source := range sources {
		t, err := reader.Load(source, system)
		tab := host.Crontab{Crontab: &jobs.Crontab{Table: t}, Unreadable: err}
		switch {
		case errors.Is(err, jobs.ErrNoProgram):
			continue
		case errors.Is(err, jobs.ErrNoCrontab):
			tab.Unreadable = nil
		case err == nil:
			tab.Crontab, tab.Unreadable = reader.Outline(t)
		}
		if tab.Unreadable != nil {
			t.Text, t.Refused = "", tab.Unreadable.Error() // so its schedules stay
		}
		p.compare(&tab, true)
		tables = append(tables, t)
	}
	return tables
}

// compare finds the trouble of a crontab, and begins its new memo.
func (p *pass) compare(tab *host.Crontab, mustBeRead bool) {
	m := &memo{Key: tab.Key, Title: tab.Title(), Users: tab.Users, NamesCb: tab.NamesCb, Jobs: countJobs(tab.Crontab)}
	if filepath.IsAbs(tab.Key) || tab.InSpool {
		m.Path, _ = filepath.Abs(tab.Name)
	}
	before := cmp.Or(p.memos[m.Key], &memo{})
	t := troubleOf("crontab "+m.Key, "a crontab cannot be read: ", tab.Unreadable)
	t.isFailure = mustBeRead && tab.Unreadable != nil
	switch stopped := tab.Stopped(p.Cron); {
	case tab.Unreadable != nil:
		m = new(*before)
		m.Key = tab.Key
	case stopped != "" && (before.IsWatched || tab.NamesCb && tab.Ignored == nil):
		t.Text, m.IsWatched, m.NamesCb, m.Jobs = m.Title+": "+stopped, before.IsWatched, before.NamesCb, before.Jobs
	case stopped == "" && tab.Strangers != nil:
		t.Text = m.Title + ": the lines of " + strings.Join(tab.Strangers, " and ") + " are not watched, because cb knows only the users in /etc/passwd"
	case before.IsWatched && len(tab.Lines) == 0:
		t.Text, t.IsOnce = m.Title+" is gone or empty, so its jobs no longer run", true
	case before.IsWatched && before.NamesCb && !tab.NamesCb:
		t.Text, t.IsOnce = m.Title+" no longer has cb for its shell, so its jobs are not watched", true
	case before.IsWatched && m.Jobs.Inside < before.Jobs.Inside && m.Jobs.Outside > before.Jobs.Outside:
		t.IsOnce = true
		t.Text = m.Title + " no longer has cb for the shell of " + human.Plural(m.Jobs.Outside, "job") + ", which cb cannot watch\nhint: " + outsideAdvice(true)
	}
	p.troubles, p.seen[m.Key], tab.Lines = append(p.troubles, t), m, nil
}

// compareDeleted does that for each file that an earlier pass has read, and that is no longer there.
func (p *pass) compareDeleted() {
	for key, before := range p.memos {
		if p.seen[key] == nil && before.Path != "" && isDeleted(before.Path) {
			p.compare(&host.Crontab{Crontab: &jobs.Crontab{Table: jobs.Table{Name: before.Path, Key: key}}}, false)
		}
	}
}

// keepMemos leaves in them what was known of a user who could not be asked this time.
func (p *pass) keepMemos(user string) {
	for key, before := range p.memos {
		if m := p.seen[key]; m != nil && slices.Contains(before.Users, user) {
			m.Notes = append(m.Notes, before.Notes...)
			if slices.Contains(m.Users, user) {
				m.IsWatched = m.IsWatched || before.IsWatched && m.NamesCb == before.NamesCb
			}
			m.Users = append(slices.Clip(m.Users), user)
		}
	}
}

func (p *pass) note(n *Note, lead string) {
	m := p.seen[n.Table]
	if m == nil || len(m.Notes) >= maxNotes {
		return
	}
	m.Notes = append(m.Notes, n.Line)
	_, isKnown := slices.BinarySearch(cmp.Or(p.memos[n.Table], &memo{}).Notes, n.Line)
	if !isKnown && (!n.IsOutside || p.memos[hostKey] != nil) {
		p.news = append(p.news, lead+human.Head(n.Text, 1000))
	}
}

// saveMemos comes after the trouble is stored, so that a kill between the two loses none.
func (p *pass) saveMemos() error {
	for key, m := range p.seen {
		slices.Sort(m.Notes)
		slices.Sort(m.Users)
		m.Notes, m.Users = slices.Compact(m.Notes), slices.Compact(m.Users)
		if text, _ := json.Marshal(m); m.IsWatched || len(m.Notes)+len(m.Users) > 0 || key == hostKey {
			p.records.apply(tableRecord+hashText(key), &breaker.Complain{Text: string(text), IsSilent: true})
		} else {
			p.records.end(tableRecord + hashText(key))
		}
	}
	_, err := p.records.save()
	if err == nil {
		for _, line := range p.news {
			p.Log.Printf("%s", line)
		}
	}
	return err
}
