package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/store"
)

const historiesAtOnce = 50

// Entries shows visit the history of each circuit, or only its failures. It leaves out what is
// older than since, and does not read a history that has nothing newer. It returns the circuits
// that have had entries in that period which are no longer kept. The owner is "", as in a snapshot.
func (s *Selection) Entries(since past.When, onlyFailures bool, visit func(owner, circuit string, e *breaker.Entry) error) (cut []string, _ error) {
	var names []string
	var from time.Time
	ever := map[string]int{} // how many entries of the wanted kind each has had
	var bad unreadable
	err := s.Each(func(c *breaker.Snapshot) error {
		if from.IsZero() {
			from = since.Time(c.Now)
		}
		stale := c.Latest.Time.Before(from) && c.LastCall.Before(from)
		if !stale && (!onlyFailures || c.Totals.Failures > 0) {
			names, ever[c.Name] = append(names, c.Name), c.Entries
			if onlyFailures {
				ever[c.Name] = c.Totals.Failures
			}
		}
		return nil
	})
	if bad.gather(err) != nil {
		return nil, err
	}
	for batch := range slices.Chunk(names, historiesAtOnce) {
		histories, err := s.histories(batch)
		if bad.gather(err) != nil {
			return nil, err
		}
		for i, h := range histories {
			if bad.has(batch[i]) {
				continue
			}
			entries := h.Entries
			if onlyFailures {
				entries = h.Failures
			}
			// Nothing is missing after the oldest entry, of either kind.
			if len(entries) < ever[batch[i]] && !beginsBefore(entries, from) && !beginsBefore(h.Entries, from) {
				cut = append(cut, batch[i])
			}
			for j := range entries {
				if entries[j].Time.Before(from) {
					continue
				}
				if err := visit("", batch[i], &entries[j]); err != nil {
					return nil, err
				}
			}
		}
	}
	return cut, bad.report(s.Client)
}

func beginsBefore(entries []breaker.Entry, t time.Time) bool {
	return len(entries) > 0 && cmp.Or(entries[0].Since, entries[0].Time).Before(t)
}

func (cl *Client) histories(names []string) ([]store.History, error) {
	return ask(context.Background(), cl, func(ctx context.Context) ([]store.History, error) { return cl.Store.Histories(ctx, names) })
}

// Outputs gives a circuit's kept output, oldest first, and the time of any failure since its last
// success. That failure may have left no output.
func (cl *Client) Outputs(name string) (kept []store.KeptOutput, lastFailure time.Time, err error) {
	if _, err := cl.Select([]string{name}); err != nil {
		return nil, lastFailure, err
	}
	if l, err := cl.Read(context.Background(), name); err == nil { // output is of use even beside a damaged record
		lastFailure = l.Circuits[0].LastFailure.Time
	}
	kept, err = ask(context.Background(), cl, func(ctx context.Context) ([]store.KeptOutput, error) { return cl.Store.Outputs(ctx, name) })
	return kept, lastFailure, err
}
