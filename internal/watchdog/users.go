package watchdog

import (
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/cron/jobs"
	"cb/internal/host"
	"cb/internal/human"
	"cb/internal/view/report"
)

// The most that root takes from one user's answer.
const (
	maxOutages  = 1000
	maxTroubles = 10
	maxSaid     = 100
	maxFacts    = 16 << 10 // bytes of JSON, of one outage
)

// watchHost surveys root's own jobs, and has an agent survey each other user's. It gives the trouble
// of root's store, and what serves the users' own destinations.
func (p *pass) watchHost(files []string, only string) (ofStore Trouble, serve func(), _ error) {
	h := host.Read(p.Cron, p.newReader(), p.Client.Timeout, files...)
	p.troubles = append(p.troubles, troubleOf("crontabs", "the crontabs cannot be read: ", h.Unlisted))
	for i := range h.Crontabs {
		p.compare(&h.Crontabs[i], false)
	}
	p.compareDeleted()
	p.seen[hostKey] = &memo{Key: hostKey}
	p.addFormer(h)
	everyone := h.Users
	if only != "" {
		if err := h.Narrow(only); err != nil {
			return ofStore, nil, err
		}
		p.seen = map[string]*memo{} // a pass over all of them compares the crontabs
	}

	others, told := h.Users, p.toldByUser()
	if root := h.Users[0]; root.ID == 0 {
		others, ofStore = others[1:], p.watchRoot(root, told[root.Name])
	}
	var waiting []*host.User
	for answer := range h.Ask(others, func(u *host.User) host.Question { return host.Question{Verb: host.Watch, Told: told[u.Name]} }) {
		if p.take(answer, told[answer.User.Name]) {
			waiting = append(waiting, answer.User)
		}
	}
	for user, keys := range told {
		if h.Unlisted == nil && !slices.ContainsFunc(everyone, func(u *host.User) bool { return u.Name == user }) {
			p.endRelays(user, keys, nil)
		}
	}
	return ofStore, func() {
		for answer := range h.Ask(waiting, func(*host.User) host.Question { return host.Question{Verb: host.Serve, Patience: time.Minute} }) {
			p.repeat(answer)
		}
	}, nil
}

// addFormer gives a user an empty table in the place of each that no longer has jobs of theirs, so
// that their agent takes the schedules away.
func (p *pass) addFormer(h *host.Host) {
	for key, before := range p.memos {
		for _, name := range before.Users {
			if now := p.seen[key]; now == nil || slices.Contains(now.Users, name) {
				continue
			} else if user := h.Add(name); user != nil {
				user.Tables = append(user.Tables, jobs.Table{Name: before.Path, Key: key, Owner: user.User})
			}
		}
	}
}

// watchRoot relays only to the watchdog's own flags. Root's calls tell the destinations of root's config file.
func (p *pass) watchRoot(root *host.User, told []string) Trouble {
	p.watchTimers()
	s := p.newSurvey()
	s.allStores, s.relays, s.told = true, len(p.Settings.Settings.Destinations()) > 0, map[string]bool{}
	for _, key := range told {
		s.told[key] = true
	}
	seen := map[string]bool{}
	s.found = func(f Finding) {
		if p.found(f); f.Outage != nil {
			seen[f.Outage.Key] = true
			p.relay(root.Name, f.Outage)
		}
	}
	ofStore := s.run(root.Tables)
	if ofStore.Text == "" && s.relays {
		p.endRelays(root.Name, told, seen)
	}
	return ofStore
}

// take reads a user's answer, and reports whether alerts wait for that user's own destinations.
func (p *pass) take(a *host.Answer, told []string) (hasAlerts bool) {
	name, seen := a.User.Name, map[string]bool{}
	var lasting, once []string
	isGiven := func(key string) bool {
		return slices.ContainsFunc(a.User.Tables, func(t jobs.Table) bool { return t.Key == key })
	}
	wavers := false
	_ = host.Decode(a, func(f *Finding) error {
		switch t := f.Trouble; {
		case t != nil && t.Text != "" && t.IsOnce && len(once) < maxTroubles:
			once = append(once, name+": "+t.Text)
		case t != nil && t.Text != "" && !t.IsOnce && len(lasting) < maxTroubles:
			if wavers = wavers || t.Wavers; t.Wavers {
				lasting = slices.Insert(lasting, 0, name+": "+t.Text)
			} else {
				lasting = append(lasting, name+": "+t.Text)
			}
		case f.Note != nil && isGiven(f.Note.Table):
			p.note(f.Note, name+": ")
		case f.Watches != nil && isGiven(*f.Watches):
			p.found(Finding{Watches: f.Watches})
		case f.Outage != nil && len(seen) < maxOutages+len(told) && !seen[f.Outage.Key]:
			seen[f.Outage.Key] = true
			p.relay(name, f.Outage)
		}
		hasAlerts = hasAlerts || f.HasAlerts
		return nil
	})
	if err := a.Err(); err != nil {
		lasting, wavers = []string{err.Error()}, true
	} else {
		p.repeat(a)
	}
	p.troubles = append(p.troubles, Trouble{Key: "user " + name, Text: strings.Join(lasting, "\n"), Wavers: wavers})
	if once != nil {
		p.troubles = append(p.troubles, Trouble{Key: "damage of " + name, Text: strings.Join(once, "\n"), IsOnce: true})
	}
	if wavers {
		p.keepMemos(name)
	} else if lasting == nil {
		p.endRelays(name, told, seen)
	}
	return hasAlerts
}

func (p *pass) repeat(a *host.Answer) {
	for _, line := range a.Said[:min(len(a.Said), maxSaid)] {
		p.Log.Printf("%s: %s", a.User.Name, human.Head(line, 1000))
	}
}

func relayKey(user, key string) string { return relayRecord + hashText(user) + "/" + key }

// toldByUser gives the keys of the circuits whose trouble has been relayed and has not ended.
func (p *pass) toldByUser() map[string][]string {
	told := map[string][]string{}
	for key, c := range p.records.each(relayRecord) {
		if c.Incident.Kind == "" {
			p.records.end(key)
		} else {
			told[c.Job.Owner] = append(told[c.Job.Owner], path.Base(key))
		}
	}
	_, _ = p.records.save() // before one of them can be needed again; the next pass deletes what is left
	return told
}

// relay takes from an outage only what a user may say of a circuit of their own.
func (p *pass) relay(user string, o *Outage) {
	op := breaker.Relay{Caller: p.ownCaller(), Of: o.Relay.Of, Event: breaker.EventRecovered, Facts: o.Relay.Facts, IsQuiet: o.Relay.IsQuiet}
	if op.Facts.Job.Owner = user; o.Relay.Event == breaker.EventReset {
		op.Event = breaker.EventReset
	}
	op.Notify = slices.DeleteFunc(op.Notify, func(d breaker.Destination) bool {
		return slices.ContainsFunc(o.Told, func(n breaker.Notice) bool { return n.ID == d.ID && n.Of != "" })
	})
	facts, err := json.Marshal(op.Facts)
	_, badKey := strconv.ParseUint(o.Key, 36, 64)
	isKnownKind := slices.Contains([]breaker.Trouble{"", breaker.Failing, breaker.Overdue}, op.Of)
	if err == nil && len(facts) <= maxFacts && badKey == nil && isKnownKind && breaker.CheckName(op.Facts.Relayed) == nil {
		p.records.apply(relayKey(user, o.Key), &op)
	}
}

// endRelays ends those whose circuits are no longer there.
func (p *pass) endRelays(user string, told []string, seen map[string]bool) {
	for _, key := range told {
		if c := p.records.get(relayKey(user, key)); !seen[key] {
			facts := breaker.Facts{Relayed: c.Command, Job: c.Job, LineGone: true, State: breaker.Closed}
			p.records.apply(relayKey(user, key), &breaker.Relay{Caller: p.ownCaller(), Event: breaker.EventReset, Facts: facts})
		}
	}
}

// saveRelays stores the alerts about other users' circuits, and prints the news.
func (p *pass) saveRelays() error {
	events, err := p.records.save()
	for i := range events {
		if c := &events[i].Circuit; events[i].Reminder && c.Job.Owner != "root" {
			p.Log.Printf("%s: %s: %s", c.Job.Owner, c.Command, report.Relayed(c))
		}
	}
	return err
}
