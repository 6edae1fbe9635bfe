package match

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"cb/internal/job/secret"
)

// search feeds the text to a stream in chunks of random sizes.
func search(rules *Rules, stderr bool, text string, dice *rand.Rand) (line string, found bool) {
	s := rules.Search()
	stream := s.Stream(stderr)
	for len(text) > 0 {
		size := 1 + dice.IntN(len(text))
		_, _ = stream.Write([]byte(text[:size]))
		text = text[size:]
	}
	stream.Close()
	return s.Result(func() *secret.Set { return nil })
}

func rulesOf(expressions ...string) *Rules {
	var compiled []*regexp.Regexp
	for _, e := range expressions {
		compiled = append(compiled, regexp.MustCompile(e))
	}
	return NewRules(compiled, false)
}

func TestLines(t *testing.T) {
	long := strings.Repeat("x", longestLine)
	for _, tt := range []struct{ expression, text, want string }{
		{"^ERROR", "no ERROR\nERROR: one\nERROR: two\n", "ERROR: one"},
		{"failed$", "it failed\r\nbye\n", "it failed"},
		{"failed$", "ok\nit failed", "it failed"},
		{"a\nb", "a\nb\n", ""},
		{"y", long + "y\n", ""},
		{"y$", long[1:] + "yz\n", long[:shownBytes]},
		{"y", long + long + "\ny\n", "y"},
		{"(?i)disk", "DI\u017f\u212a\n", "DI\u017f\u212a"},
		{"é", strings.Repeat("x", shownBytes-1) + "é\n", long[:shownBytes-1]},
	} {
		line, found := search(rulesOf(tt.expression), false, tt.text, rand.New(rand.NewPCG(1, 2)))
		if line != tt.want || found != (tt.want != "") {
			t.Errorf("%q in %.40q: %.40q, %v", tt.expression, tt.text, line, found)
		}
	}
}

func TestAnythingOnStderr(t *testing.T) {
	rules, dice := NewRules(nil, true), rand.New(rand.NewPCG(1, 2))
	if rules.Search().Stream(false) != nil {
		t.Error("stdout is searched")
	}
	for text, want := range map[string]string{"": "", "\n": "", "\nwarning\nmore": "warning"} {
		if line, found := search(rules, true, text, dice); line != want || found != (text != "") {
			t.Errorf("%q gives %q, %v", text, line, found)
		}
	}
}

func TestTheFinderMissesNoLiteralOfAnyLengthAtAnyPlace(t *testing.T) {
	for length := 1; length <= 12; length++ {
		literal := "abcdefghijkl"[:length]
		f := newFinder([][]byte{[]byte(literal), []byte("another literal")}, true)
		for place := range 20 {
			for _, after := range []string{"", "....."} {
				text := strings.Repeat(".", place) + strings.ToUpper(literal) + after
				if at := f.find([]byte(text)); at < place || at >= place+length {
					t.Errorf("%q in %q: at %d", literal, text, at)
				}
			}
		}
	}
}

func TestTheShortcutsFindWhatMatchingEveryLineFinds(t *testing.T) {
	atoms := strings.Fields(`a b ab K s é É \x{FFFD} . ^ $ | | (ab|bK) (?i) (?i:Ab) a* (ab)+ (b){0,2} (sa){2} [ab] \b`)
	letters := []string{"a", "b", "A", "B", "k", "K", "\u212a", "s", "é", "É", "\xff", "\n", "\n", "\r\n"}
	dice := rand.New(rand.NewPCG(3, 4))
	random := func(from []string, most int) (text string) {
		for range 1 + dice.IntN(most) {
			text += from[dice.IntN(len(from))]
		}
		return text
	}
	for range 5000 {
		rules, text := rulesOf(random(atoms, 5), random(atoms, 5)), random(letters, 30)
		want, wantFound := "", false
		for line := range strings.Lines(text) {
			line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			if want == "" && (rules.patterns[0].expression.MatchString(line) || rules.patterns[1].expression.MatchString(line)) {
				want, wantFound = strings.ToValidUTF8(line, ""), true
			}
		}
		if got, found := search(rules, false, text, dice); got != want || found != wantFound {
			t.Fatalf("%v or %v in %q: %q, want %q", rules.patterns[0].expression, rules.patterns[1].expression, text, got, want)
		}
	}
}
