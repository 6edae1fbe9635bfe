package hint

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAHintSurvivesWrapping(t *testing.T) {
	cause := errors.New("cause")
	err := fmt.Errorf("context: %w", With(cause, "try %d", 2))
	if Of(err) != "try 2" || !errors.Is(err, cause) || err.Error() != "context: cause" {
		t.Errorf("got %q with hint %q", err, Of(err))
	}
}

func TestNear(t *testing.T) {
	known := []string{"backup", "backup.sh-1a2b3c4d", "threshold", "db"}
	for typed, want := range map[string]string{
		"bakup":                    `did you mean "backup"?`,
		"DB":                       `did you mean "db"?`,
		"treshhold":                `did you mean "threshold"?`,
		"backup.sh":                `did you mean "backup" or "backup.sh-1a2b3c4d"?`,
		"mail":                     "",
		strings.Repeat("x", 1<<20): "",
	} {
		if got := Of(Near(errors.New("unknown"), typed, known)); got != want {
			t.Errorf("hint for %.20q = %q, want %q", typed, got, want)
		}
	}
}

func TestQuoteHidesAPasswordHoweverLong(t *testing.T) {
	if got := Quote("redis://me:p@s s" + strings.Repeat("x", 300) + "@host"); got != `"redis://xxxxx@host"` {
		t.Errorf("got %s", got)
	}
}
