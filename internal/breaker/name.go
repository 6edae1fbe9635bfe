package breaker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"cb/internal/human"
)

const maxName = 200

// CheckName says what is wrong with a circuit's name, in words that follow it.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxName:
		return fmt.Errorf("is longer than %d bytes", maxName)
	case !utf8.ValidString(name):
		return errors.New("is not UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("has a control character")
	case strings.Contains(name, "*"):
		return errors.New(`has a "*"`)
	case name[0] == '-':
		return errors.New(`begins with "-"`)
	}
	return nil
}

// IsLineName reports whether a name has the form that cb -c gives to a crontab line:
// cron/PROGRAM-HASH.
func IsLineName(name string) bool {
	const hashSize = 8
	dash := strings.LastIndexByte(name, '-')
	return strings.HasPrefix(name, "cron/") && dash == len(name)-1-hashSize && strings.Trim(name[dash+1:], "0123456789abcdef") == ""
}

// DeriveName gives a valid name to any command line run in dir. State is stored
// under it, so the result for a given input must never change.
func DeriveName(dir string, args []string) string {
	sum := sha256.Sum256([]byte(dir + "\x00" + strings.Join(args, "\x00")))
	suffix := fmt.Sprintf("-%x", sum[:4])
	base := strings.Map(func(r rune) rune {
		if r == '*' || r == utf8.RuneError || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, path.Base(args[0]))
	if base[0] == '-' {
		base = "_" + base[1:]
	}
	return human.Head(base, maxName-len(suffix)) + suffix
}
