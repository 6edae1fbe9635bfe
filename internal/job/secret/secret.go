// Package secret finds the secrets of a job, and masks them in what cb stores or sends.
//
// Masking must come before any cut, or the cut could leave half of a secret that no longer matches.
package secret

import (
	"iter"
	"net/url"
	"os"
	"slices"
	"strings"

	"cb/internal/human"
)

// Mask stands in the place of a secret.
const Mask = "***"

// Margin is how much text on either side of a cut must be there to be masked with the rest. No
// single thing that is searched for is longer.
const Margin = 4 << 10

// shortest is the least length at which a value is masked wherever it stands. A shorter one would
// also hide words that only happen to be the same.
const shortest = 6

// Set is the secrets of one job. The nil Set knows only the passwords in URLs.
type Set struct {
	needles   []needle
	variables map[string]string // for values such as -p$PASS
	expanded  int               // how many bytes those have given
	files     *files            // nil unless they are read
}

// needle is a value that is a secret wherever it follows its lead.
type needle struct{ lead, value string }

// InEnvironment gives the secrets among variables, each of which is NAME=VALUE.
func InEnvironment(variables []string) *Set {
	s := &Set{variables: make(map[string]string, len(variables))}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		s.assign(name, value)
	}
	return s
}

func (s *Set) assign(name, value string) {
	if s.variables[name] = value; isSecretName(name) {
		s.add(name+"=", value)
	}
	s.addURLs(value)
}

// isSecretName takes the name of a variable or a long option.
func isSecretName(name string) bool {
	name = strings.ToUpper(name)
	has := func(part string) bool { return strings.Contains(name, part) }
	endsIn := func(part string) bool { return strings.HasSuffix(name, part) }
	return has("PASSW") || has("PASSPHRASE") || has("SECRET") || has("TOKEN") || endsIn("PASS") || endsIn("KEY") || endsIn("_PWD") || endsIn("-PWD")
}

// add notes a value that was given right after its lead.
func (s *Set) add(lead, value string) {
	if value = s.resolve(value); value == "" || isPath(value) {
		return
	}
	if len(value) < shortest {
		s.needles = append(s.needles, needle{lead, value})
		return
	}
	for part := range slices.Chunk([]byte(value), Margin) {
		if len(part) < shortest {
			part = []byte(value[len(value)-shortest:])
		}
		s.needles = append(s.needles, needle{value: string(part)})
	}
	if strings.Contains(value, "\n") { // a key's lines may be printed with something between them
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= shortest {
				s.add("", line)
			}
		}
	}
}

// isPath reports whether a value is a path whose first folder exists.
func isPath(value string) bool {
	if !strings.Contains(value, "/") {
		return false
	}
	first, _, _ := strings.Cut(value[1:], "/")
	info, err := os.Stat(value[:1] + first)
	return err == nil && info.IsDir() || strings.HasPrefix(value, "~/")
}

// addURLs notes the passwords of URLs, which a program may also print by themselves, and the values
// in a query or a form that have a secret's name.
func (s *Set) addURLs(text string) {
	if at := strings.IndexAny(text, "?&"); at >= 0 {
		for pair := range strings.FieldsFuncSeq(text[at:], func(c rune) bool { return strings.ContainsRune("?&;'\" \t\r\n", c) }) {
			if name, value, _ := strings.Cut(pair, "="); isSecretName(name) && name[0] != '-' && !isReference(value) {
				s.add(name+"=", value)
			}
		}
	}
	for start, end := range urlPasswords(text) {
		password := text[start:end]
		decoded, _ := url.PathUnescape(password) // "" if it is not encoded properly
		for _, value := range []string{password, decoded} {
			if len(value) >= shortest {
				s.add("", value)
			}
		}
	}
}

// urlPasswords yields the start and the end of the password in each SCHEME://USER:PASSWORD@HOST.
func urlPasswords(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := 0; ; {
			scheme := strings.Index(text[at:], "://")
			if scheme < 0 {
				return
			}
			at += scheme + len("://")
			address := text[at:min(at+Margin/2, len(text))]
			address, _, _ = strings.Cut(address, "://")
			if end := strings.IndexAny(address, " \t\r\n"); end >= 0 {
				address = address[:end]
			}
			user, rest, _ := strings.Cut(address, ":")
			// A password may hold an @ or a / that nobody encoded, but HOST:PORT/PATH@ is none.
			password, after, found := strings.Cut(rest, "@")
			port, _, hasSlash := strings.Cut(password, "/")
			if !found || strings.ContainsAny(user, "/[") || hasSlash && port != "" && strings.Trim(port, "0123456789") == "" {
				continue
			}
			host, _, _ := strings.Cut(after, "/")
			start := at + len(user) + 1
			if !yield(start, start+len(password)+strings.LastIndexByte(host, '@')+1) {
				return
			}
		}
	}
}

// Find says of each byte of a text whether it is part of a secret.
func (s *Set) Find(text string) (hidden []bool) {
	hidden = make([]bool, len(text))
	done := 0 // what overlaps an earlier find is not gone over again
	hide := func(start, end int) {
		for done = max(start, done); done < end; done++ {
			hidden[done] = true
		}
	}
	for start, end := range urlPasswords(text) {
		hide(start, end)
	}
	if s == nil {
		return hidden
	}
	for _, n := range s.needles {
		whole := n.lead + n.value
		done = 0
		for at := 0; ; at++ {
			found := strings.Index(text[at:], whole)
			if found < 0 {
				break
			}
			at += found
			hide(at+len(n.lead), at+len(whole))
		}
	}
	return hidden
}

// Masked gives a text with one Mask for each row of bytes that are hidden.
func Masked(text string, hidden []bool) string {
	var b strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			b.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			b.WriteString(Mask)
		}
	}
	return b.String()
}

// Text masks a whole text.
func (s *Set) Text(text string) string { return Masked(text, s.Find(text)) }

// Head masks the first so many bytes of a text, and drops the rest.
func (s *Set) Head(text string, limit int) string {
	return human.Head(Masked(text[:min(len(text), limit)], s.Find(text[:min(len(text), limit+Margin)])), limit)
}

// Tail is Head, for the end.
func (s *Set) Tail(text string, limit int) string {
	from := max(len(text)-limit, 0)
	return human.Tail(Masked(text[from:], s.Find(text)[from:]), limit)
}

// Args masks the arguments of a command, before they are quoted.
func (s *Set) Args(args []string) (masked []string) {
	hidden := s.Find(strings.Join(args, " "))
	for _, arg := range args {
		masked, hidden = append(masked, Masked(arg, hidden)), hidden[min(len(arg)+1, len(hidden)):]
	}
	return masked
}
