package cmd

import (
	"cb/internal/circuits"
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

// open opens the store for a subcommand that makes no call.
func (a *app) open(how access) (*circuits.Circuits, *config.Admin, error) {
	settings, err := config.LoadAdmin(a.flags, how == alerting)
	if err != nil {
		return nil, nil, err
	}
	cs, err := circuits.Open(settings.Settings, how == reading, a.log.Warn)
	return cs, settings, err
}

// choose opens the store, and chooses the circuits that the words stand for.
func (a *app) choose(how access, words []string) (*circuits.Selection, *config.Admin, error) {
	cs, settings, err := a.open(how)
	if err != nil {
		return nil, nil, err
	}
	chosen, err := cs.Select(words)
	return chosen, settings, err
}

// call prepares a call on a circuit. From here on every message names it.
func (a *app) call(flags config.Flags, command config.Commands, circuit config.Circuit) (*call.Call, error) {
	settings, err := config.Load(flags, command, circuit)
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
	cs, err := circuits.Open(settings, false, a.log.Warn)
	return &call.Call{
		Name: name, Settings: settings, Circuits: cs, Signals: a.signals, Streams: a.streams, Log: a.log,
		Clock: call.SystemClock{}, Runner: proc.Command.Run,
	}, err
}

func (a *app) sender(cs *circuits.Circuits) *outbox.Sender {
	return &outbox.Sender{Circuits: cs, Signals: a.signals, Log: a.log}
}
