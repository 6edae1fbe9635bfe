package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// systemdFiles gives the page's service, config file and timer.
func systemdFiles(t testing.TB) (service, config, timer string) {
	found := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(doc(t, "docs/systemd.md"), -1)
	return found[0][1], found[1][1], found[2][1]
}

func TestTheSystemdUnitsAreValid(t *testing.T) {
	r := newRig(t)
	const checker = "systemd-analyze" //nolint:misspell // a program's name
	if r.sh("command -v "+checker).wait() != 0 {
		t.Skip(checker, "is not installed")
	}
	service, _, timer := systemdFiles(t)
	r.write("feed.service", strings.ReplaceAll(service, "/usr/bin/cb", binary))
	r.write("feed.timer", timer)
	said := r.sh(checker + " verify ./feed.service ./feed.timer").exits(0).stderr.String()
	equal(t, "a complaint about the units in "+said, strings.Contains(said, "feed."), false)
}

// The test does what systemd would: it copies the credential, and runs the line with no home.
func TestTheSystemdServiceReadsItsConfigFile(t *testing.T) {
	r := newRig(t)
	service, config, _ := systemdFiles(t)
	here := strings.NewReplacer("%d", r.path("credentials"), "%S", r.dir, "/var/lib", r.dir, "/usr/bin/cb", binary)
	setting := func(key string) string {
		return here.Replace(regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindStringSubmatch(service)[1])
	}
	credential, _, _ := strings.Cut(setting("LoadCredential"), ":")
	r.write("credentials/"+credential, here.Replace(config))
	for program, script := range map[string]string{"curl": "exit 22", "logger": `echo "$3" >logged`} {
		r.write("bin/"+program, "#!/bin/sh\n"+script)
		must(t, os.Chmod(r.path("bin/"+program), 0o755))
	}
	r.env = []string{"PATH=" + r.path("bin") + ":/bin", setting("Environment")}
	for _, code := range []int{22, 22, 22, skipped} {
		r.command(strings.Fields(setting("ExecStart"))...).begin().exits(code)
	}
	equal(t, "what the hook logged", r.read("logged"), "feed is down\n")
	r.cb("status", "feed", "--store", r.path(setting("StateDirectory")+"/state.db")).exits(0)
}
