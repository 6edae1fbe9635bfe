package host

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/console"
	"cb/internal/cron/crontab"
	"cb/internal/hint"
	"cb/internal/human"
	"cb/internal/view/past"
	"cb/store"
)

// Item is one line of the answer to a question that reads. One of its fields is set.
type Item struct {
	Found    []string          `json:",omitempty"` // the words that stand for a circuit
	Snapshot *breaker.Snapshot `json:",omitempty"`
	Entry    *Entry            `json:",omitempty"`
	Cut      []string          `json:",omitempty"` // see [client.Selection.Entries]
	Summary  *past.Summary     `json:",omitempty"`
	Output   *Output           `json:",omitempty"`
	Line     *Place            `json:",omitempty"`

	LastFailure time.Time `json:",omitzero"` // see [client.Client.Outputs]
}

// isSound reports whether an item's circuit has a name that can be printed as it is.
func (item *Item) isSound() bool {
	isNamed := func(c *breaker.Snapshot) bool {
		return c != nil && breaker.CheckName(strings.TrimPrefix(c.Name, client.OwnPrefix)) == nil
	}
	return (item.Snapshot == nil || isNamed(item.Snapshot)) && (item.Summary == nil || isNamed(item.Summary.Circuit))
}

// Entry is one of a circuit's history.
type Entry struct {
	Circuit string
	breaker.Entry
}

// Output has its text as bytes, since JSON would mend what is not UTF-8.
type Output struct {
	store.KeptOutput
	Bytes []byte
}

// Place is where a line stands.
type Place struct {
	Key    string
	Number int
}

// View is the circuits of a host that some words stand for. Its methods are those of a
// [client.Selection]. A user whose circuits cannot be read does not stand in the way of the rest.
type View struct {
	*Host
	Verb  Verb // of Each
	Words []string
	Flags config.Flags // for root's own agent
	Log   console.Log
}

func (v *View) String() string { return "of every user" }

// read asks every user, and gives an error for each that failed, and for a word that nobody has.
func (v *View) read(users []*User, q Question, visit func(*User, *Item) error) error {
	q.Words, q.Flags = v.Words, v.Flags
	var failures []error
	missing := slices.Clone(v.Words)
	for answer := range v.Ask(users, func(*User) Question { return q }) {
		err := Decode(answer, func(item *Item) error {
			if !item.isSound() {
				answer.Fault = errors.New("its answer has a circuit with no proper name")
				return nil
			}
			missing = slices.DeleteFunc(missing, func(word string) bool { return slices.Contains(item.Found, word) })
			return visit(answer.User, item)
		})
		if err != nil {
			return err
		}
		if err := answer.Err(); err != nil && answer.User.ID == 0 {
			failures = append(failures, rootsFailure{err})
		} else if err != nil {
			failures = append(failures, err)
		} else {
			v.repeat(answer)
		}
	}
	if len(missing) > 0 && failures == nil {
		return fmt.Errorf("%w %s on this host", client.ErrUnknown, hint.Quote(missing[0]))
	}
	return errors.Join(append(failures, v.Unlisted)...)
}

// rootsFailure is why root's own circuits could not be read.
type rootsFailure struct{ error }

// repeat prints what an agent said, with the name of its user.
func (v *View) repeat(a *Answer) {
	for _, line := range a.Said {
		v.Log.Printf("%s: %s", a.User.Name, line)
	}
}

// Each shows visit the circuits, by user and then by name.
func (v *View) Each(visit func(*breaker.Snapshot) error) error {
	return v.read(v.Users, Question{Verb: cmp.Or(v.Verb, Snapshots)}, func(user *User, item *Item) error {
		if item.Snapshot == nil {
			return nil
		}
		item.Snapshot.Owner = user.Name
		return visit(item.Snapshot)
	})
}

// Entries shows visit the history of each circuit.
func (v *View) Entries(since past.When, onlyFailures bool, visit func(owner, circuit string, e *breaker.Entry) error) (cut []string, err error) {
	err = v.read(v.Users, Question{Verb: Entries, Since: since, OnlyFailures: onlyFailures}, func(user *User, item *Item) error {
		if cut = append(cut, item.Cut...); item.Entry == nil {
			return nil
		}
		return visit(user.Name, item.Entry.Circuit, &item.Entry.Entry)
	})
	return cut, err
}

// Period goes by the host's clock.
func (v *View) Period(since, until past.When) (past.Period, error) {
	return past.NewPeriod(since, until, time.Now())
}

// Summaries shows visit how each circuit has done.
func (v *View) Summaries(period past.Period, visit func(*past.Summary) error) error {
	return v.read(v.Users, Question{Verb: Summaries, Period: period}, func(user *User, item *Item) error {
		if item.Summary == nil {
			return nil
		}
		item.Summary.Circuit.Owner, item.Summary.Period = user.Name, period
		return visit(item.Summary)
	})
}

// Outputs is [client.Client.Outputs] for the one circuit that the view names.
func (v *View) Outputs() (kept []store.KeptOutput, lastFailure time.Time, _ error) {
	owners, err := v.owners(Names, nil)
	if len(owners) == 0 {
		return nil, lastFailure, err
	}
	err = v.read(slices.Collect(maps.Keys(owners)), Question{Verb: Outputs}, func(_ *User, item *Item) error {
		if lastFailure = breaker.Later(lastFailure, item.LastFailure); item.Output != nil {
			item.Output.Text = string(item.Output.Bytes)
			kept = append(kept, item.Output.KeptOutput)
		}
		return nil
	})
	return kept, lastFailure, err
}

// Line finds the first line that calls the one circuit that the view names.
func (v *View) Line() (*User, *crontab.Line, error) {
	lines := map[*User]*crontab.Line{}
	owners, err := v.owners(Lines, func(user *User, item *Item) {
		if item.Line != nil {
			lines[user] = v.Host.Line(user, item.Line.Key, item.Line.Number)
		}
	})
	for user := range owners {
		if lines[user] != nil {
			return user, lines[user], nil
		}
	}
	return nil, nil, cmp.Or(err, client.ErrUnknown)
}

// Owner finds whose the one circuit is that the view names. It gives nil if nobody has it.
func (v *View) Owner() (*User, error) {
	owners, err := v.owners(Names, nil)
	for user := range owners {
		return user, nil
	}
	return nil, err
}

// owners gives each user the words that are meant for them. A pattern is meant for all who have
// such a circuit. A name means root's if root has it, and otherwise must be only one user's.
// Beside a result, the error names those who could not be asked.
func (v *View) owners(verb Verb, visit func(*User, *Item)) (map[*User][]string, error) {
	have := map[string][]*User{}
	err := v.read(v.Users, Question{Verb: verb}, func(user *User, item *Item) error {
		for _, word := range item.Found {
			if slices.Contains(v.Words, word) && !slices.Contains(have[word], user) {
				have[word] = append(have[word], user)
			}
		}
		if visit != nil {
			visit(user, item)
		}
		return nil
	})
	words := map[*User][]string{}
	ofRoot, rootIsUnread := errors.AsType[rootsFailure](err)
	for _, word := range v.Words {
		users := have[word]
		switch {
		case len(users) == 0:
			return nil, err
		case breaker.IsPattern(word):
		case users[0].ID == 0:
			users = users[:1]
		case rootIsUnread:
			return nil, hint.With(ofRoot, "root may have a circuit %s too, so say whose with --user", hint.Quote(word))
		case len(users) > 1:
			return nil, hint.With(fmt.Errorf("both %s and %s have a circuit %s", users[0].Name, users[1].Name, hint.Quote(word)), "say whose with --user")
		}
		for _, user := range users {
			words[user] = append(words[user], word)
		}
	}
	return words, err
}

// Change runs a subcommand in the stores of those whom the words are meant for, or of all if there
// are none. It gives the highest of their exit codes.
func (v *View) Change(args []string, patience time.Duration) (code int, err error) {
	users, words := v.Users, map[*User][]string(nil)
	if len(v.Words) > 0 {
		words, err = v.owners(Names, nil)
		users = slices.DeleteFunc(slices.Clone(users), func(u *User) bool { return words[u] == nil })
	}
	question := func(u *User) Question {
		return Question{Verb: Change, Args: args, Words: words[u], Flags: v.Flags, Patience: patience}
	}
	for answer := range v.Ask(users, question) {
		if v.repeat(answer); answer.Fault != nil || answer.Code < 0 {
			err = errors.Join(err, answer.Err())
		}
		code = max(code, min(answer.Code, breaker.CodeError))
	}
	return code, err
}

// Print runs a subcommand as each user, and passes on what it prints as text. It gives the highest exit code.
func (v *View) Print(w io.Writer, args []string) (code int, err error) {
	for answer := range v.Ask(v.Users, func(*User) Question { return Question{Verb: Print, Args: args, Flags: v.Flags} }) {
		_, unwritten := io.WriteString(w, human.SafeLines(string(answer.Items)))
		if v.repeat(answer); answer.Fault != nil || answer.Code < 0 {
			err = errors.Join(err, answer.Err())
		}
		code, err = max(code, min(answer.Code, breaker.CodeError)), cmp.Or(err, unwritten)
	}
	return code, err
}
