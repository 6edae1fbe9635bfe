// Package watchdog is one pass of `cb watchdog`: it gives circuits the schedules of their
// crontab lines, reports those that are overdue, and tells of cb's own trouble.
//
// The rules are ops of package breaker, so any number of watchdogs can share a store. Each op
// is first tried in memory, and goes to the store only if it changes something.
package watchdog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/console"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
	"cb/internal/notify/alert"
	"cb/internal/notify/outbox"
)

// Watchdog is what a pass works with.
type Watchdog struct {
	Client   *client.Client
	Cron     *daemon.Cron
	Settings *config.Admin
	Sender   *outbox.Sender
	Log      console.Log

	// These lead to any other store.
	Connect   func(config.Location) (*client.Client, error)
	NewSender func(*client.Client) *outbox.Sender
}

// Options say what a pass is to cover.
type Options struct {
	Files      []string
	System     bool   // their lines have a user field
	User       string // of a whole host, only this one
	IsAttended bool   // a person reads along, so trouble is printed even if it has been told
}

// pass is what one pass has found so far.
type pass struct {
	*Watchdog
	Options
	own     *config.Settings // for alerts that are about no circuit of the store
	records *records
	out     mailbag

	troubles    []Trouble
	printed     map[string]bool  // by a trouble's key
	memos, seen map[string]*memo // by a crontab's key: as the last pass left them, and as this one will
	news        []string         // to print once the memos are stored
}

func (w *Watchdog) newPass(o Options) *pass {
	return &pass{Watchdog: w, Options: o, own: w.Settings.OwnAlerting(), printed: map[string]bool{}, memos: map[string]*memo{}, seen: map[string]*memo{}}
}

// Pass makes one. What fails does not stop the rest. It reports whether all could be done, and has
// then said all that there is to say. An error is a mistake in the options.
func (w *Watchdog) Pass(o Options) (isComplete bool, err error) {
	p := w.newPass(o)
	var unread error
	p.records, unread = readRecords(w.Client)
	if unread != nil && w.Client.Local {
		w.Client.Timeout = min(w.Client.Timeout, time.Second) // a file that is locked has had its time
	}
	p.readMemos()

	var ofStore Trouble
	serveUsers := func() {}
	if w.Settings.IsWholeHost() {
		if ofStore, serveUsers, err = p.watchHost(o.Files, o.User); err != nil {
			return false, err
		}
	} else {
		if len(o.Files) == 0 {
			o.Files = []string{jobs.Installed}
		}
		tables := p.load(o.Files, o.System)
		p.compareDeleted()
		ofStore = p.newSurvey().run(tables)
	}
	p.save(ofStore, unread)
	isComplete = p.finish()
	serveUsers()
	return isComplete, nil
}

// PassWithoutConfig is all that a pass can do if the config file has a mistake, and there is no copy
// that has none. The watchdog's settings are then its flags alone.
func (w *Watchdog) PassWithoutConfig(o Options, path string, mistake error) {
	p := w.newPass(o)
	p.troubles = []Trouble{configTrouble(path, mistake).failing()}
	p.tellAside(p.troubles...)
	p.finish()
}

func (p *pass) newReader() *jobs.Reader {
	return jobs.NewReader(p.Cron, p.Settings.Flags, p.Settings.Location(), client.ServerName)
}

func (p *pass) newSurvey() *survey {
	return &survey{first: p.Watchdog, found: p.found, post: p.out.add}
}

// found takes what the survey of the watchdog's own user finds.
func (p *pass) found(f Finding) {
	switch {
	case f.Trouble != nil:
		p.troubles = append(p.troubles, *f.Trouble)
	case f.Note != nil:
		p.note(f.Note, "")
	case f.Watches != nil && p.seen[*f.Watches] != nil:
		p.seen[*f.Watches].IsWatched = true
	}
}

// save stores the alerts of the pass and its memos. If the store fails, they go aside.
func (p *pass) save(ofStore Trouble, err error) {
	if ofStore.Text == "" {
		for _, step := range []func() error{p.saveRelays, func() error { return p.tell(p.records, p.troubles) }, p.saveMemos} {
			if err == nil {
				err = step()
			}
		}
		ofStore = troubleOf("store "+p.Client.String(), "", err).failing()
		ofStore.Wavers = true
	}
	if ofStore.Text != "" {
		p.troubles = append([]Trouble{p.withRelays(ofStore)}, p.troubles...)
		p.tellAside(slices.DeleteFunc(slices.Clone(p.troubles), func(t Trouble) bool { return t.IsOnce })...)
		return
	}
	p.postOwn(p.records, p.Sender)
	over := []Trouble{ofStore}
	for _, t := range p.troubles {
		over = append(over, Trouble{Key: t.Key})
	}
	p.tellAside(over...)
}

// withRelays adds to the trouble of root's store the other users' jobs of which it could not tell.
func (p *pass) withRelays(t Trouble) Trouble {
	const mostNamed = 20
	for _, change := range p.records.changes[:min(len(p.records.changes), mostNamed)] {
		if op, is := change.Op.(*breaker.Relay); is && op.Of != "" && op.Facts.Job.Owner != "root" {
			t.Text += fmt.Sprintf("\n%s of %s is %s", op.Facts.Relayed, op.Facts.Job.Owner, op.Of)
		}
	}
	return t
}

// finish sends the alerts, and then pings. It reports whether the pass could do all its work.
func (p *pass) finish() (isComplete bool) {
	p.out.send()
	isComplete = true
	var wrong []string
	for i := range p.troubles {
		t := &p.troubles[i]
		if t.Text == "" || t.IsOnce && !p.printed[t.Key] {
			continue
		}
		if wrong, isComplete = append(wrong, t.Text), isComplete && !t.isFailure; p.IsAttended {
			p.print(t)
		}
	}
	if p.out.outcome.Waiting || p.out.outcome.Dropped {
		wrong = append(wrong, "an alert was not delivered")
	}

	result := alert.Result{Outcome: breaker.Success}
	if wrong != nil {
		result = alert.Result{Outcome: breaker.Failure, Line: strings.Join(wrong, "\n")}
	}
	if !isComplete {
		result.ExitCode = breaker.CodeError
	}
	pings := alert.NewPings(p.Settings.Monitors)
	pings.End(p.Client.Caller().ID, result)
	_, missed := pings.Wait()
	for _, warning := range missed {
		p.Log.Warn(warning)
	}
	return isComplete
}
