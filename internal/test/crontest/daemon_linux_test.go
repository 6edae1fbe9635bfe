package crontest

import (
	"flag"
	"fmt"
	"io"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

var (
	enabled = flag.Bool("cron", false, "run real cron daemons, as root, for about five minutes")
	busybox = flag.String("busybox", "busybox", "a BusyBox that has crond, such as that of Debian's busybox-static")
	cronie  = flag.String("cronie", "", "the crond of cronie, which Debian cannot install beside its own cron")

	must = testbed.Must
)

func TestMain(m *testing.M) {
	if flag.Parse(); *enabled {
		rig.Main(m)
	} else {
		m.Run() // with no need to build cb
	}
}

// The scenarios mostly wait, so all go at once, whatever -parallel says.
func TestUnderCron(t *testing.T) {
	if !*enabled {
		t.Skip("needs -cron")
	}
	if os.Geteuid() != 0 {
		t.Fatal("needs root")
	}
	if applets, err := exec.Command(*busybox, "--list").Output(); err != nil || !slices.Contains(strings.Fields(string(applets)), "crond") {
		t.Fatalf("%s has no crond; give -busybox the path of one that has", *busybox)
	}
	var scenarios sync.WaitGroup
	start := func(name string, scenario func(*testing.T)) { scenarios.Go(func() { t.Run(name, scenario) }) }
	for _, d := range []daemon{debian, busyBox} {
		start(string(d)+"/shell", func(t *testing.T) { linesDoWhatTheyDid(t, d) })
		for _, u := range []user{root, nobody} {
			start(string(d)+"/backup/"+u.name, func(t *testing.T) { theBackupLineRetries(t, d, u) })
			start(string(d)+"/steps/"+u.name, func(t *testing.T) { linesAreJudgedByTheirSteps(t, d, u) })
		}
	}
	start(string(debian)+"/watchdog", aLineThatStopsIsReported)
	scenarios.Wait()
}

type daemon string

const (
	debian  daemon = "debian"
	busyBox daemon = "busybox"
)

type user struct {
	name string
	id   int
}

var root, nobody = user{"root", 0}, user{"nobody", 65534}

// ticks is the first of the minutes in which a scenario's lines run. There are enough for
// three failures, which open a circuit, and a success.
type ticks struct{ first time.Time }

const tickCount = 4

func nextTicks() ticks {
	const timeToStart = 10 * time.Second
	return ticks{time.Now().UTC().Add(timeToStart).Truncate(time.Minute).Add(time.Minute)}
}

// fields are the five of a crontab line that runs at each tick.
func (k ticks) fields() string {
	var minutes []string
	for i := range tickCount {
		minutes = append(minutes, fmt.Sprint((k.first.Minute()+i)%60))
	}
	return strings.Join(minutes, ",") + " * * * *"
}

// sleepPast returns when the jobs of a tick, from 1, have ended and their mail has gone.
// BusyBox looks for ended jobs only every 10 s.
func (k ticks) sleepPast(tick int) {
	time.Sleep(time.Until(k.first.Add(time.Duration(tick-1)*time.Minute + 30*time.Second)))
}

// host is one user's home, and all that a daemon sees of the machine's crontabs, users and mail.
// The rig's processes run as that user, with cb's default store.
type host struct {
	*rig.Rig
	user   user
	system string // the folder that has the stand-ins
}

func newHost(t *testing.T, u user) *host {
	inSeries := struct{ testing.TB }{t} // rig.New would have a *testing.T wait for its turn
	h := &host{Rig: rig.New(inSeries), user: u, system: rig.New(inSeries).Dir}
	h.Env = []string{"HOME=" + h.Dir, "PATH=" + filepath.Dir(rig.Binary) + ":/usr/sbin:/usr/bin:/bin"}
	h.User = &syscall.Credential{Uid: uint32(u.id), Gid: uint32(u.id)}
	must(t, os.Chown(h.Dir, u.id, u.id))
	must(t, os.Chmod(h.system, 0o755))
	for _, folder := range []string{"cron.d", "spool/crontabs", "run", "sbin", "mail"} {
		must(t, os.MkdirAll(h.systemPath(folder), 0o755))
	}
	must(t, os.Chmod(h.systemPath("mail"), 0o777))
	h.writeSystem("crontab", "", 0o644)
	h.writeSystem("passwd", fmt.Sprintf("root:x:0:0::%[1]s:/bin/sh\nnobody:x:65534:65534::%[1]s:/bin/sh\n", h.Dir), 0o644)
	h.writeSystem("sbin/sendmail", fmt.Sprintf("#!/bin/sh\nexec cat >\"$(mktemp -p %s)\"\n", h.systemPath("mail")), 0o755)
	return h
}

func (h *host) systemPath(name string) string { return filepath.Join(h.system, name) }

func (h *host) writeSystem(name, content string, mode os.FileMode) {
	must(h, os.WriteFile(h.systemPath(name), []byte(content), mode))
}

func (h *host) writeScript(name, script string) {
	h.Write(name, "#!/bin/sh\n"+script+"\n")
	must(h, os.Chmod(h.Path(name), 0o755))
}

// start gives the user a crontab and starts the daemon, and returns the crontab's path. The daemon
// has mounts of its own, and also process IDs, so that its jobs end with it.
func (h *host) start(d daemon, crontab string) (path string) {
	name := "spool/crontabs/" + h.user.name
	h.writeSystem(name, "MAILTO=ops\n"+h.Env[1]+"\n"+crontab, 0o600)
	program, args := *busybox, "crond -f -L /dev/stderr -c /var/spool/cron/crontabs"
	if d == debian { // it wants a crontab to be its user's, and BusyBox wants it to be root's
		program, args = "cron", "-f"
		must(h, os.Chown(h.systemPath(name), h.user.id, h.user.id))
	}
	program, err := filepath.Abs(h.Needs(program))
	must(h, err)
	p := h.Command("unshare", "--mount", "--propagation=private", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", `
		cp "$0" sbin
		mount --bind crontab /etc/crontab
		mount --bind cron.d /etc/cron.d
		mount --bind spool /var/spool/cron
		mount --bind passwd /etc/passwd
		mount --bind run /run
		mount --bind sbin /usr/sbin
		exec "/usr/sbin/${0##*/}" `+args, program)
	p.Dir, p.SysProcAttr.Credential, p.SysProcAttr.Pdeathsig = h.system, nil, syscall.SIGKILL
	h.Cleanup(func() {
		if h.Failed() {
			h.Logf("the daemon said:\n%s%s", &p.Printed, &p.Said)
		}
	})
	p.Begin()
	return h.systemPath(name)
}

// letter is a mail, less the headers that tell the time or the environment.
type letter struct{ to, subject, body string }

// letters gives the mail so far, in no order.
func (h *host) letters() (letters []letter) {
	files, err := filepath.Glob(h.systemPath("mail/*"))
	must(h, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(h, err)
		message, err := mail.ReadMessage(strings.NewReader(h.portable(string(data))))
		must(h, err)
		body, err := io.ReadAll(message.Body)
		must(h, err)
		letters = append(letters, letter{message.Header.Get("To"), message.Header.Get("Subject"), string(body)})
	}
	return letters
}

// portable takes the home's path out of a text, so that two hosts can be compared.
func (h *host) portable(text string) string { return strings.ReplaceAll(text, h.Dir, "~") }
