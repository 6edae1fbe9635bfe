package linetest

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cb/internal/cron/crontab"
	"cb/internal/test/testbed/sandbox"
)

var packages = flag.String("packages", "", "a folder with a folder for each of some Debian packages, as dpkg -x unpacks them")

// Each line runs with its package's programs replaced by stubs that succeed, with systemd and without.
func TestHealthyLinesOfDebiansPackagesDoNotFail(t *testing.T) {
	if *packages == "" {
		t.Skip("needs -packages")
	}
	h := sandbox.New(t)
	var lines []*crontab.Line
	for _, pattern := range []string{"crontab", "cron.d/[a-z]*", "cron.daily/[a-z0-9]*", "default/*"} {
		files, err := filepath.Glob(filepath.Join(*packages, "*/etc", pattern))
		must(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(t, err)
			h.Write(file[strings.LastIndex(file, "/etc/"):], string(text), 0o755)
			stubPrograms(h, string(text))
			if pattern == "crontab" || strings.HasPrefix(pattern, "cron.d/") {
				more, err := crontab.Parse(string(text), crontab.Format{Dialect: &crontab.Dialects()[0], System: true})
				must(t, err)
				lines = append(lines, slices.DeleteFunc(more, func(l *crontab.Line) bool { return !l.IsJob })...)
			}
		}
	}
	stubPrograms(h, "/usr/local/bin/php /usr/local/bin/perl /usr/local/bin/debian-sa1 /usr/local/bin/sleep /usr/local/bin/start-stop-daemon")
	h.Stdout("mkdir -p /var/log/cacti /var/cache/man /etc/cron.hourly /etc/cron.weekly /etc/cron.monthly")
	// Some scripts need files that only their package's installation makes, so they are not healthy here.
	t.Log("left out, since they fail without cb:", strings.Fields(h.Stdout(`for s in /etc/cron.daily/*; do $s >/dev/null 2>&1 || { echo $s; rm $s; }; done`)))

	outcomes := map[string]int{}
	for _, change := range []string{"true", "rm -f /usr/sbin/anacron", "mkdir -p /run/systemd/system"} {
		h.Stdout(change)
		for _, line := range lines {
			script, _ := line.Start()
			h.Stdout("rm -f /tmp/state.db")
			job := h.With("CB_STORE=/tmp/state.db", "PATH="+crontab.WidePath, "DEFAULT="+line.Getenv("DEFAULT"), "NICETIGER=10").StartLine(script)
			job.ExitCode()
			var history []lastRun
			must(t, json.Unmarshal([]byte(h.Stdout("cb history --json --store /tmp/state.db 'cron/*'")), &history))
			if outcomes[history[0].verdict()]++; history[0].Outcome == "failure" {
				t.Errorf("after %s, %s is a %s: %s", change, script, history[0].verdict(), job.Mail())
			}
		}
	}
	t.Logf("%d lines: %v", len(lines), outcomes)
}

var programPath = regexp.MustCompile(`(/usr/(local/bin|s?bin|lib|libexec|share)|/sbin|/etc/init\.d|/etc/munin/plugins)/[\w./-]*\w`)

// stubPrograms replaces each program that a text names by its path, except in comments.
func stubPrograms(h *sandbox.Host, text string) {
	const script = `for file; do [ -d "$file" ] || { mkdir -p "${file%/*}" && rm -f "$file" && echo '#!/bin/sh' >"$file" && chmod +x "$file"; }; done; true`
	paths := programPath.FindAllString(regexp.MustCompile(`(?m)^\s*(#|PATH=).*`).ReplaceAllString(text, ""), -1)
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "/usr/bin/env" })
	h.Start(append([]string{"sh", "-c", script, "sh"}, paths...)...).Exits(0)
}
