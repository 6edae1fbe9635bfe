package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/store"
)

// ErrUnknown is in the error for a name that no circuit has, or a pattern that none fits.
var ErrUnknown = errors.New("no circuit")

// OwnPrefix begins the names of the records that cb keeps for itself. No user can give such a
// name, and only SelectOwn finds them.
const OwnPrefix = "-"

func isOwn(name string) bool { return strings.HasPrefix(name, OwnPrefix) }

// Selection is the circuits that some names and patterns stand for. It holds only their
// names, and reads the circuits a batch at a time, so that memory stays small and the
// store is never locked while something is printed.
type Selection struct {
	*Client
	Names []string // sorted

	// NoRuns says why the runs in flight could not be read. The circuits then seem to have none.
	NoRuns error

	Timers []string // those that Hold has left out

	exact []string                 // the words that are not patterns
	runs  map[string][]breaker.Run // by circuit
}

// Select chooses circuits, or all if there are no words. A circuit exists once it has a
// record or a run. Beside ErrUnknown it returns those that it did find.
func (cl *Client) Select(words []string) (*Selection, error) {
	s := &Selection{Client: cl, exact: slices.DeleteFunc(slices.Clone(words), breaker.IsPattern)}
	s.exact = slices.Compact(slices.Sorted(slices.Values(s.exact)))
	existing, err := s.recorded(words)
	if err != nil {
		return nil, err
	}
	s.readRuns(words)
	existing = slices.AppendSeq(existing, maps.Keys(s.runs))
	slices.Sort(existing)
	s.Names = slices.DeleteFunc(slices.Compact(existing), cl.hides)
	if len(words) == 0 {
		return s, nil
	}

	patterns := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !breaker.IsPattern(word) })
	s.Names = slices.DeleteFunc(s.Names, func(name string) bool {
		return !s.isExact(name) && !slices.ContainsFunc(patterns, func(pattern string) bool { return breaker.Match(pattern, name) })
	})
	for _, word := range words {
		_, found := slices.BinarySearch(s.Names, word)
		if !found && !slices.ContainsFunc(s.Names, func(name string) bool { return breaker.Match(word, name) }) {
			return s, cl.unknown(word)
		}
	}
	return s, nil
}

// SelectOwn chooses cb's own records whose names begin with prefix, or all of them if that is "".
// Each counts as named exactly. They have no runs.
func (cl *Client) SelectOwn(prefix string) (*Selection, error) {
	names, err := ask(context.Background(), cl, cl.Store.Names)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !isOwn(name) || !strings.HasPrefix(name, prefix) })
	return &Selection{Client: cl, Names: names, exact: slices.Clone(names)}, nil
}

// AddOwn adds cb's own records to a selection of all circuits, for the alerts that wait in them.
func (s *Selection) AddOwn() error {
	own, err := s.SelectOwn("")
	if err == nil && s.Covers == nil {
		s.Names = slices.Sorted(slices.Values(append(s.Names, own.Names...)))
	}
	return err
}

// recorded gives at least those names with a record that the words can stand for.
func (s *Selection) recorded(words []string) (names []string, _ error) {
	if len(words) == 0 || slices.ContainsFunc(words, breaker.IsPattern) {
		return s.Client.Names()
	}
	var bad unreadable
	for batch := range slices.Chunk(s.exact, store.Batch) {
		l, err := s.Read(context.Background(), batch...)
		if bad.gather(err) != nil {
			return nil, err
		}
		for i := range l.Circuits {
			if l.Circuits[i].Exists() {
				names = append(names, l.Circuits[i].Name)
			}
		}
	}
	return slices.AppendSeq(names, maps.Keys(bad.Causes)), nil
}

func (s *Selection) readRuns(words []string) {
	only := ""
	if len(words) == 1 && len(s.exact) == 1 {
		only = s.exact[0]
	}
	var runs []breaker.Run
	runs, s.NoRuns = s.Runs(context.Background(), only)
	s.runs = map[string][]breaker.Run{}
	for _, r := range runs {
		if !s.hides(r.Circuit) {
			s.runs[r.Circuit] = append(s.runs[r.Circuit], r)
		}
	}
}

func (cl *Client) unknown(word string) error {
	all, _ := cl.Names() // it only improves the message
	return hint.Near(fmt.Errorf("%w %s in the store %s", ErrUnknown, hint.Quote(word), cl), word, all)
}

// isExact reports whether a circuit was named, and did not merely fit a pattern.
func (s *Selection) isExact(name string) bool {
	_, found := slices.BinarySearch(s.exact, name)
	return found
}

// Each shows visit the circuits by name. Those that cannot be read do not stand in the way of
// the rest, and are named by a *store.UnreadableError in the end. Any other error ends the visits.
func (s *Selection) Each(visit func(*breaker.Snapshot) error) error {
	var bad unreadable
	for l, err := range s.batches {
		if bad.gather(err) != nil {
			return err
		}
		for i := range l.Circuits {
			c := s.snapshot(&l.Circuits[i], l)
			if !c.Exists() && len(c.Runs) == 0 {
				continue // it has been forgotten meanwhile
			}
			if err := visit(c); err != nil {
				return err
			}
		}
	}
	return bad.report(s.Client)
}

// batches reads the circuits a batch at a time. A server is asked for the next batch while the
// caller works on this one. A file is not, since the two would only wait for each other's lock.
func (s *Selection) batches(yield func(store.Listing, error) bool) {
	var previous func() (store.Listing, error)
	for batch := range slices.Chunk(s.Names, store.Batch) {
		read := sync.OnceValues(func() (store.Listing, error) { return s.Read(context.Background(), batch...) })
		if !s.Local {
			go read() //nolint:errcheck // the second call gives the error
		}
		if previous != nil && !yield(previous()) {
			return
		}
		previous = read
	}
	if previous != nil {
		yield(previous())
	}
}

func (s *Selection) snapshot(c *breaker.Circuit, l store.Listing) *breaker.Snapshot {
	registered := s.runs[c.Name]
	snapshot := &breaker.Snapshot{Circuit: *c, Now: l.Now}
	if s.NoRuns == nil {
		snapshot.EndedRuns = c.EndedRuns(registered, l.Now)
	}
	for i := range registered {
		if c.Began(&registered[i]) || !c.Exists() {
			snapshot.Runs = append(snapshot.Runs, registered[i])
		}
	}
	mayHang := func(r breaker.Run) bool {
		return r.InProgress() && snapshot.HasUsualLength(&r) && l.Now.Sub(r.Started) > r.Grace
	}
	if slices.ContainsFunc(snapshot.Runs, mayHang) {
		if histories, err := s.histories([]string{c.Name}); err == nil { // without one, no length is too long
			snapshot.Longest = breaker.LongestSuccess(histories[0].Entries)
		}
	}
	return snapshot
}

// Running chooses the circuits that have runs in flight. Without words it reads no other.
func (cl *Client) Running(words []string) (s *Selection, err error) {
	if len(words) > 0 {
		s, err = cl.Select(words)
	} else {
		s = &Selection{Client: cl}
		s.readRuns(nil)
		s.Names = slices.Sorted(maps.Keys(s.runs))
		err = s.NoRuns
		if err != nil && cl.Local {
			_, err = cl.Read(context.Background()) // only a fault of the state file itself is an error
		}
	}
	if err != nil {
		return nil, err
	}
	s.Names = slices.DeleteFunc(s.Names, func(name string) bool { return len(s.runs[name]) == 0 })
	return s, nil
}
