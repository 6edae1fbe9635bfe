package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

// systemdFiles gives the page's files, by their base names.
func systemdFiles(t testing.TB) map[string]string {
	files := map[string]string{}
	for _, found := range regexp.MustCompile("(?s)([\\w.-]+)`[^`\n]*:\n\n```\\w+\n(.*?)```").FindAllStringSubmatch(rig.Doc(t, "docs/systemd.md"), -1) {
		files[found[1]] = strings.ReplaceAll(found[2], "/usr/bin/cb", rig.Binary)
	}
	return files
}

func TestTheSystemdUnitsAreValid(t *testing.T) {
	r := rig.New(t)
	const checker = "systemd-analyze" //nolint:misspell // a program's name
	if r.Sh("command -v "+checker).ExitCode() != 0 {
		t.Skip(checker, "is not installed")
	}
	for name, text := range systemdFiles(t) {
		r.Write(name, text)
	}
	said := r.Sh(checker + " verify ./feed.service ./feed.timer ./cb-watchdog.service ./cb-watchdog.timer").Exits(0).Said.String()
	rig.Equal(t, "a complaint about the units in "+said, strings.Contains(said, "feed.") || strings.Contains(said, "cb-watchdog."), false)
}

// The test does what systemd would: it copies the credential, and runs the lines with no home.
// Its job is overdue at once.
func TestTheSystemdServicesShareTheirConfigFile(t *testing.T) {
	r, files := rig.New(t), systemdFiles(t)
	here := strings.NewReplacer("%d", r.Path("credentials"), "%S", r.Dir, "/var/lib", r.Dir, "/etc/cb", r.Dir, `"5min"`, "'1ns'\ngrace = 0")
	setting := func(unit, key string) string {
		return here.Replace(regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindStringSubmatch(files[unit+".service"])[1])
	}
	start := func(unit string) *rig.Process {
		return r.Command(strings.Fields(setting(unit, "ExecStart"))...).Begin()
	}
	credential, _, _ := strings.Cut(setting("feed", "LoadCredential"), ":")
	r.Write("feed.toml", here.Replace(files["feed.toml"]))
	r.Write("credentials/"+credential, r.Read("feed.toml"))
	for program, script := range map[string]string{"curl": "exit 22", "logger": `echo "$3" >>logged`, "crontab": ""} {
		r.Write("bin/"+program, "#!/bin/sh\n"+script)
		must(t, os.Chmod(r.Path("bin/"+program), 0o755))
	}

	r.Env = []string{"PATH=" + r.Path("bin") + ":/bin"}
	start("cb-watchdog").Exits(0) // which makes the circuit
	start("cb-watchdog").Exits(0)
	r = r.With(setting("feed", "Environment"))
	for _, code := range []int{22, 22, 22, rig.Skipped} {
		start("feed").Exits(code)
	}
	rig.Equal(t, "what was logged", r.Read("logged"), "feed: overdue\nfeed: opened\n")
	r.CB("status", "feed", "--store", r.Path(setting("feed", "StateDirectory")+"/state.db")).Exits(0)
}
