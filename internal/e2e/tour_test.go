package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// The blocks of the first page follow one another in one shell.
func TestTheTourDoesWhatItSays(t *testing.T) {
	r := newRig(t)
	p := r.command("sh", "-euc", strings.Join(blocks(t, "sh tour"), "")).begin().exits(0)
	equal(t, "exit codes", strings.Join(regexp.MustCompile(`(?m)^exit \d+$`).FindAllString(p.stdout.String(), -1), ", "), "exit 7, exit 7, exit 7, exit 75")
	equal(t, "cb logs shows the error", strings.Contains(p.stdout.String(), "\nno route to the feed\n"), true)
	equal(t, "alerts", regexp.MustCompile(`(?s)test alert.*circuit opened.*no route to the feed.*recovered`).MatchString(r.read("alerts.txt")), true)
	equal(t, "state", r.circuits("feed")[0].State, "closed")
}
