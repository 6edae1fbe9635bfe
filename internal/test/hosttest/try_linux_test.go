package hosttest

import (
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed/rig"
	"cb/internal/test/testbed/sandbox"
)

func TestTryRunsALineAsCronWould(t *testing.T) {
	h := newHost(t)
	h.deploy.Write("look", `id -un; pwd; umask; echo "$PATH $COLOUR ${MINE-unset} ${CB_TRY-unset}"; cat; echo said >&2; exit 4`, 0o755)
	h.deploy.Crontab(underCb + "COLOUR=red\n@yearly CB_NAME=look sh look%one%two\n@monthly CB_NAME=look echo second\n")
	for _, user := range []*sandbox.Host{h.Host, h.deploy} {
		user.With("MINE=1").WithInput(strings.NewReader("the caller's")).Sh("cd /tmp && umask 077 && cb try look").
			Exits(4).Prints("deploy\n/home/deploy\n0022\n/usr/bin:/bin red unset unset\none\ntwo\n")
	}
	has(t, h.Stdout("cb status --prometheus look"), `cb_consecutive_failures{circuit="look",owner="deploy"} 2`)
	has(t, h.Stdout("cb logs look"), "said")
	h.shop.CB("try", "look").Exits(1).Says(2, "no crontab line")
	h.shop.CB("try", "--user", "deploy", "look").Exits(125)
	h.CB("try", "nosuch").Exits(1).Says(2, "no crontab line")
}

func TestTrySaysWhatALineHides(t *testing.T) {
	h := newHost(t)
	h.deploy.Crontab(underCb + "@yearly CB_NAME=guarded; test -e /gone && sort /gone\n@yearly CB_NAME=mute sort /gone >/dev/null 2>&1\n")
	has(t, h.CB("try", "guarded").Exits(1).Said.String(), "a test in the line kept its work from running")
	has(t, h.CB("try", "mute").Exits(2).Said.String(), "it said: sort: cannot read: /gone")
}

func TestRootSeesAUsersSettingsAndCrontab(t *testing.T) {
	h := newHost(t)
	h.deploy.Crontab(underCb + "@yearly CB_NAME=job true\n")
	h.deploy.Sh(`mkdir -p .config/cb && printf '[circuit.job]\ntimeout = "7h"\n' >.config/cb/config.toml`).Exits(0)
	has(t, h.CB("config", "--user", "deploy", "job").Exits(0).Printed.String(), "7h")
	h.deploy.Stdout("cb -c 'CB_NAME=job true'")
	has(t, h.Stdout("cb config job"), "7h", "/home/deploy/")
	has(t, h.Stdout("cb crontab --json --user deploy"), `"circuit":"job"`)
}

func TestTryObeysAHold(t *testing.T) {
	for name, line := range map[string]string{
		"a line": underCb + "@yearly deploy CB_NAME=job sh -c 'echo ran'\n",
		"cb run": "@yearly deploy " + sandbox.Binary + " run -n job --quiet --splay 1d -- echo ran\n",
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.Write("/etc/cron.d/job", line, 0o644)
			h.CB("try", "job").Exits(0).Prints("ran\n")
			h.CB("hold", "job").Exits(0)
			for _, user := range []*sandbox.Host{h.Host, h.deploy} {
				held := user.CB("try", "job")
				held.ExitCode()
				has(t, held.Prints("").Said.String(), "held")
				user.CB("try", "--force", "job").Exits(0).Prints("ran\n")
			}
			h.held("deploy:job")
		})
	}
}

func TestAFailedTryLeavesTheDueTime(t *testing.T) {
	h := newBusyHost(t)
	h.quietPass()
	const due = "cb status --prometheus till | grep ^cb_due"
	before := h.Stdout(due)
	h.shop.Write("till.broken", "", 0o644)
	has(t, h.CB("try", "till").Exits(3).Said.String(), "shop broke")
	rig.Equal(t, "the due time", h.Stdout(due), before)
}

func TestASignalEndsATry(t *testing.T) {
	h := newHost(t)
	h.deploy.Crontab(underCb + "@yearly CB_NAME=long sh -c 'touch going; exec sleep 1000'\n")
	try := h.CB("try", "long")
	until(t, "the line is going", func() bool { return h.deploy.Exists("going") })
	must(t, try.Process.Signal(syscall.SIGINT))
	try.Exits(130)
	h.lists("ps", "")
}
