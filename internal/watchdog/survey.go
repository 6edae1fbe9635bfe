package watchdog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/jobs"
	"cb/internal/host"
	"cb/internal/notify/outbox"
	"cb/store"
)

// survey is the part of a pass that has one user's rights: it explains that user's lines, and
// inspects their stores. In a pass over a whole host, an agent makes it for each user but root.
type survey struct {
	first     *Watchdog // has the user's default store
	allStores bool      // it follows the lines into others too
	isAgent   bool

	relays  bool            // whoever gets the findings wants the outages
	told    map[string]bool // see [host.Question]
	found   func(Finding)
	post    func(*outbox.Sender, outbox.Item)
	untold  int             // the outages found so far that are not in told
	configs map[string]bool // the files that have been checked
}

// Finding is one thing that a survey has to report. One of its parts is set.
type Finding struct {
	Trouble   *Trouble `json:",omitempty"`
	Note      *Note    `json:",omitempty"`
	Outage    *Outage  `json:",omitempty"`
	Watches   *string  `json:",omitempty"` // the key of a crontab that has a watched line
	HasAlerts bool     `json:",omitempty"` // some wait for the user's own destinations
}

// Note is something about a line that is printed once.
type Note struct {
	Table     string // its key
	Line      uint32 // a hash, since its text may hold a secret
	Text      string
	IsOutside bool // the job is outside cb, which is news only if it was not there at the last pass
}

// Outage is a circuit whose trouble is to be relayed, or has been.
type Outage struct {
	Key   string
	Relay breaker.Relay
	Told  []breaker.Notice `json:"-"` // root believes this only of its own circuits
}

// Answer makes a survey as a user's agent. It emits each Finding, or else sends the user's alerts.
func (w *Watchdog) Answer(q *host.Question, emit func(any)) {
	s := &survey{first: w, allStores: true, isAgent: true, relays: true, told: map[string]bool{}, found: func(f Finding) { emit(f) }}
	for _, key := range q.Told {
		s.told[key] = true
	}
	hasAlerts := sync.OnceFunc(func() { s.found(Finding{HasAlerts: true}) })
	s.post = func(*outbox.Sender, outbox.Item) { hasAlerts() }
	var out mailbag
	if q.Verb == host.Serve {
		s.found, s.post = func(Finding) {}, out.add
	}
	s.run(q.Tables)
	out.send()
}

// run reports the trouble of the default store last, and gives it too.
func (s *survey) run(tables []jobs.Table) Trouble {
	w := s.first
	s.configs = map[string]bool{}
	s.checkConfig(w.Settings.File.Path(), w.Settings.File, nil)
	reader, crontabs := s.explain(tables, w.Settings.Location())
	for _, tab := range crontabs {
		s.describe(tab)
	}
	stores := reader.Stores(w.Settings.Location(), crontabs)
	var ofDefault Trouble
	if !s.isAgent || !stores[0].IsOutOfReach() { // as for a system user whose jobs are not under cb
		ofDefault = s.inspect(w, stores[0], crontabs)
	}
	for _, other := range stores[1:] {
		if !s.allStores {
			break
		}
		cl, err := w.Connect(other.Location)
		if err != nil {
			continue // the line has the warning
		}
		there := *w
		there.Client, there.Sender = cl, w.NewSender(cl)
		_, crontabs = s.explain(tables, other.Location)
		s.found(Finding{Trouble: new(s.inspect(&there, other, crontabs))})
	}
	if s.isAgent {
		s.found(Finding{Trouble: &ofDefault})
	}
	return ofDefault
}

func (s *survey) explain(tables []jobs.Table, own config.Location) (_ *jobs.Reader, crontabs []*jobs.Crontab) {
	reader := jobs.NewReader(s.first.Cron, s.first.Settings.Flags, own, client.ServerName)
	reader.OnConfig = s.checkConfig
	for _, t := range tables {
		tab, err := reader.Explain(t)
		if err != nil {
			tab.Refused = err.Error() // so its schedules stay; whoever loaded it has told of that
		}
		for _, line := range tab.Lines {
			line.Problems = nil // they can take a third of a pass's memory, and tab has what follows from them
		}
		crontabs = append(crontabs, tab)
	}
	return reader, crontabs
}

// checkConfig keeps a copy of a file that has no mistake.
func (s *survey) checkConfig(path string, file *config.File, err error) {
	if s.configs[path] {
		return
	}
	if s.configs[path] = true; err == nil {
		err = file.KeepCopy()
	}
	s.found(Finding{Trouble: new(configTrouble(path, err))})
}

func configTrouble(path string, err error) Trouble {
	return troubleOf("config "+path, "the config file has a mistake: ", err)
}

// describe reports what there is to say of a crontab's lines.
func (s *survey) describe(tab *jobs.Crontab) {
	if tab.Untrusted != "" {
		s.first.Log.Warn(errors.New("a crontab is left out: " + tab.Untrusted))
		return
	}
	if s.allStores { // nobody reads the warnings of an agent, or of a timer's service
		s.found(Finding{Trouble: new(troubleOf("lines "+tab.Key, "", errors.Join(tab.Warnings()...)))})
	} else {
		for _, warning := range tab.Warnings() {
			s.first.Log.Warn(warning)
		}
	}
	isWatched := false
	for _, job := range tab.Jobs {
		note := func(text string, isOutside bool) {
			s.found(Finding{Note: &Note{tab.Key, uint32(hash(job.Text + text)), fmt.Sprintf("%s, line %d: %s", tab.Title(), job.Number, text), isOutside}})
		}
		switch {
		case !job.IsOwn, tab.Ignored != nil:
		case job.Unwatched == "", job.Unwatched == jobs.InAnotherStore && s.allStores:
			isWatched = true
		case job.HasCircuit && job.Warning == nil:
			note("not watched: "+job.Unwatched, false)
		case s.allStores && !tab.IsUnderCb(job.Line) && !strings.Contains(job.Command, "cb watchdog"):
			note("a new job is outside cb; "+outsideAdvice(tab.NamesCb), true)
		}
	}
	if isWatched {
		s.found(Finding{Watches: &tab.Key})
	}
}

// outsideAdvice says how a job comes under cb. Setup leaves alone a table that names cb already.
func outsideAdvice(namesCb bool) string {
	if namesCb {
		return "put cb's SHELL line first, and write CB_SHELL for any other SHELL"
	}
	return "cb setup covers it"
}

// inspect gives the trouble of the store itself, and reports any other.
func (s *survey) inspect(w *Watchdog, of jobs.Store, crontabs []*jobs.Crontab) Trouble {
	key := w.Client.String()
	plan, ofPlan := w.readPlan(crontabs)
	if w == s.first {
		w.addTables(plan)
	}
	in := &inspection{Watchdog: w, survey: s, plan: plan, store: of, settings: map[config.Circuit]*config.Settings{}}
	ofCircuits, ofStore := in.inspect()
	trouble := troubleOf("store "+key, "", ofStore).failing()
	if ofStore != nil {
		trouble.Wavers, trouble.Text = true, strings.Join(append([]string{strings.ReplaceAll(trouble.Text, "\n", "; ")}, in.unwell...), "\n")
		return trouble
	}
	s.found(Finding{Trouble: new(troubleOf("circuits "+key, "", errors.Join(ofPlan, ofCircuits)).failing())})
	if l, err := w.Client.Read(context.Background(), client.DamageRecord); err == nil && w.Client.Local {
		if damage := &l.Circuits[0]; damage.Exists() && l.Now.Sub(damage.Incident.Since) < stale {
			s.found(Finding{Trouble: &Trouble{Key: "damage " + key, Text: "store " + key + ": " + damage.LastError, IsOnce: true}})
		}
	}
	return trouble
}

func (s *survey) relay(cl *client.Client, c *breaker.Snapshot) {
	if !s.relays || len(s.told) == 0 && c.Incident.Kind == "" && !c.Overdue() {
		return
	}
	key := hashText(cl.String(), c.Name)
	op := c.Relay()
	if !s.told[key] {
		if op.Of == "" || op.IsQuiet || s.isAgent && s.untold > maxOutages { // one too many shows root that there are more
			return
		}
		s.untold++
	}
	s.found(Finding{Outage: &Outage{key, op, c.Incident.Told}})
}

// mailbag gathers the alerts of a pass, so that many go as few messages.
type mailbag struct {
	sender  *outbox.Sender
	items   []outbox.Item
	outcome outbox.Outcome
}

func (m *mailbag) add(sender *outbox.Sender, item outbox.Item) {
	if sender != m.sender || len(m.items) == store.Batch { // so that memory stays small
		m.send()
	}
	for _, to := range item.To { // one that is between two tries has not arrived either
		q := item.Circuit.PendingFor(to.ID, item.Now)
		m.outcome.Waiting = m.outcome.Waiting || len(q.Alerts) > 0 && !q.Due(item.Now)
	}
	m.sender, m.items = sender, append(m.items, item)
}

func (m *mailbag) send() {
	if len(m.items) > 0 {
		outcome := m.sender.Send(m.items...)
		m.outcome.Waiting, m.outcome.Dropped = m.outcome.Waiting || outcome.Waiting, m.outcome.Dropped || outcome.Dropped
	}
	m.items = nil
}
