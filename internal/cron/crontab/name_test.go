package crontab

import (
	"strings"
	"testing"

	"cb/internal/breaker"
)

// TestNamesAreFrozen holds a promise: a line whose name changed would lose its history and its hold.
func TestNamesAreFrozen(t *testing.T) {
	for _, test := range []struct{ line, want string }{
		{`cd /srv/shop && ./backup.sh >>backup.log 2>&1`, "backup.sh-691af022"},
		{`cd /srv && nice -n 5 python3 ./report.py`, "report.py-cdfcf5b3"},
		{`test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }`, "run-parts-52eaa220"},
		{`[ -x /usr/bin/certbot ] && perl -e 'sleep int(rand(43200))' && certbot -q renew`, "certbot-f2601b02"},
		{`[[ -d /mnt && -w /mnt ]] && $HOME/bin/sync &>/dev/null`, "sync-f500365c"},
		{`A=1 env -u B C=2 ionice -c3 flock -w 5 /run/l timeout -k 1 1h rsync -a x y`, "rsync-9a70045d"},
		{`flock -n /run/l -c 'cd /srv; ./job'`, "job-28922aed"},
		{`/bin/bash -euo pipefail -c "sleep 5; job | gzip"`, "job-cc94fe1c"},
		{`su - web -c 'job --all'`, "job-d64c1884"},
		{`sudo -u web chronic job`, "job-a40975c6"},
		{`time -v job`, "job-bdcea7e0"},
		{`. ~/.profile; export A=1; mkdir -p out && date && job`, "job-3792a27b"},
		{`if grep -q x /etc/y; then job; fi`, "job-cdb69a4f"},
		{`for f in $(ls); do job $f; done`, "job-defd5f1a"},
		{`sshpass -p secret ssh host cb run job`, "ssh-d56dd707"},
		{`sh -e /opt/job.sh`, "job.sh-775b99f4"},
		{`perl -w -Mstrict job.pl`, "job.pl-fdbd36d3"},
		{`php8.2 -d memory_limit=1G /srv/artisan schedule:run`, "artisan-5d363329"},
		{`java -Xmx1g -jar /opt/shop.jar`, "shop.jar-09636ab0"},
		{`/opt/venv/bin/python -u -m shop.tasks`, "shop.tasks-5365a7b7"},
		{`bundle exec rake clean`, "rake-764d8a06"},
		{`uv run sync.py`, "sync.py-1153f53d"},
		{`python3 -c 'login("secret")'`, "python3-3a51b52d"},
		{`node --eval 'login("secret")'`, "node-e74c196f"},
		{`pg_dump shop | gzip >shop.gz`, "pg_dump-f8e10555"},
		{`cat clean.sql | mysql -psecret`, "mysql-ab83350c"},
		{`[ -d /mnt ] || echo cb is away`, "echo-cb975435"},
		{`[ -d /mnt ]`, "test-6b4d38e1"},
		{`command -v cb`, "command-2300c88e"},
		{`env`, "env-525e4d65"},
		{`$PHP artisan`, "PHP-f648e978"},
		{`"/opt/my job" now`, "my job-a724e0fc"},
		{`'a*b'`, "a_b-4f8d7d1b"},
		{`$(which job)`, "sh-62d8028e"},
		{`A=1`, "sh-5b15bfa3"},
		{``, "sh-58d1282e"},
		{`cd /srv && job 'open; secret`, "job-0e6c6fdc"},
	} {
		if got, explicit, err := NameOf(test.line, Owner{UID: 1000}); got != Prefix+test.want || explicit || err != nil {
			t.Errorf("%s: got %q, %v, %v, want %s", test.line, got, explicit, err, test.want)
		}
	}
}

func TestANameHoldsNoSecret(t *testing.T) {
	for line, want := range map[string]string{
		`env -S 'job --password secret'`:                      "env",
		`uv run --index-url https://secret@host.example a.py`: "uv",
		`perl -0777ne 's/a/secret/' file`:                     "perl",
		`php-cgi cron.php?key=secret`:                         "cron.php",
		`php -- secret <job.php`:                              "php",
		`nice PASSWORD=secret job`:                            "nice",
		`https://host.example/secret`:                         "sh",
		`rm -f secret.lock; pg_dump shop`:                     "pg_dump",
		`sleep 9; rm -r secret`:                               "rm",
		`timeout 1h --token=secret`:                           "timeout",
	} {
		if got, _, _ := NameOf(line, Owner{}); !strings.HasPrefix(got, Prefix+want+"-") {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestWhatANameDependsOn(t *testing.T) {
	name := func(line string, owner Owner) string {
		name, _, _ := NameOf(line, owner)
		return name
	}
	const line = `tar -cf "a #1" +%F .`
	want := name(line, Owner{})
	for _, same := range []string{" \t" + line + "  ", line + " # it's nightly", line + "\t#caf\xe9", `tar   -cf "a #1"	+\%F .`} {
		if got := name(same, Owner{}); got != want {
			t.Errorf("%q: got %s, want %s", same, got, want)
		}
	}
	for _, got := range []string{name(`tar -cf "a #2" +%F .`, Owner{}), name(line+"#x", Owner{}), name(line, Owner{UID: 1}), name(line, Owner{Host: "web1"})} {
		if got == want {
			t.Errorf("another line or owner is %s too", got)
		}
	}
	if got := name("true", Owner{33, "web1"}); got != "cron/true-80bdfa76" {
		t.Errorf("on a server: got %s", got)
	}
}

func TestLinesThatRunCb(t *testing.T) {
	for _, line := range []string{
		"cb watchdog", "/usr/bin/cb run -- job", `"$HOME"/bin/cb run -- job`, "~/bin/cb status", "cd /srv && A=1 nice -n 5 cb run job",
		"flock -n /run/l timeout 1h cb run job", "sudo -u web cb run job", "t=$(cb allow x) && job", "bash -lc 'cb run job'",
		"flock l -c 'cb run job'", "if true; then cb run job; fi", "cb run -- echo 'open", "cb run -- " + strings.Repeat("x ", maxParsed),
	} {
		if name, explicit, err := NameOf(line, Owner{}); name != "" || explicit || err != nil {
			t.Errorf("%.80s: got %q, %v, %v", line, name, explicit, err)
		}
	}
}

func TestExplicitNames(t *testing.T) {
	for line, want := range map[string]string{
		"CB_NAME=feed curl x": "feed", " CB_NAME=db/dump; (job)": "db/dump", `CB_NAME="a b"'c' job`: "a bc", `CB_NAME=a\ b job`: "a b",
		"CB_NAME=outer cb run job": "outer", "CB_NAME=x if (": "x", "CB_NAME=off job": "", "CB_NAME='off'; job": "",
	} {
		if name, explicit, err := NameOf(line, Owner{}); name != want || !explicit || err != nil {
			t.Errorf("%s: got %q, %v, %v", line, name, explicit, err)
		}
	}
	for line, want := range map[string]string{
		"CB_NAME= job": "is empty", "CB_NAME=$USER job": "has a $", "CB_NAME='`id`' job": "backquote", "CB_NAME=a* job": `has a "*"`,
		"CB_NAME='a job -psecret": "no closing quote", "CB_NAME=caf\xe9 job": "is not UTF-8",
	} {
		if name, _, err := NameOf(line, Owner{}); name != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v", line, name, err)
		}
	}
}

func FuzzNameOf(f *testing.F) {
	for _, seed := range []string{"cd /srv && nice ./a.sh # b", "sh -c 'x `y` $(z)'", "CB_NAME='a' b", "\xff*\x00", strings.Repeat("é", 300)} {
		f.Add(seed)
	}
	for _, nested := range []string{"(", "$(", "if ", "sh -c ", "nice ", "${a:-"} {
		f.Add(strings.Repeat(nested, maxParsed/len(nested)))
	}
	f.Fuzz(func(t *testing.T, line string) {
		parseLine(line).mainProgram() // NameOf would hide a panic
		if name, _, _ := NameOf(line, Owner{}); name != "" && breaker.CheckName(name) != nil {
			t.Errorf("the name %q %v", name, breaker.CheckName(name))
		}
	})
}

func BenchmarkNameOf(b *testing.B) {
	for b.Loop() {
		_, _, _ = NameOf("cd /srv/shop && nice -n 5 ./backup.sh >>backup.log 2>&1", Owner{})
	}
}
