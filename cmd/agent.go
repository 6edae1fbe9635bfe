package cmd

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/jobs"
	"cb/internal/host"
)

// pinned is the one store in which an agent runs a subcommand.
type pinned struct {
	client   *client.Client
	settings *config.Admin
	drain    func(since time.Time) error // what is left to do of hold --wait
}

// agent answers a question of root's about this user's jobs; see package host.
func (a *app) agent() (err error) {
	var q host.Question
	if err := json.NewDecoder(os.Stdin).Decode(&q); err != nil || q.Cron == nil {
		return errors.New(host.AgentFlag + " is for cb itself")
	}
	limitMemory()
	out := bufio.NewWriter(os.Stdout)
	defer func() { err = cmp.Or(out.Flush(), err) }()
	encoder := json.NewEncoder(out)
	emit := func(item any) { _ = encoder.Encode(item) } // Flush has the error

	maps.Copy(a.flags, q.Flags)
	if q.Verb == host.Print {
		root := a.root()
		root.SetArgs(q.Args)
		return root.Execute()
	}
	settings, err := a.source(a.flags).LoadAdmin(true)
	if err != nil {
		return err
	}
	if q.Verb == host.Watch || q.Verb == host.Serve {
		w, err := a.newWatchdog(q.Cron, settings)
		if err == nil {
			w.Answer(&q, emit)
		}
		return err
	}

	reader := jobs.NewReader(q.Cron, a.flags, settings.Location(), client.ServerName)
	var crontabs []*jobs.Crontab
	for _, t := range q.Tables {
		tab, _ := reader.Explain(t) // root has read it already
		crontabs = append(crontabs, tab)
	}
	if q.Verb == host.Lines {
		if tab, job := jobs.FirstLine(crontabs, q.Words[0]); job != nil {
			emit(host.Item{Found: q.Words, Line: &host.Place{Key: tab.Key, Number: job.Number}})
		}
		return nil
	}
	note := func(failure error) {
		if _, isSaid := errors.AsType[exitStatus](err); err != nil && failure != nil && !isSaid {
			a.log.Error(err)
		}
		err = cmp.Or(failure, err)
	}
	var drains []func(time.Time) error
	for _, its := range reader.Stores(settings.Location(), crontabs) {
		if its.IsOutOfReach() || its.IsServer() && len(its.Circuits) == 0 && os.Geteuid() != 0 {
			continue
		}
		a.pinned = &pinned{}
		if note(a.answerIn(its, settings, &q, emit)); a.pinned.drain != nil {
			drains = append(drains, a.pinned.drain)
		}
	}
	held := time.Now()
	for _, drain := range drains {
		note(drain(held))
	}
	return err
}

func (a *app) answerIn(its jobs.Store, settings *config.Admin, q *host.Question, emit func(any)) error {
	cl, err := a.connectTo(its.Location, settings.StoreTimeout, q.Verb != host.Change)
	if err != nil {
		return err
	}
	if its.IsServer() {
		cl.Covers = func(name string) bool {
			return its.Circuits[name] || os.Geteuid() == 0 && breaker.IsTimerName(name)
		}
	}
	chosen, err := cl.Select(q.Words)
	if err != nil && !errors.Is(err, client.ErrUnknown) {
		return err
	}
	found := slices.DeleteFunc(slices.Clone(q.Words), func(word string) bool {
		return !slices.ContainsFunc(chosen.Names, func(name string) bool { return name == word || breaker.Match(word, name) })
	})
	if len(found) == 0 && len(q.Words) > 0 {
		return nil
	}
	if q.Verb != host.Change {
		emit(host.Item{Found: found})
		return host.Reply(q, chosen, emit)
	}
	a.pinned = &pinned{client: cl, settings: settings}
	root := a.root()
	root.SetArgs(append(slices.Clip(q.Args), found...))
	return root.Execute()
}
