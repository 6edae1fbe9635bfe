package secret

import "strings"

// word is an argument as the program gets it, and as it was written.
type word struct {
	text, written string
	gap           string // what was written between the word before and this one
	expands       bool   // it has a $ or a backquote that the shell expands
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
		case quote == 0 && strings.HasPrefix(code[i:], "$'"): // bash's quotes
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
