package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// The tables of a config file.
const (
	defaultsTable = "defaults"
	circuitTable  = "circuit"
)

func canonical(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

// read sorts the statements into sections. It fails only on a mistake that could
// be meant for any circuit.
func (f *File) read(data []byte, wanted func(circuit string) bool) error {
	var doc document
	for st := range doc.statements(data) {
		if err := f.take(st, wanted); err != nil {
			return err
		}
	}
	if doc.Error() != nil {
		return doc.syntaxError(f.path.text)
	}
	return nil
}

func (f *File) take(st statement, wanted func(circuit string) bool) error {
	top := canonical(st.path[0])
	if top == defaultsTable {
		f.defaults.add(st, 1, value{source: fromDefaultsTable, path: f.path.text, table: "[defaults]"})
		return nil
	}
	if name, forCircuit := circuitOf(st); forCircuit {
		if wanted(name) {
			f.addToCircuit(st, name)
		}
		return nil
	}
	if top == circuitTable && st.isTable() {
		return st.check(f.path.text, "[circuit]")
	}
	return f.readTop(st)
}

// circuitOf says which circuit a statement was meant for, even one under a header
// that is misspelt or lacks its quotes.
func circuitOf(st statement) (name string, ok bool) {
	switch {
	case st.header >= 2:
		return strings.Join(st.path[1:st.header], "."), true
	case len(st.path) >= 3 && canonical(st.path[0]) == circuitTable:
		return strings.Join(st.path[1:len(st.path)-1], "."), true
	case len(st.path) == 2 && canonical(st.path[0]) == circuitTable && st.isTable():
		return st.path[1], true
	}
	return "", false
}

func (f *File) addToCircuit(st statement, name string) {
	v := value{source: fromCircuitTable, path: f.path.text, table: headerOf(name)}
	s, known := f.circuits[name]
	if !known {
		f.names = append(f.names, name)
	}
	if breaker.IsPattern(name) {
		v.source = fromPatternTable
		if !known {
			f.patterns = append(f.patterns, name)
		}
	}
	if err := checkHeader(st, name, fmt.Sprintf("%s:%d", f.path.text, st.line)); err != nil {
		s.problem = cmp.Or(s.problem, err)
	} else {
		s.add(st, 2, v)
	}
	f.circuits[name] = s
}

func checkHeader(st statement, name, at string) error {
	switch nameErr := breaker.CheckPattern(name); {
	case canonical(st.path[0]) != circuitTable:
		return hint.With(fmt.Errorf("%s: unknown table %.60q", at, st.path[0]), "write %s", headerOf(name))
	case st.path[1] != name:
		return hint.With(fmt.Errorf("%s: a dot in the name %.200q begins another table", at, name), "quote the name: %s", headerOf(name))
	case nameErr != nil:
		return fmt.Errorf("%s: the name %.60q %w", at, name, nameErr)
	}
	return nil
}

func headerOf(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" || name == "" {
		name = strconv.Quote(name)
	}
	return "[circuit." + name + "]"
}

// readTop takes a statement that is in none of cb's tables.
func (f *File) readTop(st statement) (err error) {
	v := value{source: fromFileTop, key: strings.Join(st.path, "."), path: f.path.text, line: st.line}
	_, isSetting := find(st.path[len(st.path)-1])
	switch {
	case canonical(v.key) == wholeHost && st.value != nil:
		return f.readWholeHost(st, v)
	case canonical(v.key) != Store && isSetting:
		return hint.With(fmt.Errorf("%s is in no table that takes it", v.place()), "put it under [defaults] or [circuit.NAME]")
	case canonical(v.key) != Store || st.value == nil:
		unknown := hint.With(fmt.Errorf("%s:%d: unknown key or table %.60q", v.path, v.line, v.key), "the file takes store, whole-host, [defaults] and [circuit.NAME]")
		return hint.Near(unknown, st.path[0], []string{Store, wholeHost, defaultsTable, circuitTable})
	case f.store.line != 0:
		return fmt.Errorf("%s repeats line %d", v.place(), f.store.line)
	}
	if v.text, err = flagText(st.value, Shell); err == nil {
		err = checkPath(nil, v.text)
	}
	if err != nil {
		return fmt.Errorf("%s %w", v.place(), err)
	}
	f.store = v
	return nil
}

// add takes a statement whose key begins at the given depth, and keeps the first
// mistake. The value has its place filled in but for the key and the line.
func (s *section) add(st statement, depth int, v value) {
	v.key, v.line = strings.Join(st.path[depth:], "."), st.line
	// Commands that make no call need these, whatever else is wrong.
	if key := canonical(v.key); s.problem != nil && key != StoreTimeout && key != Alert && key != AlertCommand && key != remind {
		return
	}
	err := st.check(v.path, v.table)
	if err == nil && len(st.path) == depth {
		err = s.open(st, v)
	} else if err == nil {
		err = s.set(st, v)
	}
	s.problem = cmp.Or(s.problem, err)
}

// open takes the table's own header. TOML tells letter cases apart, and cb does not.
func (s *section) open(st statement, v value) error {
	if !st.isTable() {
		return fmt.Errorf("%s:%d: %s must be a table", v.path, v.line, st.path[0])
	}
	st.repeats, s.header = s.header, st.line
	return st.check(v.path, v.table)
}

func (s *section) set(st statement, v value) (err error) {
	setting, known := find(v.key)
	earlier, repeated := s.values[setting.Name]
	switch {
	case canonical(st.path[len(st.path)-1]) == wholeHost:
		return hint.With(fmt.Errorf("%s is not a key of a table", v.place()), "move it above the first table")
	case !known || st.value == nil:
		v.key = fmt.Sprintf("%.60q", v.key)
		return hint.Near(fmt.Errorf("%s is an unknown key", v.place()), canonical(st.path[len(st.path)-1]), keys())
	case setting.Name == Store:
		return hint.With(fmt.Errorf("%s is not a key of a table", v.place()), "move it above the first table")
	case setting.flagOnly:
		return hint.With(fmt.Errorf("%s is not a key of a table", v.place()), "give --%s on the command line", setting.Name)
	case v.source == fromDefaultsTable && (setting.Name == show || setting.Name == quiet):
		return hint.With(fmt.Errorf("%s would swallow the output of every job, as in `cb run -- dump | gzip`", v.place()), "set it under [circuit.NAME]")
	case repeated:
		return hint.With(fmt.Errorf("%s repeats %s on line %d", v.place(), earlier.key, earlier.line), "keep one of them")
	}
	if v.text, err = flagText(st.value, setting.Kind); err != nil {
		return fmt.Errorf("%s %w", v.place(), err)
	}
	if s.values == nil {
		s.values = layer{}
	}
	s.values[setting.Name] = v
	return nil
}

func find(key string) (Setting, bool) {
	key, settings := canonical(key), Table()
	if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Name == key }); i >= 0 {
		return settings[i], true
	}
	return Setting{}, false
}

func keys() (names []string) {
	for _, setting := range Table() {
		if !setting.flagOnly {
			names = append(names, setting.Name)
		}
	}
	return names
}
