package client

import (
	"cmp"
	"context"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/store"
)

// Period gives the days between two limits, by the store's clock.
func (cl *Client) Period(since, until past.When) (past.Period, error) {
	l, err := cl.Read(context.Background())
	if err != nil {
		return past.Period{}, err
	}
	return past.NewPeriod(since, until, l.Now)
}

// Summaries shows visit how each circuit has done, by name. Like Each, it goes on past circuits
// that cannot be read.
func (s *Selection) Summaries(period past.Period, visit func(*past.Summary) error) error {
	var batch []*breaker.Snapshot
	var bad unreadable
	flush := func() error {
		taken := batch
		batch = nil
		if len(taken) == 0 {
			return nil
		}
		kept, err := s.kept(taken, period, &bad)
		for i := 0; i < len(taken) && err == nil; i++ {
			if !bad.has(taken[i].Name) {
				err = visit(past.Summarise(taken[i], kept[i], period))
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
func (cl *Client) kept(circuits []*breaker.Snapshot, period past.Period, bad *unreadable) ([]past.Kept, error) {
	kept := make([]past.Kept, len(circuits))
	if err := cl.readEntries(circuits, kept, bad); err != nil {
		return nil, err
	}
	// A circuit whose clock has been set back may need to be read further.
	lacking := make([]int, len(circuits))
	for i := range lacking {
		lacking[i] = i
	}
	for days := past.DaysToRead(period, circuits[0].Now); len(lacking) > 0; days *= 3 {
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
			if !bad.has(asked[j].Name) && days < min(asked[j].Past.Days, store.DayLimit) && !past.Enough(asked[j], pasts[j].Days, period) {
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
