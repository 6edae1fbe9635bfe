package jobs

import (
	"strings"
	"testing"
)

func TestALineWithABarePercentSaysWhyItIsNotWatchedYet(t *testing.T) {
	home(t)
	for line, want := range map[string]bool{`0 4 * * * date +%F`: true, `0 4 * * * date +\%F`: false} {
		why := read(t, "SHELL=$HERE/bin/cb\n"+line, false).Jobs[0].WhyNotWatched()
		if strings.HasPrefix(why, "until it has run") != want || !want && why != "" {
			t.Errorf("%s is not watched %q", line, why)
		}
	}
}
