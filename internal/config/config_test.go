package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/test/testbed"
)

// given makes flags of NAME=VALUE words, with a config file that has the text.
func given(t testing.TB, text, words string) Flags {
	path := filepath.Join(t.TempDir(), "c.toml")
	testbed.Must(t, os.WriteFile(path, []byte(text), 0o600))
	flags := Flags{FileFlag: path, Store: "/state.db"}
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		flags[name] = value
	}
	return flags
}

func load(t *testing.T, text, words string) Settings {
	t.Helper()
	s, err := loadHere(given(t, text, words), Run, Circuit{Name: "j"})
	testbed.Must(t, err)
	s.inForce, s.getenv = nil, nil
	return *s
}

func TestDefaults(t *testing.T) {
	want := Settings{
		Policy: breaker.Policy{
			Threshold: 3, MinRuns: 3, Window: breaker.WindowSize{Runs: 20}, Backoff: 2, Successes: 1, TrialLimit: 10 * time.Minute,
			Cooldown: breaker.Cooldown{Time: time.Minute}, MaxCooldown: breaker.Cooldown{Time: time.Hour},
			Remind: 24 * time.Hour,
		},
		Slots: 1, Grace: time.Hour, Show: ShowAll, Keep: KeepNone, TimeoutSignal: syscall.SIGTERM, RetryDelay: time.Second, circuit: Circuit{Name: "j"},
		KillAfter: 10 * time.Second, SkipExit: 75, StoreTimeout: 10 * time.Second,
	}
	if got := load(t, "", ""); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

const sample = `# jobs
[defaults]
timeout = "1h"

[circuit.j]
quiet = true
threshold = 10
failure-rate = 0.5
cooldown = "5m"
max-cooldown = "2h"
ok-exit = [0, 24]
`

func TestAFileAsPeopleSaveItMeansWhatTheFlagsMean(t *testing.T) {
	want := load(t, "", "timeout=1h show=failures threshold=10 failure-rate=50% cooldown=5m max-cooldown=2h ok-exit=0,24")
	forms := []string{sample, "\ufeff" + sample, strings.TrimSpace(sample)}
	for _, change := range [][2]string{
		{"\n", "\r\n"}, {"\n", " \t\n  "}, {"max-cooldown", "Max_Cooldown"}, {"[defaults]", "[DEFAULTS]"},
		{"[circuit.j]", `[ Circuit."j" ]`}, {"[defaults]\n", "defaults."}, {`"5m"`, `'5 minutes'`}, {`"1h"`, "3_600"},
		{"= 10", `= "010"`}, {"= 10", "= 0xA"}, {"0.5", `"50 %"`}, {"true", `"Yes"`},
		{"[0, 24]", `"0, 24"`}, {"[0, 24]", "[\n0, # fine\n\"24-24\",\n]"}, {"quiet = true", `show = "Failures"`},
		{"[defaults]\ntimeout = \"1h\"", `defaults = {timeout = "1h"}`},
	} {
		forms = append(forms, strings.ReplaceAll(sample, change[0], change[1]))
	}
	for _, form := range forms {
		if got := load(t, form, ""); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v", form, got)
		}
	}
}

func TestALaterSourceUndoesAnEarlierOne(t *testing.T) {
	const file = "[defaults]\ntimeout = 5\nno-overlap = true\ntrip-exit = 9\non-open = 'page'\n[circuit.j]\nquiet = true\ntrip-exit = []"
	got := load(t, file, "timeout=off no-overlap=false on-open= show=all")
	if want := load(t, "", ""); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestTheCap(t *testing.T) {
	for _, c := range []struct {
		file, flags string
		want        breaker.Cooldown
	}{
		{"", "cooldown=2d", breaker.Cooldown{Time: 48 * time.Hour}},
		{"", "cooldown=1run", breaker.Cooldown{Runs: 4}},
		{"", "cooldown=9runs", breaker.Cooldown{Runs: 9}},
		{"", "max-cooldown=5s", breaker.Cooldown{Time: 5 * time.Second}},
		{"[defaults]\nmax-cooldown = '3h'", "cooldown=2m", breaker.Cooldown{Time: 3 * time.Hour}},
		{"[defaults]\nmax-cooldown = '8runs'", "", breaker.Cooldown{Time: time.Hour}},
		{"[defaults]\nmax-cooldown = '3h'", "cooldown=1run", breaker.Cooldown{Runs: 4}},
		{"[defaults]\nmax-cooldown = '9runs'\ncooldown = '1run'\n[circuit.j]\ncooldown = '2m'", "", breaker.Cooldown{Time: time.Hour}},
	} {
		if got := load(t, c.file, c.flags).MaxCooldown; got != c.want {
			t.Errorf("%q with %s gives %v, want %v", c.file, c.flags, got, c.want)
		}
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for _, c := range []struct{ file, flags, want string }{
		{"", "threshold=-1", `--threshold "-1" is not a whole number`},
		{"", "threshold=0", "no rule that could open"},
		{"", "failure-rate=60", "write 0.6 or 60%"},
		{"", "failure-rate=0.5 window=2", `the default --min-runs "3" is more than --window "2"`},
		{"", "window=1001", "from 1 to 1000"},
		{"", "backoff=NaN", "--backoff"},
		{"", "jitter=2", "--jitter"},
		{"", "successes=0", "--successes"},
		{"", "skip-exit=256", "--skip-exit"},
		{"", "store-timeout=0", "must be more than 0"},
		{"", "show=failure", `did you mean "failures"`},
		{"", "show=changes quiet=true", "contradicts --show"},
		{"", "ok-exit=0,70 ignore-exit=64-78", `--ignore-exit "64-78" shares exit code 70 with --ok-exit "0,70"`},
		{"", "cooldown=1run max-cooldown=1h", `--max-cooldown "1h" is not in the unit of --cooldown "1run"`},
		{"", "max-cooldown=8runs", "is not in the unit of the default --cooldown"},
		{"", "store=--", "begins with"},
		{"", "cooldown=6M", "minutes or months"},
		{"", "cooldown=1h max-cooldown=1m", "is less than"},
		{"[defaults]\ntrip-exit = 3", "ok-exit=3", `c.toml:2: [defaults] trip-exit "3" shares exit code 3`},
		{"[defaults]\ntimeout = 'soon'", "timeout=1h", `c.toml:2: [defaults] timeout "soon" is not a time`},
		{"[defaults]\nquiet = true", "", "would swallow"},
		{"[defaults]\nshow = 'all'", "", "would swallow"},
		{"[defaults]\nstore = 'x'", "", "move it above"},
		{"[defaults.j]\nthreshold = 1", "", "unknown key"},
		{"[circuit.j]\nforce = true", "", "force is not a key of a table"},
		{"[circuit.j]\n\ntreshold = 1", "", `c.toml:3: [circuit.j] "treshold" is an unknown key; did you mean "threshold"?`},
		{"[circuit.j]\nok-exit = 1\nOK_EXIT = 2", "", "c.toml:3: [circuit.j] OK_EXIT repeats ok-exit on line 2"},
		{"[circuit.j]\n[circuit.j]", "", "repeats line 1"},
		{"[circuit.j]\ncooldown = 60", "", "could be seconds or runs"},
		{"[circuit.j]\ntimeout = true", "", `timeout "true" is not a time`},
		{"[circuit.j]\ntimeout = [1]", "", "takes one value"},
		{"[circuit.j]\nok-exit = [[1]]", "", "must be a list of codes"},
		{"[circuit.j]\non-open = true", "", "must be text in quotes"},
		{"[circuit.j]\nfallback = \"\\u0000\"", "", "has a NUL"},
		{"[circuits.j]", "", "write [circuit.j]"},
		{"[circuit]\nthreshold = 1", "", "put it under [defaults] or [circuit.NAME]"},
		{"threshold = 1", "", "put it under"},
		{"bogus = {}", "", `unknown key or table "bogus"`},
		{"store = {}", "", "store must be text"},
		{"[defaults]\nthreshold = {}", "", "c.toml:2: [defaults] threshold takes one value"},
		{"[circuit.j]\nbogus = {}", "", "unknown key"},
		{"[circuit]\n[circuit]", "", "c.toml:2: [circuit] repeats line 1"},
		{"defaults = {}\n[defaults]", "", "c.toml:2: [defaults] repeats line 1"},
		{"defaults = {retry = 1}\ndefaults.wait = 1", "", "repeats line 1"},
		{"defaults.retry = 1\n[defaults]", "", "repeats line 1"},
		{"[circuit]\nj = {retry = 1}\n[circuit.j]", "", "c.toml:3: [circuit.j] repeats line 2"},
		{"circuit = {k = {}}\n[circuit.j]", "", "repeats line 1"},
		{"[circuit.j]\n[circuit]\nj.retry = 1", "", "repeats line 1"},
		{"[[defaults]]", "", "array of tables; write [defaults]"},
		{"[[circuit.j]]", "", "array of tables; write [circuit.j]"},
		{"[circuit.'*']\nretry = 1001", "", `c.toml:2: [circuit."*"] retry "1001" is not`},
		{"[circuit.j]\nneeds = ['j']", "", "names the circuit itself"},
		{"[circuit.j]\nneeds = [1]", "", "must be a list of texts"},
		{"[circuit.j]\nalert = ['https://h/x', 'pager://h/secret']", "", "c.toml:2: [circuit.j] alert has a URL of an unknown kind"},
		{"", "alert=", "--alert has a URL of an unknown kind"},
		{"", "needs=j", "names the circuit itself"},
		{"", "needs=", `--needs "" is empty`},
		{"", "lock=a*", `--lock "a*" has a "*"`},
		{"", "timeout-signal=0", "is not a signal"},
		{"", "keep-output=some", "is not failures, all or none"},
		{"", "window=0s", "must be more than 0"},
		{"", "ping=ntfy+https://h/secret", "--ping has a URL of an unknown kind"},
		{"[default]", "", `did you mean "defaults"`},
		{"store = 'a'\nSTORE = 'b'", "", "repeats line 1"},
		{"store = ''", "", "store is empty"},
		{"\n\n[circuit.j", "", "c.toml:3: not valid TOML"},
		{"[circuit.j]\ntimeout = 2h", "", "c.toml:2: not valid TOML"},
		{strings.Repeat("#", maxFileSize+1), "", "larger than 1 MiB"},
	} {
		_, err := loadHere(given(t, c.file, c.flags), Run, Circuit{Name: "j"})
		if got := fmt.Sprintf("%v; %s", err, hint.Of(err)); !strings.Contains(got, c.want) {
			t.Errorf("%.60q with %s gives %q, want %q", c.file, c.flags, got, c.want)
		}
	}
}

func TestAMistakeStopsOnlyItsOwnCircuit(t *testing.T) {
	flags := given(t, "[circuit.a]\nx = 1\n[circuit.j.sh]\n[job.b]\n[circuit.'-c']\n[circuit.j]\nthreshold = 7", "")
	if s, err := loadHere(flags, Run, Circuit{Name: "j"}); err != nil || s.Threshold != 7 {
		t.Errorf("j has %+v, %v", s, err)
	}
	if _, err := loadHere(flags, Run, Circuit{Name: "j.sh"}); !strings.Contains(hint.Of(err), `[circuit."j.sh"]`) {
		t.Errorf("j.sh has the hint %q", hint.Of(err))
	}
	if _, err := checkHere(flags, Circuit{Name: "j"}); strings.Count(fmt.Sprint(err), "c.toml:") != 4 {
		t.Errorf("the check finds %v", err)
	}
}

func TestTheStoreIsFoundDespiteAMistakeInTheRules(t *testing.T) {
	t.Setenv("CB_STORE", "")
	t.Setenv("HOME", t.TempDir())
	flags := given(t, "store = '~/s.db'\n[defaults]\ntreshold = 1\nstore-timeout = 2", "")
	delete(flags, Store)
	s, err := here(flags).LoadAdmin(false)
	testbed.Must(t, err)
	if where := s.Location().Where; where != os.Getenv("HOME")+"/s.db" || s.StoreTimeout != 2*time.Second {
		t.Errorf("got %v within %v", where, s.StoreTimeout)
	}
}

func TestATicketCarriesRulesAndNoCommands(t *testing.T) {
	flags := Flags{"threshold": "9", "show": "all"}.WithTicket(Flags{Alert: "https://h", AlertCommand: "rm", "threshold": "1", "cooldown": "1run", "quiet": "true", "on-open": "rm", Store: "elsewhere", "force": "true"})
	if want := (Flags{"threshold": "9", "show": "all", "cooldown": "1run"}); !reflect.DeepEqual(flags, want) {
		t.Errorf("got %v", flags)
	}
}

// Whatever a file holds, it is refused or gives rules that the breaker can follow.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{sample, "circuit = {j = {jitter = 1e-3, backoff = 1e308}}", "[[circuit.j]]\nok-exit = [0o7]", "a = {", `"" = 1`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read := &File{source: Source{Getenv: os.Getenv}, circuits: map[string]section{}}
		if read.read([]byte(text), func(string) bool { return true }) != nil {
			return
		}
		for _, name := range append(read.names, "j") {
			s, err := read.settings(Flags{}, Circuit{Name: name})
			if err != nil {
				continue
			}
			if s.Cooldown == (breaker.Cooldown{}) || s.Cooldown.InRuns() != s.MaxCooldown.InRuns() ||
				!(s.Backoff >= 1 && s.Jitter >= 0 && s.Jitter <= 1 && s.Successes > 0 && s.StoreTimeout > 0) {
				t.Fatalf("%q gives %+v", text, s)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	var circuits strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&circuits, "[circuit.job%d]\nthreshold = 2\ncooldown = \"1run\"\nok-exit = [0, 24]\n", i)
	}
	for name, text := range map[string]string{
		"1000 circuits":      circuits.String(),
		"1 MiB of one key":   strings.Repeat("a.", maxFileSize/2-2) + "a=1",
		"1 MiB of mistakes":  "[circuit.job500]\n" + strings.Repeat("a=1\n", maxFileSize/4-8),
		"1 MiB of brackets":  "a=" + strings.Repeat("[", maxFileSize-2),
		"1 MiB of one value": "[circuit.job500]\nok-exit='" + strings.Repeat("0-255,", maxFileSize/6-8) + "0'",
	} {
		b.Run(name, func(b *testing.B) {
			flags := given(b, text, "")
			for b.Loop() {
				_, _ = loadHere(flags, Run, Circuit{Name: "job500"})
			}
		})
	}
}

func here(flags Flags) Source { return Source{Flags: flags, Getenv: os.Getenv} }

func loadHere(flags Flags, command Commands, circuit Circuit) (*Settings, error) {
	return here(flags).Load(command, circuit)
}

// checkHere keeps no copy, so that nothing lands in the home of whoever runs the tests.
func checkHere(flags Flags, circuit Circuit) (*Settings, error) {
	f, err := here(flags).Open()
	if err == nil {
		err = f.Mistakes()
	}
	if err != nil {
		return nil, err
	}
	return f.settings(flags, circuit)
}
