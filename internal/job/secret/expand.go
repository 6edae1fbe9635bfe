package secret

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// A secret often reaches its program through a variable or a file. This file guesses what the shell
// will make of those. A wrong guess only masks a word too many, or leaves one that was unknown anyway.

// The limits keep the work small, whatever the files hold.
const (
	mostExpanded = 256 << 10 // bytes, of all expansions together
	mostFolders  = 16
	mostSourced  = 32
)

// files is what a Set needs in order to read those that shell code names.
type files struct {
	read    func(name string) string
	folders []string // each that the shell may be in; "" is the current one
	sourced map[string]bool
	marked  []string // the names that markFiles has taken out
}

// ReadFiles lets the set look into the files that the code added from now on sources or prints.
// The function gives a file's text, or "".
func (s *Set) ReadFiles(read func(name string) string) {
	s.files = &files{read: read, folders: []string{""}, sourced: map[string]bool{}}
	s.source(s.variables["BASH_ENV"])
}

var substitution = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\\$\\([^()]*\\)|`[^`]*`") })

// markFiles puts ${%N} in the place of each substitution that prints a file, such as $(cat FILE).
func (s *Set) markFiles(code string) string {
	if s.files == nil || !strings.Contains(code, "$(") && !strings.Contains(code, "`") {
		return code
	}
	return substitution().ReplaceAllStringFunc(code, func(found string) string {
		inner := strings.Trim(found, "$()` ")
		words, printers := commandsOf(inner)[0], []string{"cat", "head", "grep", "egrep", "xargs", "tr"}
		if len(words) == 0 || inner[0] != '<' && !slices.Contains(printers, path.Base(words[0].text)) {
			return found
		}
		s.files.marked = append(s.files.marked, words[len(words)-1].text)
		return "${%" + strconv.Itoa(len(s.files.marked)-1) + "}"
	})
}

// expandAll gives a command's words as its program gets them. Those that run a command stay as they are.
func (s *Set) expandAll(words []word) (expanded []word) {
	for _, w := range words {
		if !w.expands || strings.Contains(w.text, "$(") || strings.HasSuffix(w.text, "$") || strings.Contains(w.text, "`") {
			expanded = append(expanded, w)
			continue
		}
		name, _, _ := strings.Cut(w.text, "=")
		text := s.expand(w.text)
		fields := []word{{text: text}}
		if w.written == w.text && !syntax.ValidName(name) && strings.ContainsAny(text, " \n") {
			fields = slices.Concat(commandsOf(text)...)
		}
		for _, field := range fields {
			expanded = append(expanded, word{text: field.text, written: field.text, gap: " "})
		}
	}
	return expanded
}

func (s *Set) expand(text string) string {
	return os.Expand(text, func(parameter string) string {
		if s.expanded >= mostExpanded {
			return ""
		}
		value := s.valueOf(parameter)
		value = value[:min(len(value), mostExpanded/8)] // so that one large file leaves room for the rest
		s.expanded += len(value)
		return value
	})
}

// valueOf takes what stands between the braces of ${…}.
func (s *Set) valueOf(parameter string) string {
	if index, isFile := strings.CutPrefix(parameter, "%"); isFile && s.files != nil {
		i, _ := strconv.Atoi(index)
		if i < 0 || i >= len(s.files.marked) || strings.Contains(s.files.marked[i], "${%") {
			return ""
		}
		var text string
		for _, name := range s.places(s.expand(s.files.marked[i])) {
			text = cmp.Or(s.files.read(name), text)
		}
		return strings.TrimRight(text, "\r\n")
	}
	name, operation, _ := strings.Cut(parameter, ":")
	if s.variables[name] == "" && (strings.HasPrefix(operation, "-") || strings.HasPrefix(operation, "=")) && !strings.Contains(operation, "$") {
		s.assign(name, operation[1:])
	}
	return s.variables[name]
}

// follow reads the files that a command has its shell read.
func (s *Set) follow(words []word) {
	for i := 1; i < len(words) && s.files != nil; i++ {
		switch before, text := words[i-1].text, words[i].text; {
		case before == "cd" && len(s.files.folders) < mostFolders:
			s.files.folders = append(s.files.folders, s.places(text)...)
		case before == "source", before == "." && (i == 1 || slices.Contains([]string{"then", "else", "do", "{"}, words[i-2].text)):
			s.source(text)
		case slices.Contains([]string{"sh", "bash", "dash"}, path.Base(before)) && isLoginOption(text):
			for _, profile := range []string{"/etc/profile", "~/.bash_profile", "~/.profile"} {
				s.source(profile)
			}
		}
	}
}

func isLoginOption(text string) bool {
	return text == "--login" || strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "--") && strings.Contains(text, "l")
}

func (s *Set) source(file string) {
	for _, name := range s.places(file) {
		if s.files.sourced[name] || len(s.files.sourced) == mostSourced {
			continue
		}
		if code := s.files.read(name); code != "" {
			s.files.sourced[name] = true
			s.AddScript(code)
		}
	}
}

// places gives each path that a name may stand for.
func (s *Set) places(name string) (paths []string) {
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = s.variables["HOME"] + name[1:]
	}
	if path.IsAbs(name) || name == "" {
		return []string{name}
	}
	for _, folder := range s.files.folders {
		paths = append(paths, path.Join(folder, name))
	}
	return paths
}
