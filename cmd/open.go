package cmd

import (
	"fmt"
	"os"
	"time"

	"cb/internal/account"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/job/call"
	"cb/internal/job/proc"
	"cb/internal/notify/outbox"
)

// access is what a subcommand that makes no call does with the store.
type access int

const (
	reading  access = iota
	writing         // and so waits for a server that is away
	alerting        // and needs each circuit's destinations too
)

// source leads to the config file, for a command with these flags.
func (a *app) source(flags config.Flags) config.Source {
	return config.Source{Flags: flags, Getenv: os.Getenv, CheckServer: func(url string) error {
		_, err := client.ServerName(url)
		return err
	}}
}

// open opens the store for a subcommand that makes no call.
func (a *app) open(how access) (*client.Client, *config.Admin, error) {
	if a.pinned != nil {
		return a.pinned.client, a.pinned.settings, nil
	}
	settings, err := a.source(a.flags).LoadAdmin(how == alerting)
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range settings.Warnings() {
		a.log.Warn(warning)
	}
	cl, err := a.connect(settings.Settings, how == reading)
	return cl, settings, err
}

// connect gives the client of the store that the settings lead to.
func (a *app) connect(settings *config.Settings, readOnly bool) (*client.Client, error) {
	return a.connectTo(settings.Location(), settings.StoreTimeout, readOnly)
}

func (a *app) connectTo(l config.Location, timeout time.Duration, readOnly bool) (*client.Client, error) {
	cl, err := client.Open(client.Options{
		Where: l.Where, IsServer: l.IsServer(), Unknown: l.Unknown, Timeout: timeout, ReadOnly: readOnly, Warn: a.log.Warn,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.Setting, err)
	}
	return cl, nil
}

// choose opens the store, and chooses the circuits that the words stand for.
func (a *app) choose(how access, words []string) (*client.Selection, *config.Admin, error) {
	cl, settings, err := a.open(how)
	if err != nil {
		return nil, nil, err
	}
	chosen, err := cl.Select(words)
	return chosen, settings, err
}

// call prepares a call on a circuit. From here on every message names it.
func (a *app) call(flags config.Flags, command config.Commands, circuit config.Circuit) (*call.Call, error) {
	settings, err := a.source(flags).Load(command, circuit)
	if err != nil {
		return nil, err
	}
	return a.callWith(settings, circuit.Name)
}

func (a *app) callWith(settings *config.Settings, name string) (*call.Call, error) {
	a.log.Circuit = name
	for _, warning := range settings.Warnings() {
		a.log.Warn(warning)
	}
	cl, err := a.connect(settings, false)
	return &call.Call{
		Name: name, Owner: ownerFor(settings), Settings: settings, Client: cl, Signals: a.signals, Streams: a.streams, Log: a.log,
		Clock: call.SystemClock{}, Runner: proc.Command.Run,
	}, err
}

// ownerFor names the user of a call that may have to say whose it is. Any other is spared the lookup.
func ownerFor(settings *config.Settings) string {
	if !settings.IsLine() && len(settings.Destinations()) == 0 {
		return ""
	}
	return account.Current().Name
}

func (a *app) sender(cl *client.Client) *outbox.Sender {
	return &outbox.Sender{Client: cl, Signals: a.signals, Log: a.log}
}
