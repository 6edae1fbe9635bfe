package sandbox

import (
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

const (
	// Binary is where the cb under test is installed.
	Binary = "/usr/local/bin/cb"

	// Hostname is the name that a host has at first.
	Hostname = "sandbox"

	path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
)

var must = testbed.Must

// Host is a sandbox as one of its users has it. That is root, until As gives another.
//
// It does not embed a rig, so that no method of it can run a command on the machine.
type Host struct {
	testing.TB
	*sandbox
	user  account
	env   []string
	stdin io.Reader
}

// sandbox is what the users of a host share.
type sandbox struct {
	thread
	rig        *rig.Rig
	ownNetwork bool
}

// New starts a host that lasts as long as the test, which it lets run in parallel. It has the users
// root, deploy, shop, www-data and nobody, of whom the last two cannot write their homes. No daemon
// runs yet. It shares the machine's network, so it reaches the test's servers on loopback.
func New(t testing.TB) *Host {
	t.Helper()
	h := build(t, false)
	h.boot(`touch /run/booted; while :; do sleep 3600; done`, &syscall.SysProcAttr{}) // a shell that waits also reaps orphans
	testbed.Until(h, "the sandbox has booted", func() bool { return h.Exists("/run/booted") })
	h.addFirstUsers()
	return h
}

//go:embed root.sh
var rootScript string

// build makes the host's namespaces and files. It has no process yet.
func build(t testing.TB, ownNetwork bool) *Host {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	r := rig.New(t)
	r.Needs("/usr/bin/crontab")
	r.Needs("/usr/sbin/cron")

	flags := unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
	if ownNetwork {
		flags |= unix.CLONE_NEWNET
	}
	inside, err := startThread(flags)
	if errors.Is(err, unix.EPERM) && os.Getenv("CI") == "" {
		t.Skip("root may not make namespaces here")
	}
	must(t, err)
	t.Cleanup(inside.stop)

	must(t, inside.do(func() error {
		script := exec.Command("/bin/sh", "-c", rootScript, "root.sh", rig.Binary)
		script.Dir, script.Env = r.Dir, []string{path}
		if said, err := script.CombinedOutput(); err != nil {
			return fmt.Errorf("root.sh: %w: %s", err, said)
		}
		return errors.Join(changeRoot(r.Path("root")), unix.Sethostname([]byte(Hostname)), dropMachinePowers())
	}))
	return &Host{TB: t, sandbox: &sandbox{inside, r, ownNetwork}, user: root}
}

// changeRoot leaves no mount of the machine's in the namespace. The old root comes to lie on
// top of the new one, from where it is detached.
func changeRoot(folder string) error {
	if err := unix.Chdir(folder); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}

// boot starts a script as process 1, whose end is that of every process inside. It is killed
// when the test ends, or the test's process does.
func (h *Host) boot(script string, attributes *syscall.SysProcAttr) {
	h.Helper()
	// The kernel's settings are the machine's, and systemd would change some.
	const mountProc = "mount -t proc proc /proc; mount -o bind,ro /proc/sys /proc/sys\n"
	p := h.prepare([]string{path, "container=sandbox"}, "/bin/sh", "-ec", mountProc+script)
	attributes.Setsid, attributes.Pdeathsig = true, syscall.SIGKILL
	p.SysProcAttr = attributes
	h.Cleanup(func() {
		if h.Failed() && p.Said.Len() > 0 {
			h.Logf("process 1 said:\n%s", &p.Said)
		}
	})
	must(h, h.do(func() error { return unix.Unshare(unix.CLONE_NEWPID) })) // the next child is process 1
	h.begin(p)
}
