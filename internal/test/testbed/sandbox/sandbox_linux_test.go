package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// machine describes what a sandbox must leave alone. A write to a file moves its ctime.
func machine(t *testing.T) string {
	out, err := exec.Command("sh", "-c", `hostname; cat /proc/self/mounts; ls /home /usr/local/bin
		find /etc /var/spool/cron /var/lib/dpkg/status /usr/bin /usr/sbin -printf '%p %C@\n' 2>&1 || true`).Output()
	must(t, err)
	return string(out)
}

func TestNothingReachesTheMachineOrOutlastsTheTest(t *testing.T) {
	before, mark := machine(t), fmt.Sprint("1000.", os.Getpid())
	t.Run("hosts", func(t *testing.T) {
		for name, start := range map[string]func(testing.TB) *Host{"plain": New, "systemd": NewWithSystemd} {
			t.Run(name, func(t *testing.T) {
				h := start(t)
				h.Sh("hostname").Exits(0).Prints(Hostname + "\n") // so what follows runs inside
				if t.Failed() {
					return
				}
				h.Sh("hostname other && touch /etc/new /etc/cron.d/new /usr/bin/new /usr/local/bin/new").Exits(0)
				h.AddUser("guest").Crontab("0 4 * * * true\n")
				h.Sh("setsid sleep " + mark + " >/dev/null 2>&1 &").Exits(0)
				h.Start("sleep", mark)
				rig.Equal(t, "the test's own folder shows inside", h.Exists(h.rig.Dir), false)
			})
		}
	})
	rig.Equal(t, "the machine is as it was", machine(t) == before, true)
	processes, err := filepath.Glob("/proc/[0-9]*/cmdline")
	must(t, err)
	for _, process := range processes {
		if line, _ := os.ReadFile(process); string(line) == "sleep\x00"+mark+"\x00" {
			t.Errorf("%s is still running", process)
		}
	}
}

func TestUsersHaveOnlyTheirOwnRights(t *testing.T) {
	h := New(t)
	deploy, guest := h.As("deploy"), h.AddUser("guest")
	deploy.Write("private/key", "secret\n", 0o600)
	rig.Equal(t, "the file", h.Read("/home/deploy/private/key"), "secret\n")
	deploy.Sh("id -un; id -Gn; pwd; stat -c '%U %a' private/key").Exits(0).Prints("deploy\ndeploy\n/home/deploy\ndeploy 600\n")
	rig.Equal(t, "a new user's number", guest.UID(), 1002)
	guest.Sh("cat /home/deploy/private/key").Exits(1)
	guest.Sh("su root -c true").Exits(1)
	guest.Sh("echo '0 4 * * * true' | crontab - && crontab -l").Exits(0).Prints("0 4 * * * true\n")
	rig.AlertHas(t, guest.StoredCrontab(), "0 4 * * * true\n")
	h.As("www-data").Sh("touch file").Exits(1)
	h.As("nobody").With("WORD=hello").WithInput(strings.NewReader("there")).Sh("echo $WORD $(cat)").Exits(0).Prints("hello there\n")
	h.Sh("script -qec tty /dev/null").Exits(0).Prints("/dev/pts/0\r\n")
}

func TestALineStartsAsUnderCron(t *testing.T) {
	h := New(t)
	shop, pager := h.As("shop"), h.WebPager()
	line := shop.With("SHELL=/bin/sh").StartLine("echo $PATH $LOGNAME $PWD; stat -L -c %h /dev/stdout >&2; test -p /dev/stdin").Exits(0)
	rig.Equal(t, "the mail", line.Mail(), "/usr/bin:/bin shop /home/shop\n0\n")

	shop.Write(".config/cb/config.toml", fmt.Sprintf("[defaults]\nthreshold = 1\nalert = %q\n", pager.Webhook), 0o600)
	shop.StartLine("sh -c 'exit 3'").Exits(3)
	pager.Got("opened")
	rig.AlertHas(t, shop.CB("status").Exits(0).Printed.String(), "cron/")
}

func TestCronRunsTheHostsTables(t *testing.T) {
	h := New(t)
	h.Write("/etc/environment", "WORD=hello\n", 0o644)
	h.Write("/etc/cron.d/site", "@reboot www-data id -un >/tmp/site\n", 0o644)
	deploy := h.As("deploy")
	deploy.Crontab("SHELL=" + Binary + "\n@reboot echo $WORD from $LOGNAME\n")
	h.StartCron()
	testbed.Until(t, "both lines have run", func() bool {
		return h.Read("/tmp/site") == "www-data\n" && strings.Contains(h.Mail(), "\nhello from deploy\n")
	})
	testbed.Until(t, "the run is recorded", func() bool { return strings.Contains(deploy.Stdout("cb history"), "success") })
}

func TestAFolderCanBeReadOnly(t *testing.T) {
	h := New(t)
	undo := h.MakeReadOnly("/etc")
	h.Sh("touch /etc/cron.d/new").Exits(1).Says(1, "Read-only")
	undo()
	h.Sh("touch /etc/cron.d/new").Exits(0)
}

func TestAPackageComesAndGoes(t *testing.T) {
	h := New(t)
	h.Write("package/DEBIAN/control", "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: a test\n", 0o644)
	h.Write("package/DEBIAN/prerm", "#!/bin/sh\necho prerm $1\n", 0o755)
	h.Write("package/usr/bin/greeter", "#!/bin/sh\necho hello\n", 0o755)
	h.Write("package/etc/cron.d/greeter", "0 4 * * * root greeter\n", 0o644)
	h.Sh("dpkg-deb --build package greeter.deb").Exits(0)
	deb := filepath.Join(t.TempDir(), "greeter.deb")
	must(t, os.WriteFile(deb, []byte(h.Read("greeter.deb")), 0o600))

	h.InstallDeb(deb)
	h.As("shop").Sh("greeter; dpkg -S /etc/cron.d/greeter").Exits(0).Prints("hello\ngreeter: /etc/cron.d/greeter\n")
	rig.AlertHas(t, h.InstallDeb(deb), "prerm upgrade")
	rig.AlertHas(t, h.RemovePackage("greeter"), "prerm remove")
	rig.Equal(t, "the program is still there", h.Exists("/usr/bin/greeter"), false)
}

func TestSystemdRunsOnlyTheTestsUnits(t *testing.T) {
	h := NewWithSystemd(t)
	rig.Equal(t, "services and timers at first", h.Stdout("systemctl list-unit-files --type=service,timer --no-legend | cut -d' ' -f1"), "systemd-journald.service\n")

	pager := h.WebPager()
	h.Unit("job.service", "[Service]\nType=oneshot\nUser=deploy\nExecStart="+Binary+" run -n job "+pager.Flags()+"-- sh -c 'echo no room; exit 3'\n")
	h.Unit("job.timer", "[Timer]\nOnActiveSec=1ms\nAccuracySec=1ms\nOnCalendar=2099-01-01\n[Install]\nWantedBy=timers.target\n")
	h.Sh("systemctl enable --now job.timer").Exits(0)
	testbed.Until(t, "the journal has the output and the result", func() bool {
		return strings.Contains(h.Stdout("journalctl -o cat"), "no room\n") &&
			strings.Contains(h.Stdout("journalctl -o cat _PID=1 UNIT=job.service UNIT_RESULT=exit-code"), "Failed")
	})
	pager.Got("opened")
	rig.AlertHas(t, h.Stdout("systemctl list-timers --output=json"), `"activates":"job.service"`)
}
