package daemon

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cb/internal/account"
	"cb/internal/cron/crontab"
)

// host is files by their paths.
type host map[string]string

// with adds a process. Its ids are those of its PID namespaces, and "-" hides its environment.
func (h host) with(ids, parent, uid, command, environ string) host {
	h, args, dir := maps.Clone(h), strings.Fields(command), "proc/"+strings.Fields(ids)[0]
	h[dir+"/comm"] = args[0][strings.LastIndex(args[0], "/")+1:] + "\n"
	h[dir+"/cmdline"] = strings.Join(args, "\x00") + "\x00"
	h[dir+"/status"] = fmt.Sprintf("PPid:\t%s\nUid:\t%s\t0\nNSpid:\t%s\n", parent, uid, ids)
	if environ != "-" {
		h[dir+"/environ"] = strings.ReplaceAll(environ, " ", "\x00")
	}
	return h
}

func (h host) files() fs.FS {
	files := fstest.MapFS{"proc/self/status": {Data: []byte("NSpid:\t99\n")}, "proc/1/comm": {Data: []byte("init\n")}}
	for path, text := range h {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func summary(c *Cron) string {
	words := []string{c.Name}
	for _, fact := range []struct {
		holds bool
		word  string
	}{{c.IsGuess, "guess"}, {c.Running, "running"}, {c.Hidden, "hidden"}, {c.Name == "debian" && c.EmptyValues, "new"}} {
		if fact.holds {
			words = append(words, fact.word)
		}
	}
	if c.TZ != nil {
		words = append(words, *c.TZ)
	}
	if usual, _ := crontab.DialectNamed(c.Name); c.Path != usual.Path || c.Spool != usual.Spool {
		words = append(words, c.Path, c.Spool)
	}
	return strings.Join(words, " ")
}

func TestFind(t *testing.T) {
	debian, cronie := host{"usr/sbin/cron": "INSECURE MODE"}, host{"usr/sbin/crond": "RANDOM_DELAY"}
	both := host{"usr/sbin/cron": "INSECURE MODE", "usr/sbin/crond": "RANDOM_DELAY"}
	for _, test := range []struct {
		host       host
		flag, want string
	}{
		{host{}, "", "debian guess"},
		{host{}, "bsd", "bsd"},
		{debian, "", "debian"},
		{cronie, "", "cronie"},
		{both, "", "debian guess"},
		{host{"var/lib/dpkg/status": "Package: a\nVersion: 1\n\nPackage: cron\nVersion: 3.0pl1-197\n"}, "debian", "debian new"},
		{host{"var/lib/dpkg/status": "Package: cron\nVersion: 3.0pl1-184ubuntu2\n"}, "debian", "debian"},
		{both.with("7", "1", "0", "crond -n", "TZ=Asia/Tokyo"), "", "cronie running Asia/Tokyo"},
		{both.with("7", "1", "0", "crond -n", "TZ=Asia/Tokyo"), "debian", "debian running Asia/Tokyo"},
		{debian.with("7", "1", "0", "/usr/sbin/cron -f", "-"), "", "debian running hidden"},
		{debian.with("7", "1", "0", "cron -fP", "PATH=/opt"), "", "debian running /opt /var/spool/cron/crontabs"},
		{debian.with("7", "1", "0", "cron", "TZ=UTC").with("10", "7", "0", "cron", "TZ=Asia/Tokyo"), "", "debian running UTC"},
		{debian.with("7", "1", "1000", "cron", "TZ=Asia/Tokyo"), "", "debian"},
		{debian.with("7 1", "1", "0", "cron", "TZ=Asia/Tokyo"), "", "debian"},
		{debian.with("7", "1", "0", "busybox sh", ""), "", "debian"},
		{debian.with("7", "1", "0", "busybox crond -L /c -fc /tabs", "PATH=/opt"), "", "busybox running /opt /tabs"},
	} {
		c, err := find(test.host.files(), "linux", test.flag)
		if err != nil {
			t.Fatal(err)
		}
		if got := summary(c); got != test.want {
			t.Errorf("%q with %q: got %s, want %s", test.host, test.flag, got, test.want)
		}
	}
	if _, err := Find("anacron"); err == nil {
		t.Error("a cron that cb does not know is no error")
	}
}

func TestTheZoneIsTheDaemons(t *testing.T) {
	t.Setenv("TZ", "Europe/Paris")
	tokyo := "Asia/Tokyo"
	for want, c := range map[string]*Cron{tokyo: {Running: true, TZ: &tokyo}, "Europe/Paris": {}} {
		if got, err := c.Zone(); got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestAJobsEnvironment(t *testing.T) {
	for name, want := range map[string][]string{
		"cronie":  {"A=2", "HOME=/home/me", "LOGNAME=me", "PATH=/opt", "SHELL=/bin/cb", "USER=me"},
		"busybox": {"B=1", "HOME=/home/me", "LOGNAME=me", "PATH=/sbin", "SHELL=/bin/cb", "USER=me"},
	} {
		c, err := find(host{}.with("7", "1", "0", "crond", "B=1 PATH=/sbin HOME=/root").files(), "linux", name)
		if err != nil {
			t.Fatal(err)
		}
		c.VariableFiles = nil
		lines, _ := crontab.Parse("A=1\nA=2\nPATH=/opt\nLOGNAME=root\nSHELL=/bin/cb\n@daily job\nA=3\n", crontab.Format{Dialect: &c.Dialect})
		if got := c.Environ(lines[5], account.User{Name: "me", Home: "/home/me"}); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
