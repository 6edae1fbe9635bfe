package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"cb/internal/testbed"
)

func TestAServerThatIsAway(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	server.Freeze()
	r.survives("--store-timeout 50ms", "the server does not answer: gave up after 50ms")
	r.job("--no-overlap --store-timeout 50ms", "echo ran").exits(125).prints("").says(1, "--no-overlap")
	r.cb("__complete", "status", "").exits(0).prints(":4\n")
	server.Stop()
	r.survives("--store-timeout 700ms", "connection refused: gave up after 700ms")
	for _, command := range []string{"status", "ps", "history", "logs", "alerts"} {
		r.cb(command, "j", "--store-timeout", "1h").exits(125).says(1, "connection refused")
	}
}

func TestAServerThatRefusesWrites(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	r.job("", "true").exits(0)
	server.Do("config", "set", "maxmemory", "1")
	r.survives("", "OOM")
	server.Do("config", "set", "maxmemory", "0")
	server.Do("config", "set", "min-replicas-to-write", "1")
	r.survives("", "NOREPLICAS")
	server.Do("config", "set", "min-replicas-to-write", "0")
	port := testbed.FreePort(t)
	server.Do("replicaof", "127.0.0.1", port)
	r.survives("", "READONLY")
}

// putOnHold makes a circuit that has had one success, and holds it.
func (r *rig) putOnHold(name string) {
	r.cb("run", "-n", name, "true").exits(0)
	r.cb("hold", name).exits(0)
}

func TestARefusalStandsOnAServerThatRefusesWrites(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	r.putOnHold("held")
	r.cb("run", "-n", "open", "--threshold=1", "--cooldown=1h", "false").exits(1)
	r.cb("run", "-n", "counted", "--threshold=1", "--cooldown=5runs", "false").exits(1)
	r.halfOpen()
	r.going("gate", "", 0)
	check := func(cause string, names ...string) {
		for _, name := range names {
			r.cb("run", "-n", name, "echo", "ran").exits(skipped).prints("").says(1, "skipped", cause)
			r.cb("run", "-n", name, "--no-overlap", "echo", "ran").exits(skipped).prints("").says(1, "skipped", cause)
			r.cb("allow", name).exits(skipped).prints("").says(1, "skipped", cause)
			r.cb("run", "-n", name, "--require-store", "echo", "ran").exits(125).prints("")
		}
		r.cb("run", "-n", "counted", "echo", "ran").exits(0).prints("ran\n").says(1, "unguarded", cause)
	}
	server.Do("config", "set", "maxmemory", "1")
	check("OOM", "j", "held", "open") // the trial comes first, since it cannot show that it is alive
	server.Do("config", "set", "maxmemory", "0")
	server.Do("replicaof", "127.0.0.1", testbed.FreePort(t))
	check("READONLY", "held", "open")
}

func TestAResultWaitsForAServerThatRestarts(t *testing.T) {
	r := newRig(t)
	server := r.redis("--rdbcompression", "no", "--loading-process-events-interval-bytes", "1024")
	server.Do("eval", "for i = 1, 1000 do redis.call('SET', i, string.rep('x', 1024)) end return 1", 0)
	p, _ := r.going("gate", "--no-overlap --threshold 1 --store-timeout 1m --on-open :>hook", 7)
	server.Do("save")
	server.Stop()
	must(t, os.Remove(r.path("gate")))
	newcomer := r.cb("run", "-n", "other", "--no-overlap", "--store-timeout", "1m", "echo", "ran")
	server.Launch("--key-load-delay", "100000") // microseconds for each key
	until(t, "a call has been told to wait", func() bool {
		return server.Ping() != "" && strings.Contains(server.Do("info", "commandstats").(string), "cmdstat_eval:calls=0")
	})
	server.Stop()
	server.Start()

	newcomer.exits(0).prints("ran\n").says(0)
	p.exits(7)
	equal(t, "totals", r.status().Totals, totals{Failures: 1, Opens: 1})
	_, err := os.Stat(r.path("hook"))
	must(t, err)
	r.job("--force --no-overlap", "true").exits(0)
}

// A managed server keeps its name through a failover, and its former primary lives on.
func TestAResultFollowsTheAddressToANewPrimary(t *testing.T) {
	r := newRig(t)
	former := testbed.StartRedis(t)
	link := testbed.StartLink(t, former, 0)
	_, finish := r.going("gate", "--store "+link.URL(), 7)
	link.LeadTo(r.redis())
	former.Do("replicaof", "127.0.0.1", testbed.FreePort(t))
	finish().says(0)
	equal(t, "totals", r.status().Totals, totals{Failures: 1})
}

func TestCallsLeaveNoKeysBehind(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	r.job("--no-overlap --lock l --min-interval 1ns --keep-output all", "echo out").exits(0)
	r.job("-q --threshold 1 --cooldown 1run", "echo out; exit 1").exits(1)
	r.job("", "true").exits(skipped)
	r.cb("record", strings.TrimSpace(r.cb("allow", "j").exits(0).stdout.String()), "0").exits(0)
	r.cb("hold", "j").exits(0)
	r.job("--wait 1ms", "true").exits(skipped)
	r.cb("resume", "j").exits(0)
	equal(t, "keys", lastingKeys(server)+fmt.Sprint(" ", server.Do("dbsize")), "circuit history index kept output 5")
	r.cb("forget", "j").exits(0)
	equal(t, "keys", server.Do("dbsize"), any(int64(0)))
}

// lastingKeys gives the kind of each key that does not expire.
func lastingKeys(server *testbed.Redis) string {
	const script = `local kinds = {}
		for _, key in ipairs(redis.call('KEYS', '*')) do
			if redis.call('PTTL', key) == -1 then table.insert(kinds, string.match(key, ':(%a+)')) end
		end
		table.sort(kinds)
		return table.concat(kinds, ' ')`
	return server.Do("eval", script, 0).(string)
}

func TestAServerThatRestartsEmptyDuringTheRun(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	_, finish := r.going("gate", "--no-overlap", 7)
	server.Stop()
	server.Start()
	finish().says(1, "lost the lease")
	equal(t, "totals", r.status().Totals, totals{Failures: 1})
}

func TestLeasesOutliveTheirTermButNotTheirOwner(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 30 s")
	}
	r := newRig(t)
	r.redis()
	r.halfOpen()
	p, _ := r.going("gate", "--no-overlap", 0)
	time.Sleep(15 * time.Second) // longer than a lease lasts without renewal
	r.job("", "true").exits(skipped).says(1, "a trial is going")
	r.job("--force --no-overlap", "true").exits(skipped).says(1, "has the lock")
	must(t, p.Process.Kill())
	until(t, "the slot and the lock are free", func() bool {
		time.Sleep(500 * time.Millisecond)
		return r.job("--no-overlap --ignore-exit 137", "true").wait() == 0
	})
}

func TestPasswordsAreNeverShown(t *testing.T) {
	r := newRig(t)
	server := r.redis("--requirepass", "hunter@2")
	r.with("CB_STORE=unix://:hunter%402@"+server.Socket).job("--require-store", "true").exits(0)
	r.with("CB_STORE=unix://:hunter3@"+server.Socket).survives("", "WRONGPASS")
	for _, password := range []string{"hunter%402", "hunter3", "hunter%zz", "hunter#3", "hunter/3", "hunter?3"} {
		for _, args := range []string{"run -n j true", "status", "status j", "status nosuch", "config", "run --help", "reset nosuch"} {
			p := r.with("CB_STORE=unix://:" + password + "@" + server.Socket).cb(strings.Fields(args)...)
			if p.wait(); strings.Contains(p.stdout.String()+p.stderr.String(), "hunter") {
				t.Errorf("cb %s shows the password: %s%s", args, &p.stdout, &p.stderr)
			}
		}
	}
}

func TestOneBadRecordIsNotInTheWayOfTheRest(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	r.job("--threshold 1", "exit 1").exits(1)
	r.cb("run", "-n", "bad", "true").exits(0)
	server.Do("set", "cb:circuit*bad", "junk")
	r.cb("reset", "--all").exits(125).says(2, "j: closed", `"cb:circuit*bad" was left alone`)
	r.cb("forget", "--idle", "1ns").exits(125).says(2, "j: forgotten")
	equal(t, "the record", server.Do("get", "cb:circuit*bad"), "junk")
}
