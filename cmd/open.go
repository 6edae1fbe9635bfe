package cmd

import (
	"fmt"

	"cb/internal/config"
	"cb/internal/guard"
	"cb/store"
)

// access is what a subcommand does with the store.
type access bool

const (
	reading access = true
	writing access = false
)

// circuits opens the store for a subcommand that makes no call.
func (a *app) circuits(how access) (*guard.Circuits, error) {
	settings, err := config.LoadStore(a.flags)
	if err != nil {
		return nil, err
	}
	return a.open(settings, how)
}

// guard opens the store for a call. From here on every message names the circuit.
func (a *app) guard(name string, s *config.Settings) (*guard.Guard, error) {
	a.log.Circuit = name
	circuits, err := a.open(s, writing)
	return &guard.Guard{
		Circuits: circuits, Name: name, Policy: &s.Policy,
		Force: s.Force, NoOverlap: s.NoOverlap, RequireStore: s.RequireStore,
	}, err
}

func (a *app) open(s *config.Settings, how access) (*guard.Circuits, error) {
	var opened store.Store
	opened, err := s.OpenStore(store.Options{
		ReadOnly: how == reading,
		Warn:     func(err error) { a.log.Warn(fmt.Errorf("store %s: %w", opened, err)) },
	})
	if err != nil {
		return nil, err
	}
	return guard.New(opened, s.StoreTimeout, a.log.Warn), nil
}
