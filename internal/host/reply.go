package host

import (
	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/view/past"
)

// Reply is an agent's side of a [View]: it emits the items of one store.
func Reply(q *Question, chosen *client.Selection, emit func(any)) error {
	switch q.Verb {
	case Entries:
		cut, err := chosen.Entries(q.Since, q.OnlyFailures, func(_, circuit string, e *breaker.Entry) error {
			emit(Item{Entry: &Entry{circuit, *e}})
			return nil
		})
		emit(Item{Cut: cut})
		return err
	case Summaries:
		return chosen.Summaries(q.Period, func(s *past.Summary) error {
			emit(Item{Summary: s})
			return nil
		})
	case Outputs:
		kept, lastFailure, err := chosen.Outputs(q.Words[0])
		emit(Item{LastFailure: lastFailure})
		for _, output := range kept {
			text := output.Text
			output.Text = ""
			emit(Item{Output: &Output{output, []byte(text)}})
		}
		return err
	case Names:
		return nil
	default:
		return replySnapshots(q, chosen, emit)
	}
}

func replySnapshots(q *Question, chosen *client.Selection, emit func(any)) error {
	if q.Verb == Waiting && len(q.Words) == 0 {
		if err := chosen.AddOwn(); err != nil {
			return err
		}
	}
	return chosen.Each(func(c *breaker.Snapshot) error {
		if q.Verb == Snapshots || q.Verb == Running && len(c.Runs) > 0 || q.Verb == Waiting && c.PendingAlerts(c.Now) > 0 {
			emit(Item{Snapshot: c})
		}
		return nil
	})
}
