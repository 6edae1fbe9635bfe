package watchdog

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/store"
)

// records are those in which one user's watchdogs on one host remember what they have seen and told.
// Changes gather until save.
type records struct {
	*client.Client
	prefix  string
	all     map[string]*breaker.Circuit
	now     time.Time
	changes []store.Change
	ended   []string
}

// The kinds of record.
const (
	troubleRecord = "trouble/"
	tableRecord   = "table/"
	relayRecord   = "relay/"
)

// stale is the age at which a record that no pass looks at is deleted, and damage is no longer news.
const stale = 30 * 24 * time.Hour

// readRecords gives records that are of use even beside an error: they are then empty.
func readRecords(cl *client.Client) (*records, error) {
	host := ""
	if !cl.Local {
		host = cl.Host
	}
	r := &records{Client: cl, prefix: client.OwnPrefix + hashText(host, strconv.Itoa(os.Geteuid())) + "/", all: map[string]*breaker.Circuit{}, now: time.Now()}
	own, err := cl.SelectOwn(r.prefix)
	if err != nil {
		return r, err
	}
	err = own.Each(func(c *breaker.Snapshot) error {
		r.all[strings.TrimPrefix(c.Name, r.prefix)], r.now = &c.Circuit, c.Now
		return nil
	})
	if bad, is := errors.AsType[*store.UnreadableError](err); is { // at worst, something is told twice
		err = r.delete(slices.Sorted(maps.Keys(bad.Causes)))
	}
	return r, err
}

// each yields the records whose keys begin with a prefix.
func (r *records) each(prefix string) iter.Seq2[string, *breaker.Circuit] {
	return func(yield func(string, *breaker.Circuit) bool) {
		for _, key := range slices.Sorted(maps.Keys(r.all)) {
			if strings.HasPrefix(key, prefix) && !yield(key, r.all[key]) {
				return
			}
		}
	}
}

// get is blank if there is no such record.
func (r *records) get(key string) *breaker.Circuit {
	return cmp.Or(r.all[key], &breaker.Circuit{Name: r.prefix + key})
}

// apply keeps an op for save, if it would change anything.
func (r *records) apply(key string, op breaker.Op) {
	if c := r.get(key); c.Apply(op, r.now).Changed {
		r.changes = append(r.changes, store.Change{Name: c.Name, Op: op})
	}
}

// end has a record deleted, once no alert waits in it.
func (r *records) end(key string) {
	if c := r.all[key]; c != nil && c.PendingAlerts(r.now) == 0 {
		r.ended = append(r.ended, c.Name)
	}
}

// save applies the changes in their order, and gives what came of each.
func (r *records) save() ([]breaker.Event, error) {
	events, err := r.ApplyAll(context.Background(), r.changes)
	for i := range events {
		if ev := &events[i]; !ev.Now.IsZero() {
			r.all[strings.TrimPrefix(ev.Circuit.Name, r.prefix)], r.now = &ev.Circuit, ev.Now
		}
	}
	if slices.Sort(r.ended); err == nil {
		err = r.delete(slices.Compact(r.ended))
	}
	r.changes, r.ended = nil, nil
	return events, err
}

func (r *records) delete(names []string) (err error) {
	for batch := range slices.Chunk(names, store.Batch) {
		ctx, cancel := r.Within(context.Background())
		_, err = r.Store.Delete(ctx, batch, func(c *breaker.Circuit, now time.Time) bool { return c.PendingAlerts(now) == 0 })
		if cancel(); err != nil {
			break
		}
	}
	return r.Named(err)
}

func hashText(parts ...string) string {
	return strconv.FormatUint(hash(strings.Join(parts, "\x00")), 36)
}
