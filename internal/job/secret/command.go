package secret

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const maxDepth = 4 // of scripts within arguments, as with sh -c or ssh

// AddArgs notes the secrets that a command is given.
func (s *Set) AddArgs(args []string) {
	words := make([]word, len(args))
	for i, arg := range args {
		words[i] = word{text: arg, written: arg, gap: " "}
	}
	s.follow(words)
	s.addCommand(words, 0)
}

// AddScript notes the secrets that shell code assigns or passes on.
func (s *Set) AddScript(code string) { s.addScript(code, 0) }

func (s *Set) addScript(code string, depth int) {
	for _, words := range commandsOf(s.withPlaceholders(code, depth)) {
		expanded := s.expandAll(words)
		s.follow(expanded)
		if s.addCommand(words, depth); !slices.Equal(expanded, words) {
			s.addCommand(expanded, depth)
		}
	}
}

func (s *Set) addCommand(words []word, depth int) {
	var isMySQL, isCurl bool
	for i, w := range words {
		before := ""
		if i > 0 {
			before = words[i-1].text
		}
		name, value, assigns := strings.Cut(w.text, "=")
		field, _, _ := strings.Cut(w.text, ":")
		_, header, isHeader := strings.Cut(strings.ToLower(w.text), "authorization:")
		switch {
		case before == "-c" && strings.Contains(w.text, " "): // it is code
		case assigns && syntax.ValidName(name):
			if !w.expands {
				s.variables[name] = value
			}
			if isSecretName(name) {
				s.addValue("", w, len(name)+1)
			}
		case assigns && (isSecretOption(name) || strings.HasPrefix(name, "-D") && isSecretName(name)):
			s.addValue("", w, len(name)+1)
		case assigns && name == "--env" && isSecretName(strings.Split(value, "=")[0]):
			s.addValue("", w, len(name)+1+strings.Index(value, "=")+1)
		case isSecretOption(before) && !strings.HasPrefix(w.text, "-"):
			s.addValue(words[i-1].written+w.gap, w, 0)
		case isMySQL && strings.HasPrefix(w.text, "-p"):
			s.addValue("", w, len("-p"))
		case isCurl && (isUserOption(before) || isUserOption(name) || strings.HasPrefix(w.text, "-u")) && strings.Contains(w.text, ":"):
			s.addValue("", w, strings.Index(w.text, ":")+1)
		case (before == "-H" || before == "--header") && isSecretName(field) && field != w.text:
			s.addValue("", w, len(w.text)-len(strings.TrimLeft(w.text[len(field)+1:], " ")))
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
	// Where a value is expanded, what is written only says where the secret is.
	if w.expands && (isReference(value) || strings.Contains(value, " $")) || isPath(value) {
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

func isReference(value string) bool {
	return strings.HasPrefix(value, "$") || strings.HasPrefix(value, "`")
}
