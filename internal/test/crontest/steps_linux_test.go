package crontest

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed/rig"
)

func linesAreJudgedByTheirSteps(t *testing.T, d daemon, u user) {
	h, ticks := newHost(t, u), nextTicks()
	h.writeScript("bin/dump", "echo rows; echo access denied >&2; exit 2")
	lock, err := os.OpenFile(h.Path("taken"), os.O_CREATE|os.O_RDWR, 0o644)
	must(t, err)
	defer lock.Close()
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	jobs := []struct{ name, line, verdict, kept string }{
		{"pipe", "bin/dump 2>/dev/null | gzip >dump.gz", "failure step dump", "access denied"},
		{"list", "bin/dump >>dump.log 2>&1; touch tidied", "failure step dump", "dump.log"},
		{"guard", "test -d mount && bin/dump", "skipped guard", ""},
		{"lock", "flock -n taken bin/dump", "skipped overlap", ""},
		{"fine", "seq 100000 | head -n 1 >first", "success", ""},
	}
	var crontab strings.Builder
	for _, job := range jobs {
		fmt.Fprintf(&crontab, "%s CB_NAME=%s; %s\n", ticks.fields(), job.name, job.line)
	}
	h.start(d, "SHELL="+rig.Binary+"\n"+crontab.String())
	ticks.sleepPast(1)

	for _, job := range jobs {
		var history []struct{ Outcome, Reason, Step string }
		must(t, json.Unmarshal(h.CB("history", "--json", job.name).Exits(0).Printed.Bytes(), &history))
		rig.Equal(t, job.line, strings.TrimSpace(strings.Trim(fmt.Sprint(history), "[{}]")), job.verdict)
		if job.kept != "" {
			rig.AlertHas(t, h.CB("logs", job.name).Exits(0).Printed.String(), job.kept)
		}
	}
	rig.Equal(t, "the files", h.Read("dump.log")+h.Read("first"), "rows\naccess denied\n1\n")
	rig.Equal(t, "letters", len(h.letters()), 0)
}
