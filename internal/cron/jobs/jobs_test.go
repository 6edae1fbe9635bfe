package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cb/internal/breaker"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/daemon"
)

// home gives a test a home of its own, with cb in it, and starts it there.
func home(t testing.TB) string {
	dir := realPath(t.TempDir())
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	for _, name := range []string{"CB_STORE", "CB_CONFIG", "XDG_STATE_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	write(t, "bin/cb", "", 0o755)
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, text string, mode fs.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), mode))
	must(t, os.Chmod(path, mode))
}

// newReader is for a host whose cron cb cannot tell.
func newReader(t testing.TB) *Reader {
	return readerFor(t, &daemon.Cron{Dialect: crontab.Dialects()[0], IsGuess: true})
}

func readerFor(t testing.TB, cron *daemon.Cron) *Reader {
	own, err := config.Source{Flags: config.Flags{}, Getenv: os.Getenv}.LoadAdmin(false)
	must(t, err)
	return NewReader(cron, config.Flags{}, own.Location(), client.ServerName)
}

// read reads a crontab in which cb is on the PATH, and $HERE is the home.
func read(t testing.TB, text string, system bool) *Crontab {
	t.Helper()
	write(t, "tab", strings.ReplaceAll("PATH=$HERE/bin:/usr/bin:/bin\n"+text+"\n", "$HERE", os.Getenv("HOME")), 0o644)
	c, err := newReader(t).Read("tab", system)
	must(t, err)
	return c
}

// summary gives the last job's circuits, why it is left out, and the kinds of its problems.
func summary(c *Crontab) string {
	j := c.Jobs[len(c.Jobs)-1]
	parts := []string{strings.Join(j.Circuits, " "), j.Unwatched}
	for _, p := range j.Problems {
		parts = append(parts, string(p.Kind))
	}
	if (j.Settings() == nil) != (j.Unwatched != "") {
		parts = append(parts, "its settings disagree")
	}
	return strings.Join(parts, "|")
}

func nameOf(line string, owner crontab.Owner) string {
	name, _, _ := crontab.NameOf(line, owner)
	return name
}

const underCb = "SHELL=$HERE/bin/cb\n"

func TestWhichLinesAreWatched(t *testing.T) {
	dir, me := home(t), crontab.Owner{UID: os.Geteuid()}
	write(t, ".config/cb/config.toml", "[circuit.hushed]\nquiet = true\n[circuit.lax]\nignore-exit = 1\n", 0o644)
	write(t, "open.toml", "", 0o666)
	write(t, "broken.toml", "timeout = 2h\n", 0o644)
	write(t, "elsewhere.toml", `store = "other.db"`, 0o644)
	for text, want := range map[string]string{
		"@daily true":                                  "|it has no circuit",
		underCb + "@daily cb watchdog":                 "|it has no circuit",
		underCb + "@daily true":                        nameOf("true", me) + "|",
		underCb + "@daily true # 1%":                   nameOf("true", me) + "|",
		underCb + "@daily cat%in":                      nameOf("cat", me) + " " + nameOf("cat%in", me) + "|",
		underCb + "@daily CB_NAME=a cb run -n b true":  "a|",
		underCb + "@daily CB_NAME=lax [ a = b ] && ls": "lax|",
		underCb + "CB_CONFIG=broken.toml\n@daily true": "|cb cannot use its settings",

		"@daily cb run -n a true; cb run -n b true":               "a|",
		"@daily cd bin && cb run ls -l":                           breaker.DeriveName(dir+"/bin", []string{"ls", "-l"}) + "|",
		"@daily cb run -n a --store ~/.local/state/cb/state.db :": "a|",
		"@daily cb run -n a --alert $HOOK --timeout $T true":      "a|",
		"@daily cb run -n a --lock $L --slots 2 true":             "a|",
		"@daily cb run -n a --config /dev/null true":              "a|",
		"@daily cb run -n hushed ls | cat":                        "hushed||lost-output",
		"@daily cb run -n a --retry 1 ls | cat":                   "a||lost-output",

		"@daily cb run ls $A":                            "|cb cannot tell its circuit",
		"@daily cb run -n $(id -un) true":                "|cb cannot tell its circuit",
		"@daily cb run -n a --schedule \"$S\" true":      "a|cb cannot tell its schedule",
		"@daily cb run -n a --store $S true":             "a|cb cannot tell its store and config file",
		"@daily . ./profile; cb run -n a true":           "a|cb cannot tell its store and config file",
		"@daily [ -d x ] && cb run -n a true":            "a|it does not always call cb",
		"@daily cb --store other.db run -n a true":       "a|it uses another store",
		"@daily env CB_STORE=other.db cb run -n a true":  "a|it uses another store",
		"HOME=/nowhere\n@daily cb run -n a true":         "a|it uses another store",
		"@daily cb run -n a --config elsewhere.toml ls":  "a|it uses another store",
		"CB_CONFIG=open.toml\n@daily cb run -n a true":   "a|its config file is not trusted",
		"CB_CONFIG=broken.toml\n@daily cb run -n a true": "a|cb would refuse its settings|flags",
		"@daily cb run -n a --timeout soon true":         "a|cb would refuse its settings|flags",
		"@daily cb run -n a --store redis:// true":       "a|cb would refuse its settings|flags",
		"@daily cb run -n $A --timeout soon true":        "|cb cannot tell its circuit|flags",
		"@reboot cb run -n a true":                       "a|",
		"CRON_TZ=UTC\n@daily cb run -n a true":           "a|",
		"0 0 30 2 * cb run -n a true":                    "a|its time never comes|never",
		"0 24 * * * cb run -n a true":                    "|cron would refuse it|syntax",
	} {
		if got := summary(read(t, text, false)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestALinesDestinations(t *testing.T) {
	home(t)
	write(t, "bin/url", "https://file.example/", 0o600)
	c := read(t, "HOOK=https://variable.example/\n@daily cd bin && cb run -n a --alert $X --alert env:HOOK --alert ${HOOK}b --alert file:url true", false)
	if s := c.Jobs[0].Settings(); len(s.Alerts) != 3 || len(s.Warnings()) > 0 {
		t.Errorf("got %v, with the warnings %v", s.Alerts, s.Warnings())
	}
}

func TestOnAServerANameHasTheHost(t *testing.T) {
	home(t)
	host, err := os.Hostname()
	must(t, err)
	want := nameOf("true", crontab.Owner{UID: os.Geteuid(), Host: host}) + "|"
	write(t, ".config/cb/config.toml", `store = "redis://one:pw@db.example"`, 0o600)
	for _, above := range []string{"", "CB_STORE=redis://two:pw@db.example\n"} {
		if got := summary(read(t, underCb+above+"@daily true", false)); got != want {
			t.Errorf("%q: got %s, want %s", above, got, want)
		}
	}
}

func TestOtherPeoplesLines(t *testing.T) {
	home(t)
	write(t, "broken.toml", "timeout = 2h\n", 0o644)
	nobody := newReader(t).userNamed("nobody")
	for text, want := range map[string]string{
		underCb + "@daily nobody true":                              nameOf("true", crontab.Owner{UID: nobody.ID}) + "|it is another user's|unguarded",
		underCb + "CB_CONFIG=$HERE/broken.toml\n@daily nobody true": "|it is another user's",
		"@daily nobody cb run -n a --config $HERE/broken.toml true": "a|it is another user's",
		"@daily nobody cb run -n a --retry many true":               "a|it is another user's|flags",
		"@daily nobody cb run -n a -q ls | cat":                     "a|it is another user's|lost-output",
		"@daily /bin/ls true":                                       "|it is another user's|syntax",
	} {
		if got := summary(read(t, text, true)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestCrontabsThatAreLeftOut(t *testing.T) {
	dir := home(t)
	const text = "@daily cb run -n a true\n"
	write(t, "open", text, 0o666)
	files := map[string]string{"open": "everyone can write open"}
	if os.Geteuid() == 0 {
		write(t, "theirs", text, 0o644)
		must(t, os.Chown("theirs", 54321, 0))
		files["theirs"] = "it is another user's"
	}
	for file, want := range files {
		c, err := newReader(t).Read(file, false)
		must(t, err)
		if !strings.HasPrefix(c.Jobs[0].Unwatched, want) || c.Untrusted == "" || c.Key != filepath.Join(dir, file) {
			t.Errorf("%s: got %q in %+v", file, c.Jobs[0].Unwatched, c)
		}
	}
}

func TestOnlyWhatCronRefusesCastsDoubtOnAWholeCrontab(t *testing.T) {
	home(t)
	for text, want := range map[string]string{
		"@daily gone":                           "",
		"0~30 4 * * * ls":                       "",
		"@daily source x":                       "",
		"@dayly true":                           "line 2",
		"@daily cb run -x -n nightly ls":        "nightly",
		"@daily cb run -x -n night ls":          "",
		"@daily cb run -n nightly ls 'x":        "nightly",
		underCb + "CB_CONFIG=gone\n@daily true": "cron/true-0123abcd",
	} {
		c := read(t, text, false)
		got, _, _ := strings.Cut(c.Refused, ":")
		for _, name := range []string{"nightly", "cron/true-0123abcd"} {
			if c.MayCall(&breaker.Circuit{Name: name}) {
				got += name
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	t.Setenv("PATH", home(t)+"/bin")
	if c, err := newReader(t).Read("gone", false); !errors.Is(err, fs.ErrNotExist) || c.Key == "" {
		t.Errorf("a missing file: %+v, %v", c, err)
	}
	if _, err := newReader(t).Read(Installed, false); !errors.Is(err, ErrNoProgram) {
		t.Errorf("no program: %v", err)
	}
	for script, want := range map[string]string{
		"echo @daily true":                   "<nil>",
		"echo no crontab for me >&2; exit 1": ErrNoCrontab.Error(),
		`echo "crontab: can't open 'me': No such file or directory" >&2; exit 1`: ErrNoCrontab.Error(),
		"echo not allowed >&2; exit 1":                                           `crontab -l: exit status 1: "not allowed"`,
		"exec /usr/bin/yes @daily true":                                          "the output of crontab -l is larger than 1 MiB",
	} {
		write(t, "bin/crontab", "#!/bin/sh\n"+script, 0o755)
		if _, err := newReader(t).Read(Installed, false); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func BenchmarkRead100Lines(b *testing.B) {
	home(b)
	for name, line := range map[string]string{"shell": "cd /srv && ./job %d >>log 2>&1", "run": "cb run -n job%d -q --timeout 1h -- true"} {
		b.Run(name, func(b *testing.B) {
			var text strings.Builder
			for i := range 100 {
				fmt.Fprintf(&text, "0 4 * * * "+line+"\n", i)
			}
			read(b, underCb+text.String(), false)
			for b.Loop() {
				_, err := newReader(b).Read("tab", false)
				must(b, err)
			}
		})
	}
}

func TestATableForOneUser(t *testing.T) {
	home(t)
	r := newReader(t)
	const text = "A=1\n@daily nobody ls\n# a secret\nB=2\n@daily root ls\n61 * * * * root ls\n"
	all, err := r.Explain(Table{Name: "jobs", Key: "/etc/cron.d/jobs", Text: text, System: true})
	must(t, err)
	data, err := json.Marshal(all.Only("nobody"))
	must(t, err)
	var handed Table
	must(t, json.Unmarshal(data, &handed))
	c, err := r.Explain(handed)
	must(t, err)
	if c.Text != "A=1\n@daily nobody ls\n\n\n\n\n" || len(c.Jobs) != 1 || c.Key != all.Key || !strings.HasPrefix(c.Refused, "line 6") {
		t.Errorf("got %+v", c.Table)
	}
}

func TestAFileInTheSpoolIsTheUsersWhoseNameItHas(t *testing.T) {
	cron := &daemon.Cron{Dialect: crontab.Dialects()[0]}
	cron.Spool = home(t) + "/spool"
	write(t, "spool/nobody", "@daily cb run -n a ls\n", 0o600)
	c, err := readerFor(t, cron).Read("spool/nobody", false)
	must(t, err)
	if os.Geteuid() == 0 {
		must(t, os.Chown("spool/nobody", c.Owner.ID, 0))
		theirs, err := readerFor(t, cron).Read("spool/nobody", false)
		must(t, err)
		forThem, err := readerFor(t, cron).LoadForCron(cron.Spool + "/nobody")
		must(t, err)
		if theirs.Ignored != nil || theirs.Untrusted == "" || forThem.Untrusted != "" || forThem.Key != "user:nobody" {
			t.Errorf("once it is the user's, got %+v, and on their behalf %+v", theirs.Table, forThem)
		}
	}
	if j := c.Jobs[0]; j.Owner != "nobody" || !j.IsOwn && (c.Ignored == nil || j.Problems[0].Kind != crontab.Ignored) {
		t.Errorf("got %+v in %+v", j, c.Table)
	}
}

func TestDebiansCrontabPrintsACRAsText(t *testing.T) {
	t.Setenv("PATH", home(t)+"/bin")
	write(t, "bin/crontab", "#!/bin/sh\n"+`printf '%s\n' '@daily ls\r' '@daily tr -d \\r'`, 0o755)
	table, err := newReader(t).Load(Installed, false)
	if err != nil || table.Text != "@daily ls\r\n@daily tr -d \\\\r\n" {
		t.Errorf("got %q and %v", table.Text, err)
	}
}
