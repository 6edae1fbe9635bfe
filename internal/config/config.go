// Package config turns flags, the config file and the defaults into one checked
// value, with each setting taken from the first of those that has it.
//
// One table lists the settings. Whatever its source, a value is kept as text and
// goes through its setting's one parser, so a key takes what its flag takes.
package config

import (
	"errors"
	"fmt"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/store"
)

// Settings are the settings in force for one call.
type Settings struct {
	breaker.Policy
	Force, NoOverlap          bool
	Timeout, KillAfter        time.Duration
	OnOpen, OnClose, Fallback string
	SkipExit                  int
	StoreTimeout              time.Duration
	RequireStore              bool

	inForce layer
}

// Load gives the settings of a circuit. It checks only what applies to that one.
func Load(flags Flags, circuit string) (*Settings, error) {
	f, err := openFile(flags, func(name string) bool { return name == circuit })
	if err != nil {
		return nil, err
	}
	return f.settings(flags, circuit)
}

// LoadStore gives only the settings that lead to the store, so that a mistake in
// a job's rules does not hide its state.
func LoadStore(flags Flags) (*Settings, error) {
	f, err := openFile(flags, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	timeout := layer{}
	if v, ok := f.defaults.values[StoreTimeout]; ok {
		timeout[StoreTimeout] = v
	}
	return (&file{store: f.store, path: f.path, defaults: section{values: timeout}}).settings(flags, "")
}

// Check is Load after checking every table, with an error for each that is wrong.
// It also gives the names that have a table.
func Check(flags Flags, circuit string) (s *Settings, names []string, err error) {
	f, err := openFile(flags, func(string) bool { return true })
	if err != nil {
		return nil, nil, err
	}
	if _, err := f.settings(flags, ""); err != nil {
		return nil, nil, err // it would be repeated for every circuit
	}
	const maxProblems = 20
	var problems []error
	for _, name := range f.names {
		if _, err := f.settings(flags, name); err != nil {
			if problems = append(problems, err); len(problems) == maxProblems {
				break
			}
		}
	}
	if len(problems) > 0 {
		return nil, nil, errors.Join(problems...)
	}
	s, err = f.settings(flags, circuit)
	return s, f.names, err
}

// settings lays the sources over one another. Each must be right in itself, even
// where a later one overrides it.
func (f *file) settings(flags Flags, circuit string) (*Settings, error) {
	typed := section{values: layer{}}
	for name, text := range flags {
		typed.values[name] = value{text: text, key: name, source: fromFlag}
	}
	settings := Table()
	s := &Settings{inForce: make(layer, len(settings))}
	for _, source := range []section{builtIn(settings), f.defaults, f.circuits[circuit], typed} {
		if source.problem != nil {
			return nil, source.problem
		}
		if err := s.apply(settings, source.values); err != nil {
			return nil, err
		}
	}
	if err := s.reconcile(); err != nil {
		return nil, err
	}
	s.inForce[File], s.inForce[Store] = f.path, f.store
	if v, ok := chosen(flags, Store, "CB_STORE"); ok {
		s.inForce[Store] = v
	}
	return s, nil
}

func builtIn(settings []Setting) section {
	values := make(layer, len(settings))
	for _, setting := range settings {
		if setting.Default != "" {
			values[setting.Name] = value{text: setting.Default, key: setting.Name}
		}
	}
	return section{values: values}
}

func (s *Settings) apply(settings []Setting, values layer) error {
	for _, setting := range settings {
		if v, ok := values[setting.Name]; ok {
			if err := setting.parse(s, v.text); err != nil {
				return v.errorf("%w", err)
			}
			s.inForce[setting.Name] = v
		}
	}
	return s.mergeQuiet(values)
}

// InForce is one line of an account of the settings.
type InForce struct{ Name, Value, Origin string }

// Explain lists the config file, the store and every key that a table can hold.
func (s *Settings) Explain() (lines []InForce, _ error) {
	opened, err := s.OpenStore(store.Options{})
	if err != nil {
		return nil, err
	}
	for _, setting := range Table() {
		if setting.Name == quiet || setting.flagOnly && setting.Commands != All {
			continue
		}
		v := s.inForce[setting.Name]
		line := InForce{setting.Name, v.text, v.origin()}
		if setting.Name == Store {
			line.Value = opened.String() // with no password
		}
		if setting.flagOnly {
			lines = append([]InForce{line}, lines...)
		} else {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// NeedsName refuses settings that would fail in silence on a derived name: a job
// whose arguments change never fails twice on one circuit, so nothing would print.
func (s *Settings) NeedsName() error {
	if s.Show != breaker.ShowChanges {
		return nil
	}
	return hint.With(fmt.Errorf("%s needs --name", s.inForce[show]), "name the circuit, as in --name backup")
}
