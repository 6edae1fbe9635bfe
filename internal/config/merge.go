package config

import (
	"cmp"
	"slices"
	"strings"

	"cb/internal/breaker"
)

// settings gives all the settings of a circuit. Each source must be right in itself, even
// where a later one overrides it.
func (f *File) settings(flags Flags, circuit Circuit) (*Settings, error) {
	for _, table := range f.tablesOf(circuit) {
		if table.problem != nil {
			return nil, table.problem
		}
	}
	s, err := f.merge(flags, circuit, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	return s, s.reconcile()
}

// tablesOf gives the tables that apply to a circuit, the weakest first: [defaults], the
// patterns by their number of literal characters and then their place, and the circuit's own.
func (f *File) tablesOf(circuit Circuit) []section {
	var patterns []string
	for _, pattern := range f.patterns {
		if circuit.takes(pattern) {
			patterns = append(patterns, pattern)
		}
	}
	literal := func(pattern string) int { return len([]rune(pattern)) - strings.Count(pattern, "*") }
	slices.SortStableFunc(patterns, func(a, b string) int { return cmp.Compare(literal(a), literal(b)) })

	tables := []section{f.defaults}
	if circuit.Line {
		tables = []section{lineDefaults(), f.defaults.forLines()}
	}
	for _, pattern := range patterns {
		table := f.circuits[pattern]
		if circuit.Line && pattern == "*" {
			table = table.forLines()
		}
		tables = append(tables, table)
	}
	if !breaker.IsPattern(circuit.Name) {
		tables = append(tables, f.circuits[circuit.Name])
	}
	return tables
}

// merge lays the sources of the wanted settings over one another.
func (f *File) merge(flags Flags, circuit Circuit, wanted func(name string) bool) (*Settings, error) {
	settings := Table()
	s := &Settings{getenv: f.source.Getenv, mistake: f.mistake, circuit: circuit, inForce: make(layer, len(settings))}
	for i := range settings {
		if setting := &settings[i]; setting.Default != "" && wanted(setting.Name) {
			if err := s.set(setting, value{text: setting.Default, key: setting.Name}); err != nil {
				return nil, err
			}
		}
	}
	typed := section{values: layer{}}
	for name, text := range flags {
		typed.values[name] = value{text: text, key: name, source: fromFlag}
	}
	for rank, source := range append(f.tablesOf(circuit), typed) {
		if err := s.apply(source.values, rank+1, wanted); err != nil {
			return nil, err
		}
	}
	s.inForce[FileFlag], s.inForce[Store] = f.path, f.store
	if v, ok := (Source{Flags: flags, Getenv: f.source.Getenv}).chosen(Store, "CB_STORE"); ok {
		s.inForce[Store] = v
	}
	return s, nil
}

func (s *Settings) apply(values layer, rank int, wanted func(name string) bool) error {
	if len(values) == 0 {
		return nil
	}
	settings := Table()
	for i := range settings {
		if v, ok := values[settings[i].Name]; ok && wanted(settings[i].Name) {
			v.rank = rank
			if err := s.set(&settings[i], v); err != nil {
				return err
			}
		}
	}
	if !wanted(quiet) {
		return nil
	}
	return s.mergeQuiet(values)
}

func (s *Settings) set(setting *Setting, v value) error {
	v.secret = setting.Kind == URLs
	s.inForce[setting.Name] = v
	if err := setting.parse(s, v.text); err != nil {
		return v.errorf("%w", err)
	}
	return nil
}

// InForce is one line of an account of the settings.
type InForce struct {
	Name, Value, Origin string
	IsSet               bool // by something other than a default; the config file and the store always count as set
}

// Explain lists the config file, the store and every key that a table can hold. It is
// given the store's name as that may be shown.
func (s *Settings) Explain(store string) (lines []InForce) {
	var labels, monitors []string
	for _, destination := range s.Alerts {
		labels = append(labels, destination.Label)
	}
	for _, monitor := range s.Monitors {
		monitors = append(monitors, monitor.Label)
	}
	shown := map[string]string{Store: store, Alert: strings.Join(labels, " "), ping: strings.Join(monitors, " "), needs: strings.Join(s.Needs, " ")}
	for _, setting := range Table() {
		if setting.Name == quiet || setting.flagOnly && setting.Commands != All {
			continue
		}
		v := s.inForce[setting.Name]
		line := InForce{setting.Name, strings.ReplaceAll(v.text, listSeparator, " "), v.origin(), v.source != fromDefault || setting.flagOnly}
		if text, differs := shown[setting.Name]; differs {
			line.Value = text
		}
		if setting.flagOnly {
			lines = slices.Insert(lines, 0, line)
		} else {
			lines = append(lines, line)
		}
	}
	return lines
}
