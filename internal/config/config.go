// Package config turns flags, the config file and the defaults into one checked
// value, with each setting taken from the first of those that has it. It reads the
// config file and any files of secrets, and opens nothing else.
//
// One table lists the settings. Whatever its source, a value is kept as text and
// goes through its setting's one parser, so a key takes what its flag takes.
package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"syscall"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/notify/destination"
)

// Settings are the settings in force for one call.
type Settings struct {
	breaker.Policy
	breaker.Judge

	Force, NoOverlap bool
	Lock             string
	Slots            int
	Needs            []string
	Wait, Splay      time.Duration

	Timeout, KillAfter time.Duration
	TimeoutSignal      syscall.Signal
	Retry              int
	RetryDelay         time.Duration

	FailOn       []*regexp.Regexp
	FailOnStderr bool
	ExitOnly     bool // a line is judged by its exit code, and not by its steps

	Schedule *breaker.Timetable // nil if nothing sets it, and blank for "off"
	Grace    time.Duration

	Show                      Show
	Capture                   bool // the job's output is held back until it is known whether to show it
	Keep                      Keep
	Private                   bool // Keep is none by choice and not by default, so no word of the job is stored or sent
	OnOpen, OnClose, Fallback string
	SkipExit                  int
	Alerts                    []destination.Destination
	AlertCommand              string
	Monitors                  []destination.Monitor

	// Mentioned has every destination that any source gives the circuit, overridden or not.
	Mentioned []destination.Destination

	StoreTimeout time.Duration
	RequireStore bool

	getenv  func(name string) string
	circuit Circuit
	inForce layer
	mistake error // in the config file, whose last good copy was used instead
}

// Show says which calls print. Under cron, to print is to send a mail.
type Show string

// The values of --show.
const (
	ShowAll      Show = "all"
	ShowFailures Show = "failures"
	ShowChanges  Show = "changes"
)

// Keep says whose output is stored.
type Keep string

// The values of --keep-output.
const (
	KeepFailures Keep = "failures"
	KeepAll      Keep = "all"
	KeepNone     Keep = "none"
)

// Destinations gives all the places that alerts go to.
func (s *Settings) Destinations() []destination.Destination {
	if s.AlertCommand == "" {
		return s.Alerts
	}
	return append(slices.Clip(s.Alerts), destination.Command(s.AlertCommand))
}

// Circuit is what settings are wanted for.
type Circuit struct {
	Name    string
	Derived bool // the name comes from a command line, so no pattern applies to it
	Line    bool // it is a crontab line's, under cb -c
}

// CircuitOf describes a circuit by what the store knows of it or, before its first call, by its name.
func CircuitOf(c *breaker.Circuit) Circuit {
	return Circuit{Name: c.Name, Derived: c.IsDerived(), Line: c.Job.Kind != breaker.Command || c.LastCall.IsZero() && breaker.IsLineName(c.Name)}
}

// Load gives the settings with which a command calls on a circuit. It checks only what
// applies to that circuit.
func (src Source) Load(command Commands, circuit Circuit) (*Settings, error) {
	f, err := src.open(circuit.takes)
	if err != nil {
		return nil, err
	}
	return f.Settings(src.Flags, command, circuit)
}

// Settings is Load, for a file that has been read.
func (f *File) Settings(flags Flags, command Commands, circuit Circuit) (*Settings, error) {
	return f.orLastGood(func(f *File) (*Settings, error) {
		if !circuit.Line && f.lacksNewTable(circuit) {
			return nil, f.mistake // the job would run without its lock
		}
		s, err := f.settings(flags, circuit)
		if err != nil {
			return nil, err
		}
		return s, s.narrowTo(command)
	})
}

// takes reports whether a table of the config file applies to the circuit.
func (c Circuit) takes(table string) bool {
	return table == c.Name || !c.Derived && breaker.IsPattern(table) && breaker.Match(table, c.Name)
}

// narrowTo undoes what the config file says for other commands, and applies the rules
// that only this command has.
func (s *Settings) narrowTo(command Commands) error {
	takes := command
	if s.circuit.Line {
		takes |= lines
	}
	for _, setting := range Table() {
		v := s.inForce[setting.Name]
		if v.isFromTable() && (setting.Commands&takes == 0 || setting.notFromFile&command != 0) {
			if err := setting.parse(s, setting.Default); err != nil {
				return err
			}
		}
	}
	switch {
	case command == Allow && s.SkipExit == 0:
		return hint.With(errors.New("--skip-exit 0 would make a skip look like a ticket"), "write ticket=$(cb allow NAME) || exit 0")
	case s.circuit.Derived && s.Show == ShowChanges:
		// A job whose arguments change never fails twice on one circuit, so nothing would print.
		return hint.With(fmt.Errorf("%s needs --name", s.inForce[show]), "name the circuit, as in --name backup")
	}
	return nil
}

// Admin is the settings of a command that makes no call. A mistake in a job's rules
// does not hide its state, so it has only those that lead to the store and to alerts.
type Admin struct {
	*Settings
	File  *File
	Flags Flags
}

// LoadAdmin reads the circuits' tables only if destinations will be asked for.
func (src Source) LoadAdmin(withDestinations bool) (*Admin, error) {
	f, err := src.open(func(string) bool { return withDestinations })
	if err != nil {
		return nil, err
	}
	s, err := f.only(src.Flags, Circuit{}, func(name string) bool { return name == StoreTimeout || src.Flags.Has(name) })
	return &Admin{s, f, src.Flags}, err
}

// only gives some of a circuit's settings, whatever is wrong with the others.
func (f *File) only(flags Flags, circuit Circuit, wanted func(name string) bool) (*Settings, error) {
	return f.orLastGood(func(f *File) (*Settings, error) { return f.merge(flags, circuit, wanted) })
}

// Destinations gives the places that a circuit's alerts go to.
func (s *Admin) Destinations(circuit Circuit) ([]destination.Destination, error) {
	settings, err := s.File.only(s.Flags, circuit, func(name string) bool { return name == Alert || name == AlertCommand })
	if err != nil {
		return nil, err
	}
	return settings.Destinations(), nil
}

// Alerting gives those of a circuit's settings that bear on its alerts, leaving the flags aside.
// Beside an error it gives the defaults.
func (s *Admin) Alerting(circuit Circuit) (*Settings, error) {
	wanted := func(name string) bool {
		return name == Alert || name == AlertCommand || name == remind || name == observe
	}
	settings, err := s.File.only(nil, circuit, wanted)
	if err != nil {
		settings, _ = (&File{source: s.File.source}).merge(nil, circuit, wanted)
	}
	return settings, err
}

// Tables gives the names and patterns that have a table.
func (f *File) Tables() []string { return f.names }

// Check gives all of a circuit's settings, but only if the file is free of mistakes, and then keeps its copy.
func (f *File) Check(circuit Circuit) (*Settings, error) {
	if err := f.KeepCopy(); err != nil {
		return nil, err
	}
	return f.settings(f.source.Flags, circuit)
}

// HasTable reports whether any of the tables applies to the circuit.
func (c Circuit) HasTable(tables []string) bool { return slices.ContainsFunc(tables, c.takes) }

// OwnAlerting is Alerting for what is about no circuit of the store, with the flags first.
func (s *Admin) OwnAlerting() *Settings {
	settings, _ := s.Alerting(Circuit{Name: "*"}) // the file's mistake is trouble of its own
	if len(s.Settings.Destinations()) > 0 {
		settings.Alerts, settings.AlertCommand = s.Alerts, s.AlertCommand
	}
	return settings
}

// FlagsAlone is LoadAdmin as if there were no config file.
func (src Source) FlagsAlone() (*Admin, error) {
	flags := Flags{}
	maps.Copy(flags, src.Flags)
	flags[FileFlag] = os.DevNull
	src.Flags = flags
	return src.LoadAdmin(false)
}
