package breaker

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestOnlyTheStarIsSpecial(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"db/*", "db/a/b"}: true, {"*", "x"}: true, {"a*", "a"}: true, {"*a*a", "aa"}: true, {"a**b", "ab"}: true, {"db?", "db?"}: true,
		{"db?", "dbx"}: false, {"[ab]*", "a"}: false, {"a*a", "a"}: false, {`a\*`, "ab"}: false, {"DB*", "db"}: false, {"a", "ab"}: false,
		{strings.Repeat("a*", 99) + "b", strings.Repeat("a", 200)}: false, // backtracking would never end
	} {
		equal(t, pair[0]+" on "+pair[1], Match(pair[0], pair[1]), want)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("a*b*.", "aab.b.")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		got := Match(pattern, name)
		if utf8.ValidString(pattern) && utf8.ValidString(name) && len(pattern) <= maxName {
			parts := strings.Split(pattern, "*")
			for i := range parts {
				parts[i] = regexp.QuoteMeta(parts[i])
			}
			equal(t, "match", got, regexp.MustCompile(`(?s)\A`+strings.Join(parts, ".*")+`\z`).MatchString(name))
		}
	})
}
