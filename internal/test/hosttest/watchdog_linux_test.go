package hosttest

import (
	"fmt"
	"strings"
	"testing"

	"cb/internal/test/testbed/rig"
)

func TestRootHearsOfAnOutageOnce(t *testing.T) {
	h := newBusyHost(t)
	h.quietPass()
	fail(h.deploy, "backup")
	fail(h.Host, "rotate") // root's own call tells of this
	said, told := h.pass("opened deploy:backup", "opened root:rotate")
	has(t, said, "cb: deploy: backup: failing")
	has(t, told, "deploy broke", "deploy's crontab", "More: cb status --user deploy backup")
	has(t, h.Stdout("cb status --user deploy backup"), "failing")
	h.quietPass()

	h.configure(`remind = "1ms"`)
	has(t, h.CB("watchdog", "--user", "deploy").Exits(0).Said.String()+h.wasTold("reminder deploy:backup"), "still failing")
	h.configure("")
	mend(h.deploy, "backup")
	h.pass("recovered deploy:backup")

	fail(h.shop, "till")
	mend(h.shop, "till")
	h.quietPass() // it began and ended between two passes
	rig.Equal(t, "users' files that know root's destination", h.Stdout("grep -rl 127.0.0.1 /home || true"), "")
}

func TestRootHearsOfAMiss(t *testing.T) {
	h := newHost(t)
	install(h.deploy, "backup")
	h.deploy.Stdout("cb run -n late --schedule 1ms --grace 0 -- true")
	said, _ := h.pass("overdue deploy:late")
	has(t, said, "cb: deploy: late: overdue")
	rig.Equal(t, "lines printed", strings.Count(said, "\n"), 1)
	h.quietPass()
	h.deploy.Stdout("cb run -n late --schedule 1d -- true")
	h.pass("recovered deploy:late")
}

func TestRootsAlertWaitsForItsDestination(t *testing.T) {
	h := newBusyHost(t)
	fail(h.shop, "till")
	h.pager.Answers(503)
	h.pass()
	h.lists("alerts", "shop:till")
	mend(h.shop, "till")
	h.pass()
	h.pager.Answers(200)
	h.CB("alerts", "--send").Exits(0)
	h.pager.Got("opened recovered")
}

func TestAMuteKeepsAnOutageFromRoot(t *testing.T) {
	h := newBusyHost(t)
	h.shop.Stdout("cb mute till --for 1h")
	fail(h.shop, "till")
	h.quietPass()
	h.CB("resume", "till").Exits(0)
	h.pass("opened shop:till")
	h.CB("mute", "till", "--for", "1h").Exits(0)
	mend(h.shop, "till")
	h.pass("recovered shop:till")
}

func TestAnOutageEndsWithItsCircuit(t *testing.T) {
	h := newBusyHost(t)
	fail(h.shop, "till")
	fail(h.shop, "backup")
	h.pass("opened shop:backup", "opened shop:till")
	h.shop.Stdout("cb forget till && cb reset backup")
	h.pass("reset shop:backup", "reset shop:till")
	h.quietPass()
}

func TestRootHearsOfACrontabThatIsRemoved(t *testing.T) {
	h := newHost(t)
	h.deploy.Crontab(underCb + "@yearly ls /missing\n")
	thrice(h.deploy, "ls /missing", 2)
	name := strings.TrimPrefix(rows(h.CB("status", "--json").Exits(0), ""), "deploy:")
	h.pass("opened deploy:" + name)
	h.deploy.Stdout("crontab -r")
	_, told := h.pass("reset deploy:"+name, "trouble")
	has(t, told, "deploy's crontab is gone or empty", "its line is gone")
	h.quietPass()
	h.deploy.CB("status", "--check").Exits(0)
}

func TestATableThatCronWouldNowIgnore(t *testing.T) {
	h := newHost(t)
	h.Write("/etc/cron.d/shop", underCb+"@yearly shop "+job("till")+"\n", 0o644)
	fail(h.shop, "till")
	h.pass("opened shop:till")
	for spoil, want := range map[string]string{
		"chmod 666 /etc/cron.d/shop":      "/etc/cron.d/shop",
		"truncate -s 2M /etc/cron.d/shop": "cannot be read",
	} {
		h.Stdout("cp /etc/cron.d/shop /root/good; " + spoil)
		_, told := h.pass("trouble") // and the outage goes on
		has(t, told, want)
		h.quietPass()
		h.Stdout("install -m 644 /root/good /etc/cron.d/shop")
		h.quietPass()
	}
}

func TestAUserWhomCbCannotLookUpIsTrouble(t *testing.T) {
	h := newHost(t)
	h.Write("/etc/nsswitch.conf", "passwd: files ldap\n", 0o644)
	h.Write("/etc/cron.d/remote", underCb+"@yearly remote true\n", 0o644)
	_, told := h.pass("trouble")
	has(t, told, "the lines of remote are not watched")
	h.quietPass()
}

func TestAUsersDestinationIsServedAfterRoots(t *testing.T) {
	h := newHost(t)
	h.Write("/tmp/order", "", 0o666)
	const note = `alert-cmd = 'echo $(id -un) $CB_EVENT >>/tmp/order'`
	h.configure(note)
	h.deploy.Write(".config/cb/config.toml", "[defaults]\n"+note+"\n", 0o600)
	install(h.deploy, "backup")
	h.deploy.Stdout("cb run -n late --schedule 1ms --grace 0 -- true")
	h.pass("overdue deploy:late")
	h.quietPass()
	rig.Equal(t, "the order", h.Read("/tmp/order"), "root overdue\ndeploy overdue\n")
}

func TestAJobOutsideCbIsPrintedOnce(t *testing.T) {
	h := newHost(t)
	h.shop.Crontab("@yearly old\n")
	h.quietPass()
	h.shop.Crontab("@yearly old\n@yearly new --password=swordfish\n")
	h.Write("/etc/cron.d/added", "@yearly root added\n", 0o644)
	said, _ := h.pass()
	const news = "line %d: a new job is outside cb; cb setup covers it\n"
	rig.Equal(t, "what it said", said, fmt.Sprintf("cb: /etc/cron.d/added, "+news+"cb: shop: shop's crontab, "+news, 1, 2))
	h.quietPass()
	h.CB("alerts", "--send").Exits(0)
	h.CB("hold", "*").Exits(1)
	rig.Equal(t, "what cb has made for a user with no line", h.Stdout("find /home/shop /var/lib -mindepth 1 -name cb"), "")
}

func TestSchedulesSurviveANewHostName(t *testing.T) {
	h := newHost(t)
	install(h.deploy, "backup", "old")
	h.quietPass()
	h.Stdout("hostname renamed")
	h.quietPass()
	h.deploy.Crontab(underCb + "@monthly " + job("backup") + "\n")
	said, _ := h.pass()
	has(t, said, "old: no longer watched")
	has(t, h.Stdout("cb status backup"), "@monthly")
}
