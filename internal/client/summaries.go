package client

import (
	"cmp"
	"context"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/store"
)

// Summaries shows visit how each circuit has done, by name. The period is the same for all.
// Like Each, it goes on past circuits that cannot be read.
func (s *Selection) Summaries(since past.Since, visit func(*past.Summary) error) error {
	var batch []*breaker.Snapshot
	var from *breaker.Date
	var bad unreadable
	flush := func() error {
		taken := batch
		batch = nil
		if len(taken) == 0 {
			return nil
		}
		if from == nil {
			from = new(since.FirstDay(taken[0].Now))
		}
		kept, err := s.kept(taken, *from, &bad)
		for i := 0; i < len(taken) && err == nil; i++ {
			if !bad.has(taken[i].Name) {
				err = visit(past.Summarise(taken[i], kept[i], *from))
			}
		}
		return err
	}
	err := s.Each(func(c *breaker.Snapshot) error {
		if batch = append(batch, c); len(batch) < historiesAtOnce {
			return nil
		}
		return flush()
	})
	return cmp.Or(bad.gather(err), flush(), bad.report(s.Client))
}

// kept reads what the summaries of some circuits need.
func (cl *Client) kept(circuits []*breaker.Snapshot, from breaker.Date, bad *unreadable) ([]past.Kept, error) {
	kept := make([]past.Kept, len(circuits))
	if err := cl.readEntries(circuits, kept, bad); err != nil {
		return nil, err
	}
	// A circuit that has not run on most days, or has failed on some, may need to be read further back.
	lacking := make([]int, len(circuits))
	for i := range lacking {
		lacking[i] = i
	}
	for days := past.DaysToRead(from, circuits[0].Now); len(lacking) > 0; days *= 3 {
		asked := make([]*breaker.Circuit, len(lacking))
		for j, i := range lacking {
			asked[j] = &circuits[i].Circuit
		}
		pasts, err := ask(context.Background(), cl, func(ctx context.Context) ([]store.Past, error) { return cl.Store.Pasts(ctx, asked, days) })
		if bad.gather(err) != nil {
			return nil, err
		}
		var still []int
		for j, i := range lacking {
			kept[i].Days, kept[i].Outages = pasts[j].Days, pasts[j].Outages
			if !bad.has(asked[j].Name) && days < min(asked[j].Past.Days, store.DayLimit) && !past.Enough(asked[j], pasts[j].Days, from) {
				still = append(still, i)
			}
		}
		lacking = still
	}
	return kept, nil
}

func (cl *Client) readEntries(circuits []*breaker.Snapshot, kept []past.Kept, bad *unreadable) error {
	var names []string
	var places []int
	for i, c := range circuits {
		if past.NeedsEntries(&c.Circuit) {
			names, places = append(names, c.Name), append(places, i)
		}
	}
	if len(names) == 0 {
		return nil
	}
	histories, err := cl.histories(names)
	if bad.gather(err) != nil {
		return err
	}
	for j, i := range places {
		kept[i].Entries = histories[j].Entries
	}
	return nil
}
