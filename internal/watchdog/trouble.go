package watchdog

import (
	"os"
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/internal/notify/destination"
	"cb/internal/notify/outbox"
	"cb/internal/view/report"
)

// Trouble is something that keeps cb from its work, or the news that it does not.
type Trouble struct {
	Key    string // what it is about
	Text   string // "" if all is well with that
	IsOnce bool   // it has happened, and does not last
	Wavers bool   // the first line may differ from pass to pass, and that is no news

	isFailure bool // it makes the pass exit 125
}

// troubleOf has no text if there is no error.
func troubleOf(key, lead string, err error) Trouble {
	t := Trouble{Key: key}
	if err != nil {
		t.Text = lead + err.Error()
	}
	if fix := hint.Of(err); fix != "" {
		t.Text += "\nhint: " + fix
	}
	return t
}

func (t Trouble) failing() Trouble {
	t.isFailure = true
	return t
}

// tell stores an alert for each destination that is to hear of a trouble now, and ends those that are over.
func (p *pass) tell(r *records, troubles []Trouble) error {
	checked := map[string]*Trouble{}
	for i := range troubles {
		t := &troubles[i]
		key := troubleRecord + hashText(t.Key)
		if checked[key] = t; t.Text != "" {
			r.apply(key, p.complaint(t, r.get(key).LastError))
		} else if r.get(key).PendingAlerts(r.now) > 0 {
			r.apply(key, &breaker.Complain{})
		} else {
			r.end(key)
		}
	}
	for key, c := range r.each(troubleRecord) {
		if checked[key] == nil && r.now.Sub(c.Incident.Since) > stale && !slices.ContainsFunc(c.Incident.Told, func(n breaker.Notice) bool { return r.now.Sub(n.Time) < stale }) {
			r.end(key)
		}
	}
	events, err := r.save()
	for i := range events {
		if t := checked[strings.TrimPrefix(events[i].Circuit.Name, r.prefix)]; t != nil && events[i].Reminder {
			p.print(t)
		}
	}
	return err
}

// complaint keeps the text that was told, if the new one is no news.
func (p *pass) complaint(t *Trouble, told string) *breaker.Complain {
	op := &breaker.Complain{Caller: p.ownCaller(), Text: human.Head(t.Text, maxText)}
	if t.IsOnce {
		op.Policy.Remind = 0
	}
	_, was, _ := strings.Cut(told, "\n")
	if _, is, _ := strings.Cut(op.Text, "\n"); t.Wavers && told != "" && is == was {
		op.Text = told
	}
	return op
}

func (p *pass) ownCaller() breaker.Caller {
	by := p.Client.Caller()
	by.Policy, by.Notify = p.own.Policy, destination.Stored(p.own.Destinations())
	return by
}

func (p *pass) print(t *Trouble) {
	if p.printed[t.Key] {
		return
	}
	p.printed[t.Key] = true
	for line := range strings.SplitSeq(t.Text, "\n") {
		p.Log.Printf("%s", line)
	}
}

// postOwn hands on the alerts that wait in records.
func (p *pass) postOwn(r *records, sender *outbox.Sender) {
	to := destination.Distinct(slices.Concat(p.own.Destinations(), p.own.Mentioned))
	for _, c := range r.each("") {
		if c.PendingAlerts(r.now) > 0 {
			p.out.add(sender, outbox.Item{Circuit: *c, Now: r.now, To: to, Stored: true})
		}
	}
}

// tellAside tells of trouble that the store cannot remember. It has a state file of its own for
// that, in the user's own folder. If that fails too, it tells on every pass.
func (p *pass) tellAside(troubles ...Trouble) {
	path, err := config.Source{Getenv: os.Getenv}.InStateFolder("trouble.db")
	isWell := !slices.ContainsFunc(troubles, func(t Trouble) bool { return t.Text != "" })
	if _, missing := os.Lstat(path); isWell && missing != nil {
		return
	}
	cl, _ := p.Connect(config.Location{Where: path, Unknown: err}) // only a URL can be malformed
	r, err := readRecords(cl)
	if err == nil {
		err = p.tell(r, troubles)
	}
	if err == nil {
		p.postOwn(r, p.NewSender(cl))
		return
	}
	for i := range troubles {
		if t := &troubles[i]; t.Text != "" {
			p.print(t)
			alert := breaker.Alert{Event: breaker.EventTrouble, Facts: breaker.Facts{Reason: t.Text, Since: time.Now()}}
			if err := p.Sender.SendUnstored(report.Itself, alert, p.own.Destinations(), nil); err != nil {
				p.Log.Warn(err)
			}
		}
	}
}
