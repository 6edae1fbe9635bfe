package watchdog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cb/internal/cron/jobs"
	"cb/internal/host"
	"cb/internal/human"
)

// The most that root takes from one user's answer.
const (
	maxFindings = 100_000
	maxOutages  = 1000 // that last at one time
	maxTroubles = 10
	maxSaid     = 100
	maxFacts    = 16 << 10 // bytes of JSON, of one outage
	maxText     = 4000     // bytes, of one trouble
)

// watchHost surveys root's own jobs, and has an agent survey each other user's. It gives the trouble
// of root's store, and what serves the users' own destinations.
func (p *pass) watchHost(files []string, only string) (ofStore Trouble, serve func(), _ error) {
	h := host.Read(p.Cron, p.newReader(), p.Settings.StoreTimeout, files...)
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
// that their agent takes the schedules away. The users of one that cannot be read are still watched.
func (p *pass) addFormer(h *host.Host) {
	for key, before := range p.memos {
		for _, name := range before.Users {
			if now := p.seen[key]; now == nil {
				continue
			} else if user := h.Add(name); user != nil && !slices.Contains(now.Users, name) {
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
	name, seen, findings, room := a.User.Name, map[string]bool{}, 0, maxOutages-len(told)
	var lasting, once []string
	isGiven := func(key string) bool {
		return slices.ContainsFunc(a.User.Tables, func(t jobs.Table) bool { return t.Key == key })
	}
	named := func(text string) string { // on every line, so that none can pass for root's
		return name + ": " + strings.ReplaceAll(human.Head(text, maxText), "\n", "\n"+name+": ")
	}
	wavers := false
	tooMuch := host.Decode(a, func(f *Finding) error {
		if findings++; findings > maxFindings {
			return errors.New("its answer has too many items")
		}
		switch t := f.Trouble; {
		case t != nil && t.Text != "" && t.IsOnce && len(once) < maxTroubles:
			once = append(once, named(t.Text))
		case t != nil && t.Text != "" && !t.IsOnce && len(lasting) < maxTroubles:
			if wavers = wavers || t.Wavers; t.Wavers {
				lasting = slices.Insert(lasting, 0, named(t.Text))
			} else {
				lasting = append(lasting, named(t.Text))
			}
		case f.Note != nil && isGiven(f.Note.Table):
			p.note(f.Note, name+": ")
		case f.Watches != nil && isGiven(*f.Watches):
			p.found(Finding{Watches: f.Watches})
		case f.Outage != nil && !seen[f.Outage.Key]:
			_, isTold := slices.BinarySearch(told, f.Outage.Key)
			if seen[f.Outage.Key] = true; !isTold {
				room--
			}
			if isTold || room >= 0 {
				p.relay(name, f.Outage)
			}
		}
		hasAlerts = hasAlerts || f.HasAlerts
		return nil
	})
	if a.Fault = cmp.Or(a.Fault, tooMuch); a.Err() != nil {
		lasting, wavers = []string{strings.ReplaceAll(a.Err().Error(), "\n", "; ")}, true
	} else {
		p.repeat(a)
	}
	if wavers {
		p.keepMemos(name)
	} else if lasting == nil {
		p.endRelays(name, told, seen)
	}
	if room < 0 {
		lasting = append(lasting, named(fmt.Sprintf("more than %d jobs are failing or overdue, and only those are told", maxOutages)))
	}
	// A trouble whose words waver has a key of its own, or it would pass for new words about an earlier one.
	steady, wavering := Trouble{Key: "user " + name, Text: strings.Join(lasting, "\n")}, Trouble{Key: "store of " + name, Wavers: true}
	if wavers {
		steady.Text, wavering.Text = "", steady.Text
	}
	p.troubles = append(p.troubles, steady, wavering)
	if once != nil {
		p.troubles = append(p.troubles, Trouble{Key: "damage of " + name, Text: strings.Join(once, "\n"), IsOnce: true})
	}
	return hasAlerts
}

func (p *pass) repeat(a *host.Answer) {
	for _, line := range a.Said[:min(len(a.Said), maxSaid)] {
		p.Log.Printf("%s: %s", a.User.Name, human.Head(line, 1000))
	}
}
