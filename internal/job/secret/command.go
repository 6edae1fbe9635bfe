package secret

import (
	"os"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// word is an argument as the program gets it, and as it was written.
type word struct {
	text, written string
	gap           string // what was written between the word before and this one
	expands       bool   // it has a $ or a backquote that the shell expands
}

// AddArgs notes the secrets that a command is given.
func (s *Set) AddArgs(args []string) {
	words := make([]word, len(args))
	for i, arg := range args {
		words[i] = word{text: arg, written: arg, gap: " "}
	}
	s.addCommand(words, 0)
}

// AddScript notes the secrets that shell code assigns or passes on.
func (s *Set) AddScript(code string) { s.addScript(code, 0) }

func (s *Set) addScript(code string, depth int) {
	for _, words := range commandsOf(code) {
		s.addCommand(words, depth)
	}
}

func (s *Set) addCommand(words []word, depth int) {
	const maxDepth = 4 // of scripts within arguments, as with sh -c or ssh
	var isMySQL, isCurl bool
	for i, w := range words {
		before := ""
		if i > 0 {
			before = words[i-1].text
		}
		name, value, assigns := strings.Cut(w.text, "=")
		_, header, isHeader := strings.Cut(strings.ToLower(w.text), "authorization:")
		switch {
		case before == "-c" && strings.Contains(w.text, " "): // it is code
		case assigns && syntax.ValidName(name) && !w.expands && !isSecretName(name):
			s.assign(name, value)
		case assigns && (syntax.ValidName(name) && isSecretName(name) || isSecretOption(name)):
			s.addValue("", w, len(name)+1)
		case assigns && name == "--env" && isSecretName(strings.Split(value, "=")[0]):
			s.addValue("", w, len(name)+1+strings.Index(value, "=")+1)
		case isSecretOption(before) && !strings.HasPrefix(w.text, "-"):
			s.addValue(words[i-1].written+w.gap, w, 0)
		case isMySQL && strings.HasPrefix(w.text, "-p"):
			s.addValue("", w, len("-p"))
		case isCurl && (isUserOption(before) || isUserOption(name) || strings.HasPrefix(w.text, "-u")) && strings.Contains(w.text, ":"):
			s.addValue("", w, strings.Index(w.text, ":")+1)
		case isHeader && len(header) <= len(w.text):
			s.addValue("", w, len(w.text)-len(strings.TrimLeft(header, " ")))
			if token := strings.LastIndexByte(w.text, ' ') + 1; token > len(w.text)-len(header) {
				s.addValue("", w, token) // without its scheme, such as Bearer
			}
		}
		s.addURLs(w.text)
		program := path.Base(w.text)
		isMySQL = isMySQL || strings.HasPrefix(program, "mysql") || strings.HasPrefix(program, "maria")
		isCurl = isCurl || program == "curl"
		if depth < maxDepth && strings.ContainsAny(w.text, " \t\n") {
			s.addScript(w.text, depth+1)
		}
	}
}

func isSecretOption(text string) bool {
	return strings.HasPrefix(text, "--") && !strings.HasPrefix(text, "--no-") && !strings.Contains(text, "=") && isSecretName(text)
}

// isUserOption knows curl's --user, and its -u at the end of other short options.
func isUserOption(text string) bool {
	return text == "--user" || text == "--proxy-user" ||
		strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "--") && strings.HasSuffix(strings.ToLower(text), "u")
}

// addValue notes that the end of a word, from an offset on, is a secret.
func (s *Set) addValue(lead string, w word, from int) {
	value := w.text[from:]
	if w.expands {
		if expanded := os.Expand(value, func(name string) string { return s.variables[name] }); !strings.ContainsAny(value, "`(") && expanded != "$" {
			s.add(lead+w.text[:from], expanded)
		}
		if strings.HasPrefix(value, "$") || strings.HasPrefix(value, "`") || strings.Contains(value, " $") {
			return // what is written only says where the secret is
		}
	}
	if isPath(value) {
		return
	}
	s.add(lead+w.text[:from], value)
	if w.written != w.text { // quotes and backslashes can stand anywhere in it
		at := 0
		for _, c := range []byte(w.text[:from]) {
			at += strings.IndexByte(w.written[at:], c) + 1
		}
		written := strings.TrimLeft(w.written[at:], `'"`)
		s.add(lead+w.written[:len(w.written)-len(written)], strings.TrimRight(written, `'"`))
	}
}

// commandsOf splits shell code into commands and their words. It is no parser, since it must also
// find the secrets in code that no shell would take.
func commandsOf(code string) (commands [][]word) {
	var words []word
	for gap := 0; gap < len(code); gap++ {
		switch c := code[gap]; {
		case c == '#' && len(words) == 0:
			comment, _, _ := strings.Cut(code[gap:], "\n")
			gap += len(comment)
		case strings.IndexByte(";&|()\n", c) >= 0:
			commands, words = append(commands, words), nil
		case strings.IndexByte(" \t\r<>", c) < 0:
			w := nextWord(code[gap:])
			w.gap = code[len(strings.TrimRight(code[:gap], " \t")):gap]
			words, gap = append(words, w), gap+len(w.written)-1
		}
	}
	return append(commands, words)
}

func nextWord(code string) (w word) {
	var text []byte
	var quote byte
	i := 0
	for ; i < len(code) && (quote != 0 || strings.IndexByte(";&|()<> \t\r\n", code[i]) < 0); i++ {
		switch c := code[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == '\\' && i+1 < len(code) && (quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", code[i+1]) >= 0):
			i++
			text = append(text, code[i])
		default:
			w.expands = w.expands || quote != '\'' && (c == '$' || c == '`')
			text = append(text, c)
		}
	}
	w.text, w.written = string(text), code[:i]
	return w
}
