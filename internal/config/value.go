package config

import (
	"fmt"
	"strings"

	"cb/internal/hint"
)

// source is where a value came from. A later one overrides an earlier one.
type source int

const (
	fromDefault source = iota
	fromDefaultsTable
	fromPatternTable
	fromCircuitTable
	fromFileTop
	fromEnvironment
	fromFlag
)

// value is a setting as someone wrote it.
type value struct {
	text   string
	source source
	key    string // in the writer's spelling: a flag, a key or a variable
	path   string // of the file
	line   int
	table  string // its header, such as "[defaults]"
	rank   int    // of its source among those that apply; a higher one wins
	secret bool   // no message may quote it
}

func (v value) isFromTable() bool {
	return fromDefaultsTable <= v.source && v.source <= fromCircuitTable
}

// layer is the values of one source, by the setting's name.
type layer map[string]value

// place names the setting and where it was written.
func (v value) place() string {
	switch v.source {
	case fromFlag:
		return "--" + v.key
	case fromDefault:
		return "the default --" + v.key
	case fromEnvironment:
		return v.key
	case fromFileTop:
		return fmt.Sprintf("%s:%d: %s", v.path, v.line, v.key)
	default:
		return fmt.Sprintf("%s:%d: %s %s", v.path, v.line, v.table, v.key)
	}
}

// String quotes the value in its place.
func (v value) String() string {
	if v.secret {
		return v.place()
	}
	return v.place() + " " + hint.Quote(strings.ReplaceAll(v.text, listSeparator, ", "))
}

// errorf makes an error of words that follow the quoted value.
func (v value) errorf(format string, args ...any) error {
	return fmt.Errorf("%s "+format, append([]any{v}, args...)...)
}

// origin says in brief where the value came from.
func (v value) origin() string {
	switch v.source {
	case fromDefault:
		return "default"
	case fromFlag, fromEnvironment:
		return v.place()
	case fromFileTop:
		return fmt.Sprintf("config file, line %d", v.line)
	default:
		return fmt.Sprintf("%s, line %d", v.table, v.line)
	}
}
