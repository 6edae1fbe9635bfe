package config

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"cb/internal/hint"
)

// statement is a table's header, or a key with its value. It is valid until the
// next one is read.
type statement struct {
	path   []string       // from the top of the file
	header int            // how much of the path is the header's
	value  *unstable.Node // nil for a header
	line   int
}

// maxDepth is deeper than any path that means something to cb.
const maxDepth = 16

// document reads TOML one statement at a time. toml.Unmarshal would lose the line
// numbers, and takes time that grows with the square of the number of tables.
type document struct {
	unstable.Parser
	line, offset int
}

// statements gives an inline table as the keys that it holds.
func (d *document) statements(data []byte) iter.Seq[statement] {
	return func(yield func(statement) bool) {
		d.Reset(slices.Clip(data))            // the parser places an error by the capacity
		header := make([]string, 0, maxDepth) // every path is built in this one array
		for more := true; more && d.NextExpression(); {
			if node := d.Expression(); node.Kind == unstable.KeyValue {
				more = d.assign(header, len(header), node, yield)
			} else {
				header = d.extend(header[:0], node)
				more = yield(statement{path: header, header: len(header), line: d.line + 1})
			}
		}
	}
}

func (d *document) assign(parent []string, header int, node *unstable.Node, yield func(statement) bool) bool {
	path := d.extend(parent, node)
	if node.Value().Kind != unstable.InlineTable {
		return yield(statement{path, header, node.Value(), d.line + 1})
	}
	for children := node.Value().Children(); children.Next(); {
		if !d.assign(path, header, children.Node(), yield) {
			return false
		}
	}
	return true
}

// extend adds a node's key to a path, and counts the lines up to it.
func (d *document) extend(path []string, node *unstable.Node) []string {
	for parts := node.Key(); parts.Next() && len(path) < maxDepth; {
		part := parts.Node()
		path = append(path, string(part.Data))
		if offset := int(part.Raw.Offset); offset > d.offset {
			d.line, d.offset = d.line+bytes.Count(d.Data()[d.offset:offset], []byte("\n")), offset
		}
	}
	return path
}

// syntaxError gives the line and not its text, which may hold a password.
func (d *document) syntaxError(path string) error {
	cause, ok := errors.AsType[*unstable.ParserError](d.Error())
	if !ok {
		return d.Error()
	}
	line := d.Shape(d.Range(cause.Highlight)).Start.Line
	return hint.With(fmt.Errorf("%s:%d: not valid TOML: %s", path, line, cause.Message),
		`the file is UTF-8, with lines such as [circuit.backup] and timeout = "2h"; text and times need straight quotes`)
}

// flagText writes a TOML value as it would be typed after a flag.
func flagText(node *unstable.Node, kind Kind) (string, error) {
	text := string(node.Data)
	switch {
	case node.Kind == unstable.String:
		return text, nil
	case kind == Shell:
		return "", errors.New("must be text in quotes")
	case node.Kind == unstable.Array && kind == Codes:
		var items []string
		for children := node.Children(); children.Next(); {
			item, err := flagText(children.Node(), "item")
			if err != nil {
				return "", errors.New("must be a list of codes")
			}
			items = append(items, item)
		}
		return strings.Join(items, ","), nil
	case node.Kind == unstable.Array, node.Kind == unstable.InlineTable:
		return "", errors.New("takes one value, not a list")
	case node.Kind == unstable.Integer && slices.Contains([]string{"0x", "0o", "0b"}, text[:min(2, len(text))]):
		if n, err := strconv.ParseInt(text, 0, 64); err == nil {
			text = strconv.FormatInt(n, 10)
		}
	}
	return strings.ReplaceAll(text, "_", ""), nil
}
