package secret

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A secret often lies in a file that a line sources, or prints with $(cat FILE).

// The limits keep the work small, whatever the files hold.
const (
	mostFolders = 16
	mostSourced = 32
)

// files is what a Set needs in order to read them.
type files struct {
	read    func(name string) string
	folders []string // each that the shell may be in; "" is the current one
	sourced map[string]bool
	printed []printed
}

// printed is a file that a substitution prints. It is read only if the result is a secret.
type printed struct {
	name   string
	isPart bool // a program such as grep picks from it
}

// ReadFiles lets the set look into the files that are named by what is added from now on. The function
// gives a file's text, or "".
func (s *Set) ReadFiles(read func(name string) string) {
	s.files = &files{read: read, folders: []string{""}, sourced: map[string]bool{}}
	s.Source(s.variables["BASH_ENV"])
}

// Source follows ReadFiles, and notes the secrets in a file of shell code.
func (s *Set) Source(file string) {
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

// follow reads the files that a command has its shell read.
func (s *Set) follow(words []word) {
	for i := 1; i < len(words) && s.files != nil; i++ {
		switch before, text := words[i-1].text, words[i].text; {
		case before == "cd" && len(s.files.folders) < mostFolders:
			s.files.folders = append(s.files.folders, s.places(text)...)
		case before == "source", before == "." && (i == 1 || slices.Contains([]string{"if", "then", "else", "do", "{", "!"}, words[i-2].text)):
			s.Source(text)
		case (before == "export" || before == "env") && s.files.find(text) != nil:
			s.Source(s.expand(s.files.find(text).name))
		case slices.Contains([]string{"sh", "bash", "dash"}, path.Base(before)) && isLoginOption(text):
			for _, profile := range []string{"/etc/profile", "~/.bash_profile", "~/.profile"} {
				s.Source(profile)
			}
		}
	}
}

func isLoginOption(text string) bool {
	return text == "--login" || strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "--") && strings.Contains(text, "l")
}

// A placeholder is the index of a printed file, after a byte that no code has.
const placeholder = "\x00"

var substitution = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\\$\\([^()]*\\)|`[^`]*`") })

// withPlaceholders puts one in the place of each substitution that only prints a file.
func (s *Set) withPlaceholders(code string, depth int) string {
	if s.files == nil || depth == maxDepth || !strings.Contains(code, "$(") && !strings.Contains(code, "`") {
		return code
	}
	return substitution().ReplaceAllStringFunc(code, func(found string) string {
		inner, file := strings.Trim(found, "$()` "), printed{}
		if strings.HasPrefix(inner, "<") { // bash's short form
			inner = "cat " + inner
		}
		for i, words := range commandsOf(inner) {
			if len(words) == 0 || !slices.Contains([]string{"cat", "head", "tr", "xargs", "grep", "egrep"}, path.Base(words[0].text)) {
				return found
			}
			if file.isPart = file.isPart || strings.HasSuffix(words[0].text, "grep"); i == 0 {
				file.name = words[len(words)-1].text
			}
		}
		s.addScript(inner, depth+1) // as for the words after xargs
		s.files.printed = append(s.files.printed, file)
		return placeholder + strconv.Itoa(len(s.files.printed)-1)
	})
}

// find gives nil unless the text is a placeholder.
func (f *files) find(text string) *printed {
	index, isPlaceholder := strings.CutPrefix(text, placeholder)
	if i, err := strconv.Atoi(index); f != nil && isPlaceholder && err == nil && i >= 0 && i < len(f.printed) {
		return &f.printed[i]
	}
	return nil
}

// resolve gives the contents for a placeholder, or "" if they are not known. Other values stay as they are.
func (s *Set) resolve(value string) string {
	file := s.files.find(value)
	if file == nil {
		return value
	}
	var text string
	for _, name := range s.places(s.expand(file.name)) {
		if !file.isPart && s.expanded < mostExpanded {
			text = cmp.Or(s.files.read(name), text)
		}
	}
	s.expanded += len(text)
	return strings.TrimRight(text[:min(len(text), mostExpanded)], "\r\n")
}
