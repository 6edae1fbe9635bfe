package hosttest

import (
	"fmt"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

const (
	state  = ".local/state/cb/state.db"
	config = ".config/cb/config.toml"
	secret = "roots-own-secret"
)

func TestOneUsersFilesCostNoOther(t *testing.T) {
	for name, script := range map[string]string{
		"a store that links to root's":       "ln -sf /root/" + state + " " + state,
		"a store that links to a secret":     "ln -sf /root/secret " + state,
		"a store that is a FIFO":             "rm " + state + "; mkfifo " + state,
		"a store that is a folder":           "rm " + state + "; mkdir " + state,
		"a store that is huge":               "rm " + state + "; truncate -s 100G " + state,
		"a config that links to a secret":    "ln -s /root/secret " + config,
		"a config that has no end":           "ln -s /dev/zero " + config,
		"a config that is huge":              "truncate -s 100G " + config,
		"a config with odd text":             `printf '"\033[2J\\u0000" = \377\n' >` + config,
		"a config that names root's store":   `printf 'store = "/root/` + state + `"\n' >` + config,
		"a crontab that names root's store":  `printf '` + underCb + `CB_STORE=/root/` + state + `\n@yearly true\n' | crontab -`,
		"a crontab that names root's config": `printf '` + underCb + `CB_CONFIG=/etc/cb/config.toml\n@yearly true\n' | crontab -`,
	} {
		t.Run(name, func(t *testing.T) {
			h := newBusyHost(t)
			h.Write("secret", secret+"\n", 0o600)
			h.deploy.Stdout("mkdir -p .config/cb; " + script)
			fail(h.shop, "till")
			said, told := h.pass("opened shop:till", "trouble")
			has(t, told, "trouble: deploy: ")
			h.quietPass()

			status := h.CB("status", "--json")
			status.ExitCode()
			if listed := rows(status, ""); !strings.HasSuffix(listed, "root:rotate shop:backup shop:till") || strings.Contains(listed, "deploy:rotate") {
				t.Errorf("status lists %s", listed)
			}
			for _, unwanted := range []string{secret, rig.AlertSecret, "\x1b"} {
				if all := said + told + status.Said.String(); strings.Contains(all, unwanted) {
					t.Errorf("%q is in %q", unwanted, all)
				}
			}
			rig.Equal(t, "root's file", h.Read("secret"), secret+"\n")
		})
	}
}

func TestALockedStoreCostsNoOther(t *testing.T) {
	h := newBusyHost(t)
	h.deploy.Sh("exec flock " + state + " sh -c 'touch locked; while [ -e locked ]; do sleep .2; done'")
	until(t, "the store is locked", func() bool { return h.deploy.Exists("locked") })
	fail(h.shop, "till")
	h.CB("watchdog", "--store-timeout", "3s").Exits(0)
	has(t, h.wasTold("opened shop:till", "trouble"), "trouble: deploy: ", "3s")
	h.CB("watchdog", "--store-timeout", "3s").Exits(0).Says(0)
	h.CB("hold", "*", "--store-timeout", "3s").Exits(125)
	h.deploy.Stdout("rm locked")
	h.held("root:rotate shop:backup shop:till")
	h.quietPass()
}

// A pass waits only briefly for its own store once that has failed. The users' stores keep their whole time.
func TestRootsBrokenStoreCostsNoUser(t *testing.T) {
	h := newBusyHost(t)
	fail(h.shop, "till")
	h.Stdout("rm " + state + "; mkdir " + state)
	h.shop.Sh("exec flock " + state + " sh -c 'touch locked; sleep 2.5'")
	until(t, "the store is locked", func() bool { return h.shop.Exists("locked") })
	h.CB("watchdog", "--store-timeout", "1min").Exits(125)
	has(t, h.wasTold("trouble"), "till of shop is failing")
}

func TestAConfigThatHangsCostsNoOther(t *testing.T) {
	h := newBusyHost(t)
	h.deploy.Stdout("mkdir -p .config/cb; mkfifo " + config)
	fail(h.shop, "till")
	h.CB("watchdog", "--store-timeout", "3s").Exits(0)
	has(t, h.wasTold("opened shop:till", "trouble"), "trouble: deploy: ", "3s")
	rig.Equal(t, "deploy's processes", h.Stdout("find /proc -maxdepth 1 -user deploy"), "")
}

func TestOddCrontabsCostNoOther(t *testing.T) {
	const spool = "/var/spool/cron/crontabs/deploy"
	for name, script := range map[string]string{
		"a link":   "ln -sf /root/secret " + spool,
		"a FIFO":   "rm " + spool + "; mkfifo " + spool,
		"huge":     "truncate -s 100G " + spool,
		"too long": "yes '@daily true' | head -n 30000 >>" + spool,
	} {
		t.Run(name, func(t *testing.T) {
			h := newBusyHost(t)
			h.Write("secret", "@yearly "+secret+"\n", 0o600)
			h.quietPass()
			h.Stdout(script)
			fail(h.shop, "till")
			_, told := h.pass("opened shop:till", "trouble")
			has(t, told, "cannot be read", "deploy")
			h.quietPass()
			has(t, h.deploy.Stdout("cb status backup"), "@yearly")
		})
	}
}

// Root would not come to an end if it followed each of these paths itself.
func TestAMazeOfLinksCostsNoOther(t *testing.T) {
	h := newBusyHost(t)
	h.deploy.Stdout(`mkdir d && ln -s "$(yes d/.. | head -n 800 | tr '\n' /)maze" maze`)
	var table strings.Builder
	for i := range 4900 {
		fmt.Fprintf(&table, "SHELL=/home/deploy/maze/%d\n@yearly true\n", i)
	}
	h.deploy.Crontab(table.String())
	fail(h.shop, "till")
	h.CB("watchdog", "--store-timeout", "3s").Exits(0)
	has(t, h.wasTold("opened shop:till", "trouble"), "trouble: deploy: ")
}

func TestOddNamesAndTextStayText(t *testing.T) {
	h := newHost(t)
	h.configure(`alert-cmd = 'printf "%s\n" "$CB_CIRCUIT" >>/root/told'`)
	const name = `a "b" $(touch harm) <é>`
	install(h.deploy, "backup")
	h.deploy.CB("run", "-n", name, "--threshold", "1", "--", "sh", "-c", `printf '\033]0;title\007\0\377\n' >&2; exit 1`).Exits(1)
	said, told := h.pass("opened deploy:" + name)
	_, more, _ := strings.Cut(told, "More: ")
	shown := h.Stdout(more) + h.Stdout("cb status; cb history; cb report; cb status --prometheus")
	has(t, shown, name)
	if all := said + told + shown; strings.ContainsAny(all, "\x1b\x07\x00") || h.Exists("harm") {
		t.Errorf("the text did not stay text: %q", all)
	}
	rig.Equal(t, "what root's command got", h.Read("told"), name+"\n")
}

func TestAUsersProcessesHoldNoneOfRootsSecrets(t *testing.T) {
	h := newHost(t)
	h.Write("secret", secret+"\n", 0o600)
	h.deploy.Write("look", `{ id -un; id -Gn; env; ls -l /proc/$$/fd; } >>$HOME/seen 2>&1`, 0o755)
	h.deploy.Write(config, "[defaults]\nalert-cmd = 'sh /home/deploy/look'\n", 0o600)
	h.Write("/etc/cron.d/both", underCb+"@yearly deploy CB_NAME=look sh look\nTOKEN="+secret+"\n@yearly root true\n", 0o600)
	h.deploy.Stdout("cb run -n late --schedule 1ms --grace 0 -- true")

	root := h.With("PASSWORD="+secret, "WEBHOOK="+h.pager.Webhook)
	root.Stdout(`exec 7</root/secret; cb watchdog --alert "$WEBHOOK" && cb alerts --user deploy --test late --alert "$WEBHOOK" && cb try look`)
	seen := h.deploy.Read("seen")
	rig.Equal(t, "runs with deploy's IDs alone", strings.Count(seen, "deploy\ndeploy\n"), 3)
	for _, unwanted := range []string{secret, rig.AlertSecret, "/root"} {
		if strings.Contains(seen, unwanted) {
			t.Errorf("deploy has seen %q:\n%s", unwanted, seen)
		}
	}
	h.wasTold("overdue deploy:late")
}
