package watchdog

import (
	"encoding/json"
	"math"
	"path"
	"slices"
	"strconv"
	"time"

	"cb/internal/breaker"
	"cb/internal/view/report"
)

// A relay is root's record of what it has told its own destinations of one circuit of a user's.

func relayKey(user, key string) string { return relayRecord + hashText(user) + "/" + key }

// toldByUser gives the keys of the circuits whose trouble has been relayed and has not ended, sorted.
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
	key, _ := strconv.ParseUint(o.Key, 36, 64)
	isHash := strconv.FormatUint(key, 36) == o.Key
	isKnownKind := slices.Contains([]breaker.Trouble{"", breaker.Failing, breaker.Overdue}, op.Of)
	if err == nil && len(facts) <= maxFacts && isHash && isKnownKind && isStorable(&op.Facts) && breaker.CheckName(op.Facts.Relayed) == nil {
		p.records.apply(relayKey(user, o.Key), &op)
	}
}

// isStorable reports whether a store takes the numbers and times. Root's would refuse the alerts of
// the other users along with one that it does not.
func isStorable(f *breaker.Facts) bool {
	for _, t := range []time.Time{f.RetryAt, f.Since, f.Due, f.LastSuccess, f.LastFailure.Time, f.SkipTime, f.RunningSince, f.Incident} {
		if !t.IsZero() && !time.Unix(0, t.UnixNano()).Equal(t) {
			return false
		}
	}
	counts := []int{f.Failures, f.Skipped, f.SkipsLeft, f.Job.Number, f.ExitCode, f.LastFailure.ExitCode}
	return slices.Min(counts) >= 0 && slices.Max(counts) < math.MaxInt/2 && max(f.ExitCode, f.LastFailure.ExitCode) <= math.MaxUint8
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
