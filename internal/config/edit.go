package config

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Edit gives the text of a config file with whole-host on, and with these URLs as the alert of
// [defaults], as far as each is asked for. All its other text stays.
func Edit(path string, data []byte, turnsOnHost bool, alerts []string) ([]byte, error) {
	text, hasMark := strings.CutPrefix(string(data), "\ufeff")
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	mistake := checkText(path, text) // a new value may mend it
	if len(alerts) > 0 {
		text = setAlert(text, listOf(alerts), newline)
	}
	if at, isSet := findKey(text, wholeHost); turnsOnHost && isSet {
		text = replaceValue(text, at, "true")
	} else if turnsOnHost {
		text = wholeHost + " = true" + newline + text
	}
	if err := checkText(path, text); err != nil {
		return nil, cmp.Or(mistake, fmt.Errorf("the change would leave a mistake: %w", err))
	}
	if hasMark {
		text = "\ufeff" + text
	}
	return []byte(text), nil
}

func checkText(path, text string) error {
	f, err := Source{Getenv: os.Getenv}.parse(value{text: path, source: fromDefault}, []byte(text), func(string) bool { return true })
	if err != nil {
		return err
	}
	return f.Mistakes()
}

func listOf(urls []string) string {
	quoted := make([]string, len(urls))
	for i, url := range urls {
		quoted[i] = strconv.Quote(url)
	}
	if len(quoted) == 1 {
		return quoted[0]
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func setAlert(text, urls, newline string) string {
	if at, isSet := findKey(text, defaultsTable, Alert); isSet {
		return replaceValue(text, at, urls)
	}
	if at := inlineDefaults(text); at > 0 {
		rest := strings.TrimLeft(text[at:], " \t")
		if !strings.HasPrefix(rest, "}") {
			urls += ","
		}
		return text[:at] + " " + Alert + " = " + urls + " " + rest
	}
	line := Alert + " = " + urls + newline
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	var doc document
	for st := range doc.statements([]byte(text)) {
		if canonical(st.path[0]) != defaultsTable {
			continue
		}
		if st.value != nil { // a dotted key
			return st.path[0] + "." + line + text
		}
		end := doc.offset + strings.IndexByte(text[doc.offset:], '\n') + 1
		return text[:end] + line + text[end:]
	}
	if text != "" {
		text += newline
	}
	return text + "[" + defaultsTable + "]" + newline + line
}

// inlineDefaults gives the offset after the brace of defaults = {, or 0 if it is written otherwise.
func inlineDefaults(text string) int {
	var p unstable.Parser
	for p.Reset([]byte(text)); p.NextExpression() && p.Expression().Kind == unstable.KeyValue; {
		key := p.Expression().Key()
		if key.Next(); key.IsLast() && canonical(string(key.Node().Data)) == defaultsTable {
			at := int(key.Node().Raw.Offset)
			return at + strings.IndexByte(text[at:], '{') + 1
		}
	}
	return 0
}

// findKey gives the offset of the last part of a key.
func findKey(text string, path ...string) (offset int, isSet bool) {
	var doc document
	for st := range doc.statements([]byte(text)) {
		if st.value != nil && slices.EqualFunc(st.path, path, func(part, wanted string) bool { return canonical(part) == wanted }) {
			return doc.offset, true
		}
	}
	return 0, false
}

// replaceValue takes the offset of a key. The parser does not say where a list ends, so the old
// value is the shortest text after the key that is one.
func replaceValue(text string, key int, value string) string {
	start := len(text) - len(strings.TrimLeft(text[key+strings.IndexByte(text[key:], '=')+1:], " \t"))
	for end := start + 1; ; end++ {
		if end == len(text) || strings.IndexByte(" \t\r\n#,}", text[end]) >= 0 && isValue(text[start:end]) {
			return text[:start] + value + text[end:]
		}
	}
}

func isValue(text string) bool {
	var p unstable.Parser
	p.Reset([]byte("key = " + text))
	return p.NextExpression()
}
