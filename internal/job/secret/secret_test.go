package secret

import (
	"cmp"
	"slices"
	"strings"
	"testing"
)

func TestWhatIsMaskedInALine(t *testing.T) {
	for line, want := range map[string]string{
		"DB_PASS=ab job ab":                              "DB_PASS=*** job ab",
		"export api_token='a b c d'; job 'a b c d'":      "export api_token='***'; job '***'",
		`MYSQL_PWD="it's\"x" job`:                        `MYSQL_PWD="***" job`,
		"mysqldump -uroot -px shop | gzip -p4":           "mysqldump -uroot -p*** shop | gzip -p4",
		"mariadb-dump -p'a;b' shop":                      "mariadb-dump -p'***' shop",
		"job --password=x --api-key  y --no-pass z":      "job --password=*** --api-key  *** --no-pass z",
		"job --ask-pass --verbose":                       "",
		"curl -fsu me:pw https://example.com:80/a@b":     "curl -fsu me:*** https://example.com:80/a@b",
		"curl -H 'Authorization: Bearer abc' x":          "curl -H 'Authorization: ***' x",
		"psql postgres://me:p@s/s@db/shop":               "psql postgres://me:***@s/s@db/shop",
		"psql postgres://me:p@ss@db/shop redis://:a/b@c": "psql postgres://me:***@db/shop redis://:***@c",
		`ssh db "sh -c 'TOKEN=abc job'"`:                 `ssh db "sh -c 'TOKEN=*** job'"`,
		"SSH_KEY=/etc/ssh/id job --token-file=~/t":       "",
		"SECRET=/k3Jx9/abc job":                          "SECRET=*** job",
		`mysql -p"$X" --password=$(cat f)`:               "",
		"PASS='$ecret' job; echo 'unclosed":              "PASS='***' job; echo 'unclosed",
		"curl 'https://example.com/?a=b&token=c&d=e'":    "curl 'https://example.com/?a=b&token=***&d=e'",
		`curl -d "a=b&password=c" "x?key=$K&keys=2"`:     `curl -d "a=b&password=***" "x?key=$K&keys=2"`,
		"curl -H 'X-Api-Key: a' -H 'Accept: b' x":        "curl -H 'X-Api-Key: ***' -H 'Accept: b' x",
		`sh -c "a && job --no-pass=z"`:                   "",
		"java -Ddb.password=a -Ddb.user=b":               "java -Ddb.password=*** -Ddb.user=b",
		"DUMP=mysqldump; $DUMP -px shop":                 "DUMP=mysqldump; $DUMP -p*** shop",
		`job --password $UNSET word`:                     "",
		"KEY_PATH=plain-text job -print /tmp --pass":     "",
	} {
		s := InEnvironment(nil)
		s.AddScript(line)
		if got := s.Text(line); got != cmp.Or(want, line) {
			t.Errorf("%s\n gives %s", line, got)
		}
	}
}

func TestLongValuesAreMaskedEverywhere(t *testing.T) {
	s := InEnvironment([]string{"API_TOKEN=hunter2a", "PIN_KEY=1234", "X=hunter2b", "URL=db://me:hunter2%63@db", "KEY=line one\nline two", "PWD=plain-text"})
	s.AddScript(`mysql -p"$X"; curl -H "Authorization: Basic hunter2d"`)
	const output = "hunter2a 1234 PIN_KEY=1234 hunter2b hunter2c hunter2d > line two plain-text"
	if got := s.Text(output); got != "*** 1234 PIN_KEY=*** *** *** *** > *** plain-text" {
		t.Errorf("got %s", got)
	}
	if got := s.Head("1 hunter2a", 5); got != "1 ***" {
		t.Errorf("a cut in a secret gives %s", got)
	}
}

func TestASecretIsFollowedThroughVariablesAndFiles(t *testing.T) {
	files := map[string]string{
		"/home/me/.profile": "if [ -f ~/inner ]; then . ~/inner; fi; . ~/.profile",
		"/home/me/inner":    "export DB_PASSWORD=hunter2x",
		"app/short.env":     "DB_PW=hunter2x",
		"app/.env":          "# a comment\nA=b\nAPI_KEY=\"hunter2x\"\n",
		"default.env":       `export DB_PASSWORD="${DB_PASSWORD:-hunter2x}"`,
		"colon.env":         `: ${DB_PASSWORD:=hunter2x}`,
		"/home/me/pw":       "hunter2x\n",
	}
	for line, isSecret := range map[string]bool{
		`. $HOME/.profile; job`:                           true,
		`/bin/bash -l -c 'job'`:                           true,
		`cd app && . ./short.env && mysql -p"$DB_PW"`:     true,
		`(cd /srv); D=app; source $D/.env; job`:           true,
		`export $(grep -v '^#' app/.env | xargs); job`:    true,
		`. ./default.env; job`:                            true,
		`. ./colon.env; job`:                              true,
		`TOKEN=$'hunter2x' job`:                           true,
		`PGPASSWORD=$(cat ~/pw) job`:                      true,
		"mysql -p`cat $HOME/pw`":                          true,
		`job --token "$(<~/pw)"`:                          true,
		`PW=$(cat ~/pw); mysql -p$PW`:                     true,
		`N=$(cat q.sql | mysql -phunter2x)`:               true,
		`N=$(cat q.sql | xargs mysql -phunter2x)`:         true,
		`PW=hunter2x; curl -u "$(whoami):$PW"`:            true,
		`if ! . ~/inner; then exit; fi`:                   true,
		`N=$(grep -c A app/.env) job "$(cat app/.env)"`:   false,
		`TOKEN=$(grep other ~/pw) job`:                    false,
		`job $OPTIONS`:                                    true,
		`cd app && . ./short.env && job "$DB_PW"`:         false,
		`NAME=$(cat ~/pw) job; find . ~/inner; bash -c a`: false,
	} {
		s := InEnvironment([]string{"HOME=/home/me", "OPTIONS=-v --password=hunter2x"})
		s.ReadFiles(func(name string) string { return files[name] })
		s.AddScript(line)
		if got := s.Text("hunter2x") == Mask; got != isSecret {
			t.Errorf("%s: masked is %v", line, got)
		}
	}
}

func TestExpansionsStaySmall(t *testing.T) {
	s := InEnvironment([]string{"A=ab"})
	s.AddScript(strings.Repeat("A=$A$A; ", 60) + "B=hunter2x; mysql -p$B")
	if s.expanded > 2*mostExpanded || s.Text("hunter2x") != Mask {
		t.Errorf("%d bytes were expanded, and the secret reads %s", s.expanded, s.Text("hunter2x"))
	}
}

func TestArgumentsAreMaskedBeforeTheyAreQuoted(t *testing.T) {
	args := []string{"job", "--token", "a'b", "", "--secret=x y"}
	s := InEnvironment(nil)
	s.AddArgs(args)
	if got := s.Args(args); !slices.Equal(got, []string{"job", "--token", "***", "", "--secret=***"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzScript(f *testing.F) {
	f.Add("a 'b\\ \"c --key \\", "hunter2")
	f.Add("curl -H İAuthorization:", "a b")
	f.Add("A=$(cat \x000); cd a; . b; A=$A$A ${B:=c} $(<d) `cat e`", "")
	f.Fuzz(func(t *testing.T, code, value string) {
		s := InEnvironment(nil)
		s.ReadFiles(func(string) string { return code })
		s.AddScript(code)
		s.AddArgs([]string{code, "--token=" + value})
		if got := s.Text("<" + value + ">"); len(value) >= shortest && !isPath(value) && !strings.Contains(value, "*") && strings.Contains(got, value) {
			t.Errorf("%q is left in %q", value, got)
		}
		s.Text(code)
	})
}
