package config

import (
	"fmt"
	"testing"

	"cb/internal/test/testbed"
)

func TestALineTakesLittleFromTablesForEveryRun(t *testing.T) {
	const keys, quiet = "\nthreshold = 5\ntimeout = \"1h\"\nobserve = false\n", "quiet = true"
	for text, want := range map[string]string{
		"":                                  "threshold 3, timeout 0s, observe true, show changes, held back false",
		"[defaults]" + keys:                 "threshold 5, timeout 0s, observe true, show changes, held back false",
		`[circuit."*"]` + keys + quiet:      "threshold 5, timeout 0s, observe true, show changes, held back false",
		`[circuit."cron/*"]` + keys + quiet: "threshold 5, timeout 1h0m0s, observe false, show failures, held back true",
		`[circuit."cron/j"]` + keys + quiet: "threshold 5, timeout 1h0m0s, observe false, show failures, held back true",
	} {
		s, err := loadHere(given(t, text, ""), Run, Circuit{Name: "cron/j", Line: true})
		testbed.Must(t, err)
		got := fmt.Sprintf("threshold %d, timeout %v, observe %v, show %s, held back %v", s.Threshold, s.Timeout, s.Observe, s.Show, s.Capture)
		if got != want || s.Keep != KeepFailures || !s.IgnoreExit[75] {
			t.Errorf("%q: got %s, and keeps %s; want %s", text, got, s.Keep, want)
		}
	}
}
