package crontab

import (
	"cmp"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"cb/internal/config"
)

// machine is a small Debian, where /bin/sh is dash.
func machine() Machine {
	files := fstest.MapFS{"home/me/data": {}, "opt/plain": {Mode: 0o644}, "usr/local/bin/mine": {Mode: 0o755}}
	for name := range strings.FieldsSeq("sh dash bash zsh cb job gzip cat date grep mail nice flock sudo cronic chronic env curl mysql mkdir") {
		files["bin/"+name] = &fstest.MapFile{Mode: 0o755}
	}
	return Machine{
		Home: "/home/me", Self: "/bin/cb",
		ParseRun:  func(args []string) (map[string]string, []string, error) { return config.ParseRun(args) },
		Flags:     []string{"--name", "--timeout"},
		Inherited: func(string) string { return "" }, HasPipefail: func(string) bool { return false },
		Stat:     func(path string) (fs.FileInfo, error) { return files.Stat(strings.TrimPrefix(path, "/")) },
		RealPath: func(path string) string { return strings.Replace(path, "/bin/sh", "/bin/dash", 1) },
	}
}

// explain takes each cb run with -q for quiet, as its settings would say.
func explain(text string, system bool) (lines []*Line, last Plan) {
	return explainAs("debian", text, system)
}

func explainAs(cron, text string, system bool) (lines []*Line, last Plan) {
	d, _ := DialectNamed(cron)
	lines, _ = Parse(text, Format{Dialect: &d, System: system})
	m := machine()
	for _, line := range lines {
		last = line.Explain(m)
		last.CheckSteps(Judging{ExitOnly: line.Getenv("EXIT_ONLY") != ""})
		for _, run := range last.Runs {
			if run.Flags["quiet"] != "" {
				run.HoldsOutput(true)
			}
		}
	}
	return lines, last
}

// problems writes each problem as its kind, the text at its place, and any mended line.
func problems(text string) string { return problemsAs("debian", text) }

func problemsAs(cron, text string) string {
	var found []string
	lines, _ := explainAs(cron, text, false)
	for _, line := range lines {
		for _, p := range line.Problems {
			place := cmp.Or(p.of(line.Text), line.Text[p.Start:min(p.Start+1, len(line.Text))])
			found = append(found, strings.TrimSuffix(fmt.Sprintf("%s <%s> %s", p.Kind, place, strings.TrimPrefix(p.Mended, "@daily ")), " "))
		}
	}
	return strings.Join(found, ", ")
}

const (
	underCb  = "SHELL=/bin/cb\n"
	exitOnly = underCb + "EXIT_ONLY=1\n" // which stands for the setting
)

func TestWhatCronRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"\n  # a comment\r\nA = 'b c' \n\"A B\"=c\nA=\"\"\nA=b\"\n*/5\t1 * *  Sun job\n@reboot job\n# the end": "",

		"61 * * * * job\n":      "syntax <61>",
		"0 4 * * job -x\n":      "syntax <job>",
		"0 0 4 * * * job\n":     "syntax <*>",
		"@dayly job\n":          "syntax <@dayly>",
		"@daily\n":              "syntax <>",
		"@daily job":            "syntax <>",
		"@daily job\r\n":        "syntax <\r>",
		"\r\n":                  "syntax <\r>",
		"\ufeff# a comment\n":   "syntax <\ufeff>",
		"@daily job \x00\n":     "syntax <\x00>",
		"MAILTO=\n":             `syntax <> MAILTO=""`,
		"A='b' # c\n":           "syntax <'b' # c>",
		"export A=b\n":          "syntax <export > A=b",
		"0 0 30 2 * job\n":      "never <30 2>",
		"0 9,22-2 * * * job\n":  "never <9,22-2>",
		"SHELL=/bin/gone\n":     "not-found </bin/gone>",
		"SHELL=bash\n":          "not-found <bash>",
		"CB_SHELL=/bin/gone -e": "syntax <>, not-found </bin/gone -e>",
		"CB_SHELL=/bin/cb\n":    "flags </bin/cb>",
		"CB_SHELL=env cb\n":     "flags <env cb>",

		"@daily job " + strings.Repeat("x", 994) + "\n":  "",
		"@daily job " + strings.Repeat("x", 994) + "y\n": "syntax <y>",
	} {
		if got := problems(text); got != want {
			t.Errorf("%.80q: got %q, want %q", text, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for _, test := range []struct{ above, command, want string }{
		{"", `job 'open`, `syntax <'>`},
		{"", `CB_NAME=a (job)`, `syntax <(>`},
		{"", `job <<<x`, `syntax <<>`},
		{"", `job >& log`, `syntax <>& log> job >log 2>&1`},
		{"", `cb run -- sh -c 'job "x'`, `syntax <">`},

		{"", `date +%F`, `percent <%> date +\%F`},
		{"", `job "$(date +\%Y-%m-%d)"`, `percent <%> job "$(date +\%Y-\%m-\%d)"`},
		{"", `curl http://a/b%ca`, `percent <%> curl http://a/b\%ca`},
		{"", `mysql -pab%cd`, `percent <%> mysql -pab\%cd`},
		{"", `job | grep 90%`, `percent <%> job | grep 90\%`},
		{"", `echo 100% done`, `percent <%> echo 100\% done`},
		{"", `cat log-%Y`, `percent <%> cat log-\%Y`},

		{"", `cd /srv && nice gone`, `not-found <gone>`},
		{"", `cb run -- /opt/gone`, `not-found </opt/gone>`},
		{"", `mine -x`, `not-found <mine> /usr/local/bin/mine -x`},
		{"", `/opt/plain`, `not-found </opt/plain>`},
		{"", `job $(gone)`, `not-found <gone>`},
		{"", `source ~/.profile; gone`, `syntax <source> . ~/.profile; gone`},
		{"", `source .env && job`, `syntax <source> . ./.env && job`},
		{"", `source "$A"`, `syntax <source>`},
		{"", `source /opt/plain x`, `syntax <source>`},
		{"", `. .env && job`, `not-found <.env> . ./.env && job`},
		{"", `set -o pipefail; job`, `syntax <pipefail>`},
		{"", `cb run -- sh -o pipefail -c job`, `syntax <sh>`},
		{"", `[ a == a ] && job`, `syntax <==> [ a = a ] && job`},
		{"", `((1+1)) && job`, `syntax <((1+1))>`},
		{"", `declare A=1; job`, `syntax <declare>`},
		{"", `cb run -- source x`, `not-found <source>`},
		{"", `pushd /opt`, `syntax <pushd>`},
		{"", `job >>/gone/log 2>&1`, `not-found </gone/log>`},
		{"", `job 2>~/logs/$(date +\%F)`, `not-found <~/logs/$(date +\%F)>`},
		{"", `cd /opt && job >logs/a`, `not-found <logs/a>`},
		{"", `[[ -d x ]] && job`, `syntax <[>`},
		{"PATH=$PATH:/opt\n", `job`, `not-found <job>`},
		{"PATH=/opt\n", `cb status`, `not-found <cb> /bin/cb status`},

		{"", `cb run --timout=1h job`, `flags <--timout=1h> cb run --timeout=1h job`},
		{"", `cb --store x run -n a`, `flags <cb --store x run -n a>`},
		{underCb, `CB_NAME=$A job | cat`, `flags <CB_NAME>`},

		{exitOnly, `job 2>&1 | gzip`, `masked <job 2>&1>`},
		{exitOnly, `job || mail ops`, `masked <job>`},
		{underCb, `trap job EXIT; job -a; job`, `masked <job -a>`},
		{underCb, `job -a & job & wait`, `masked <job -a>`},
		{underCb + "CB_SHELL=/bin/zsh\n", `job | gzip`, `masked <job>`},
		{underCb, `sh -c 'cd x && job | gzip >f && job; echo done'; job`, `masked <|> bash -o pipefail -c 'cd x && job | gzip >f && job; echo done'; job`},
		{underCb, `flock l -c 'job | gzip >f; job'`, `masked <|>`},
		{"", `cb run -- test -d /srv; job`, `masked <test -d /srv>`},
		{underCb, `for a in b; do echo x | job | cat; done`, `masked <|>`},
		{underCb, `sh -c 'job || true' # hush`, `masked <|| true> sh -c 'job' # hush`},
		{underCb, `job >log &`, `masked <&> job >log`},
		{underCb, `job &>>log`, `masked <&>>log> job >>log 2>&1`},
		{exitOnly, `nice cronic job`, `masked <nice cronic job>`},
		{"", `cb run -- cronic job`, `masked <cronic>`},
		{"", `cb run -- sh -c 'job | gzip'`, `masked <|> cb run -- bash -o pipefail -c 'job | gzip'`},
		{"", `cb run -- cd /srv; job`, `masked <cd /srv>`},
		{"", `cb run -- [ -d /srv ] && job`, `masked <[ -d /srv ]>`},

		{exitOnly, `[ $(date +\%d) -le 7 ] && job`, `guard <[ $(date +\%d) -le 7 ]> [ $(date +\%d) -le 7 ] || exit 0; job`},
		{exitOnly, `CB_NAME=a; test -d /mnt && cd /mnt && job`, `guard <test -d /mnt> CB_NAME=a; test -d /mnt || exit 0; cd /mnt && job`},

		{"", `cb run -q job | gzip >f`, `lost-output <| gzip >f> cb run -q bash -o pipefail -c 'job | gzip >f'`},
		{"", `(cd x && cb run -q job) | cat`, `lost-output <| cat>`},
		{"SHELL=/bin/bash\n", `cb run -q job > >(cat)`, `lost-output <> >(cat)> cb run -q bash -o pipefail -c 'job > >(cat)'`},
	} {
		if got := problems(test.above + "@daily " + test.command + "\n"); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.command, got, test.want)
		}
	}
}

func TestGoodLinesHaveNoProblem(t *testing.T) {
	for above, commands := range map[string][]string{
		"": {
			`job | gzip >f`, `job || true`, `job &>/dev/null`, `job &`, `cronic job`, `[ -d /mnt ] && job`, "job caf\xe9", `time job`,
			`date +\%F`, `job # 100%`, `mail -s hi ops%Text%more`, `cat >f%a%b`, `job%some input`, `cb run -- mail ops%1 left`, `cat <<END%a%END`,
			`test -x /opt/gone && /opt/gone`, `command -v gone >/dev/null && gone`, `if job; then gone; fi`, `. ~/.profile; gone`,
			`cd /srv && ./gone`, `$HOME/gone`, `~/gone`, `$GONE`, `PATH=/opt:$PATH gone`, `export PATH=$PATH:/opt; gone`, `sudo gone`,
			`bash -lc gone`, `f() { job; }; f`, `job >/opt/new && /opt/new`, `env -i gone`, `umask 077; ulimit -n 99; exec job`,
			`cb run --help`, `cb run $FLAGS -- job`, `cb run --$FLAG job`, `cb run -n a -- job && job`, `cb run -- test -d /mnt`,
			`cb run -- job | gzip`, `cb run -- job || true`, `cb run -- job &`, `cb run -- bash -euo pipefail -c 'job | gzip'`,
			`cb run -q job >>f`, `cb run -q job >f 2>&1`, `cb run -q job 2>&1 | cat`, `cb run -q job >/dev/null`, `cb run -q job 2>f`,
			`cb run -q job >f`, `mkdir -p /gone && job >/gone/log`, `job >/opt/log`, `cd /gone && job >logs/a`, `job >$A/log`, `. ./env`, `[ $A = == ]`,
			`cb run -q job >&2`, `cb run -q -- sh -c 'job >f'`, `job | cb run -q cat`, `cb run -- sh -c "job $A"`,
		},
		exitOnly: {`[ -d /mnt ] || exit 0; job`, `test -x /bin/job && job`, `[ -f ~/data ] && job`, `[ -f data ] && job`, `cd x; job`, `echo hi | mail ops`},
		underCb: {
			`job | gzip`, `job | gzip; job`, `job || true`, `cronic job`, `[ -d /mnt ] && job`, `eval job`, `trap job EXIT; cd x && job`,
			`echo hi | mail ops`, `printf x | job`, `job $(job | cat)`, `job | grep -q ok`, `job | grep x || job`, `if job | cat; then job; fi`,
			`mkdir x || true; job`, `mkdir x || true && job`, `chronic job`, `job || mail ops`, `CB_NAME=off job | cat`,
			`[ -d /mnt ] || exit 0; job`, `[ -d /mnt ] && job || job`,
			`[ -d /mnt ]`, `[ -d /mnt ] && [ -d /srv ]`, `[ -d /mnt ] && cb run job`, `cb status | cat`,
		},
		underCb + "CB_SHELL=bash -o pipefail\n":     {`job | gzip`, `job &>log`, `source x; gone`, `[[ -x /bin/job ]] && cat <(job)`},
		underCb + "CB_SHELL=/bin/bash\n":            {`set -o pipefail; job | gzip`},
		underCb + "CB_SHELL=env bash -o pipefail\n": {`job | gzip; job`, `job &>log`},
		"SHELL=/bin/zsh\n":                          {`gone *(.om[1])`, `gone`},
		"PATH=/bin:.\n":                             {`gone`},
	} {
		for _, command := range commands {
			if got := problems(above + "@daily " + command + "\n"); got != "" {
				t.Errorf("%s: %s", command, got)
			}
		}
	}
}

func TestNoAdviceOfAVariableThatTheCronDoesNotPass(t *testing.T) {
	for cron, advises := range map[string]bool{"debian": true, "busybox": false} {
		lines, _ := explainAs(cron, underCb+"0 4 * * * for a in b; do job | gzip; done\n", false)
		if found := lines[1].Problems; len(found) != 1 || strings.Contains(found[0].Remedy, "CB_SHELL") != advises {
			t.Errorf("%s: got %+v", cron, found)
		}
	}
}

func TestWhetherALineAlwaysCallsCb(t *testing.T) {
	for before, always := range map[string]bool{
		"": true, "cd /srv && nice": true, "sleep 9 && A=1": true, "job;": true, "cd /srv || exit;": true, "job |": true, "flock l": true,
		"[ -d x ] &&": false, "job &&": false, "cd x ||": false, "[ -d x ] || exit 0;": false, "flock -n l": false, "set -e; job;": false,
	} {
		if _, plan := explain("@daily "+before+" cb run job\n", false); len(plan.Runs) != 1 || plan.Runs[0].Conditional == always {
			t.Errorf("%q: got %+v", before, plan.Runs)
		}
	}
}

func TestWhatTheShellGets(t *testing.T) {
	lines, plan := explain("A=1\n SHELL = \"/bin/cb\"\n1  2\t* * *\troot\tjob \\%a \\\\ \\n%in # c\n", true)
	if job := lines[2]; job.Times != "1 2 * * *" || job.User != "root" || job.Getenv("A") != "1" || lines[0].Getenv("SHELL") != "" {
		t.Errorf("got %+v", job)
	}
	if got := strings.Join(plan.Scripts, "|"); !plan.UnderCb || got != `job %a \ \n` {
		t.Errorf("got %s", got)
	}
}

// TestSyntaxAgainstTheShells has each shell read, and not run, lines on which parsers tend to differ.
func TestSyntaxAgainstTheShells(t *testing.T) {
	commands := []string{
		`a &>f`, `a &>f b`, `a |& b`, `a <(b)`, `a=(1 2)`, `function f { a; }`, `a $'b'`, `a $((RANDOM / 60))`, `a $((10#$(b)))`, `a $[1+2]`,
		`[[ a =~ (b) ]]`, `a {1..3}`, `a <<END`, `a;;`, `a &&`, `a (b)`, `{ a }`, `if a; then b fi`, "a `b", `a \`, `a "$"`,
		`a ${b:-c}`, `a ${#b}`, `for ((;;)); do a; done`, `a >`, `! a`, `a &; b`, `a $(( $(b) + 1 ))`, `a #(`, `a b#(`,
	}
	for _, shell := range []string{"dash", "bash"} {
		if _, err := exec.LookPath(shell); err != nil {
			t.Skip(err)
		}
		for _, command := range commands {
			refused := exec.Command(shell, "-n", "-c", command).Run() != nil
			if got := problems("SHELL=/bin/" + shell + "\n@daily " + command + "\n"); strings.Contains(got, "syntax") != refused {
				t.Errorf("%s: %s: refused is %v, and cb found %q", shell, command, refused, got)
			}
		}
	}
}

// TestBashsWordsAgainstTheShells has each shell run lines that parse, and that only some can run.
func TestBashsWordsAgainstTheShells(t *testing.T) {
	commands := []string{
		`source /dev/null`, `[ a == a ]`, `[[ a ]]`, `((1+1))`, `let a=1`, `declare a=1`, `pushd /`, `shopt -s nullglob`, `a=(1 2)`, `cat <<<a`,
		`set -o pipefail`, `[ a = a ]`, `export a=1`,
	}
	for program, shell := range map[string][]string{"dash": {"dash"}, "bash": {"bash"}, "busybox": {"busybox", "sh"}} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			works := func(command string) bool {
				return exec.Command(program, append(shell[1:], "-c", command)...).Run() == nil
			}
			m := machine()
			m.RealPath = func(string) string { return "/bin/" + program }
			m.HasPipefail = func(string) bool { return works("set -o pipefail") }
			for _, command := range commands {
				lines, _ := Parse("SHELL=/bin/"+shell[len(shell)-1]+"\n@daily "+command+"\n", Format{Dialect: &Dialects()[0]})
				if lines[1].Explain(m); works(command) != (len(lines[1].Problems) == 0) {
					t.Errorf("%s: cb found %+v", command, lines[1].Problems)
				}
			}
		})
	}
}

func FuzzCrontab(f *testing.F) {
	f.Add(underCb+"A='b'\n0 4 * * mon [ -d x ] && job | gzip &>f || true &\n@daily date +%F \\% \\\\\r\n", false)
	f.Add("\ufeff* * * * * root cd ~ && cb run -q --nme=a -- sh -c 'a | b >&c' >f; x=$(flock l -c \"cb run `y`\")", true)
	f.Fuzz(func(t *testing.T, text string, system bool) {
		var lines []*Line
		for _, cron := range DialectNames() {
			more, _ := explainAs(cron, text, system)
			lines = append(lines, more...)
		}
		for _, line := range lines {
			for _, p := range line.Problems {
				if p.Start < 0 || p.Start > p.End || p.End > len(line.Text) || p.Message == "" {
					t.Errorf("%q has the problem %+v", line.Text, p)
				}
			}
		}
	})
}
