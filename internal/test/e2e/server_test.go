package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

func TestAServerThatIsAway(t *testing.T) {
	r := rig.New(t)
	server := r.Redis()
	server.Freeze()
	survives(r, "--store-timeout 50ms", "the server does not answer: gave up after 50ms")
	r.Job("--no-overlap --store-timeout 50ms", "echo ran").Exits(125).Prints("").Says(1, "--no-overlap")
	r.CB("__complete", "status", "").Exits(0).Prints(":4\n")
	server.Stop()
	survives(r, "--store-timeout 700ms", "connection refused: gave up after 700ms")
	for _, command := range []string{"status", "ps", "history", "logs", "alerts"} {
		r.CB(command, "j", "--store-timeout", "1h").Exits(125).Says(1, "connection refused")
	}
}

func TestAServerThatRefusesWrites(t *testing.T) {
	r := rig.New(t)
	server := r.Redis()
	r.Job("", "true").Exits(0)
	server.Do("config", "set", "maxmemory", "1")
	survives(r, "", "OOM")
	server.Do("config", "set", "maxmemory", "0")
	server.Do("config", "set", "min-replicas-to-write", "1")
	survives(r, "", "NOREPLICAS")
	server.Do("config", "set", "min-replicas-to-write", "0")
	port := testbed.FreePort(t)
	server.Do("replicaof", "127.0.0.1", port)
	survives(r, "--store-timeout 1s", "READONLY")
}

func TestARefusalStandsOnAServerThatRefusesWrites(t *testing.T) {
	r := rig.New(t)
	server := r.Redis()
	r.PutOnHold("held")
	r.CB("run", "-n", "open", "--threshold=1", "--cooldown=1h", "false").Exits(1)
	r.CB("run", "-n", "counted", "--threshold=1", "--cooldown=5runs", "false").Exits(1)
	r.HalfOpen()
	r.Going("gate", "", 0)
	server.Do("config", "set", "maxmemory", "1")
	for _, name := range []string{"j", "held", "open"} {
		r.CB("run", "-n", name, "echo", "ran").Exits(rig.Skipped).Prints("").Says(1, "skipped", "OOM")
		r.CB("run", "-n", name, "--no-overlap", "echo", "ran").Exits(rig.Skipped).Prints("").Says(1, "skipped", "OOM")
		r.CB("allow", name).Exits(rig.Skipped).Prints("").Says(1, "skipped", "OOM")
		r.CB("run", "-n", name, "--require-store", "echo", "ran").Exits(125).Prints("")
	}
	r.CB("run", "-n", "counted", "echo", "ran").Exits(0).Prints("ran\n").Says(1, "unguarded", "OOM")
	server.Do("config", "set", "maxmemory", "0")
	server.Do("replicaof", "127.0.0.1", testbed.FreePort(t))
	for _, args := range []string{"-n held", "-n open --no-overlap", "-n needy --needs held"} {
		r.CB(strings.Fields("run --store-timeout 2s "+args+" echo ran")...).Exits(rig.Skipped).Prints("").Says(1, "skipped", "READONLY")
	}
}

func TestAResultWaitsForAServerThatRestarts(t *testing.T) {
	r := rig.New(t)
	server := r.Redis("--rdbcompression", "no", "--loading-process-events-interval-bytes", "1024")
	server.Do("eval", "for i = 1, 1000 do redis.call('SET', i, string.rep('x', 1024)) end return 1", 0)
	p, _ := r.Going("gate", "--no-overlap --threshold 1 --store-timeout 1m --on-open :>hook", 7)
	server.Do("save")
	server.Stop()
	must(t, os.Remove(r.Path("gate")))
	newcomer := r.CB("run", "-n", "other", "--no-overlap", "--store-timeout", "1m", "echo", "ran")
	server.Launch("--key-load-delay", "100000") // microseconds for each key
	until(t, "a call has been told to wait", func() bool {
		return server.Ping() != "" && strings.Contains(server.Do("info", "commandstats").(string), "cmdstat_eval:calls=0")
	})
	server.Stop()
	server.Start()

	newcomer.Exits(0).Prints("ran\n").Says(0)
	p.Exits(7)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Failures: 1, Opens: 1})
	_, err := os.Stat(r.Path("hook"))
	must(t, err)
	r.Job("--force --no-overlap", "true").Exits(0)
}

// A managed server keeps its name through a failover, and its former primary lives on.
func TestAResultFollowsTheAddressToANewPrimary(t *testing.T) {
	r := rig.New(t)
	former := testbed.StartRedis(t)
	link := testbed.StartLink(t, former, 0)
	_, finish := r.Going("gate", "--store "+link.URL(), 7)
	link.LeadTo(r.Redis())
	former.Do("replicaof", "127.0.0.1", testbed.FreePort(t))
	finish().Says(0)
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Failures: 1})
}

func TestACallWaitsUntilTheAddressLeadsToAPrimary(t *testing.T) {
	r, former := rig.New(t), testbed.StartRedis(t)
	primary, link := r.Redis(), testbed.StartLink(t, former, 0)
	former.Do("replicaof", "127.0.0.1", testbed.FreePort(t))
	r.PutOnHold("j")
	p := r.Job("--store-timeout 1m --store "+link.URL(), "echo ran")
	until(t, "it has been turned away several times", func() bool { return link.Scripts() > 5 })
	link.LeadTo(primary)
	p.Exits(rig.Skipped).Prints("").Says(1, "held")
}

// The run is the last to reach the server again. Its lock has expired by then.
func TestARunOutlivesALongOutageOfTheServer(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 17 s")
	}
	r := rig.New(t)
	far, link, _ := r.OverLink(0)
	_, finish := far.Going("gate", "--no-overlap", 0)
	link.Rule(func(testbed.Message) testbed.Fate { return testbed.Cut })
	time.Sleep(13 * time.Second)
	time.AfterFunc(1500*time.Millisecond, func() { link.Rule(func(testbed.Message) testbed.Fate { return testbed.Pass }) })
	r.Job("--no-overlap", "echo ran").Exits(rig.Skipped).Prints("").Says(1, "has the lock")
	r.CB("hold", "j", "--wait", "0").Exits(1)
	finish().Says(1, "lost the lease")
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Successes: 1, Skips: 1})
}

func TestAStrayCharacterInAPasswordIsExplained(t *testing.T) {
	r := rig.New(t)
	for _, password := range []string{"a%zz", "a#b", "a/b", "1/2", "a?b", "a b"} {
		r.With("CB_STORE=unix://cb:"+password+"@"+r.Path("socket")).Job("", "true").Exits(125).Says(2, "percent-encode the password")
	}
}

func TestCallsLeaveNoKeysBehind(t *testing.T) {
	r := rig.New(t)
	server := r.Redis()
	r.Job("--no-overlap --lock l --min-interval 1ns --keep-output all", "echo out").Exits(0)
	r.Job("-q --threshold 1 --cooldown 1run", "echo out; exit 1").Exits(1)
	r.Job("", "true").Exits(rig.Skipped)
	r.CB("record", strings.TrimSpace(r.CB("allow", "j").Exits(0).Printed.String()), "0").Exits(0)
	r.CB("hold", "j").Exits(0)
	r.Job("--wait 1ms", "true").Exits(rig.Skipped)
	r.CB("resume", "j").Exits(0)
	rig.Equal(t, "keys", lastingKeys(server)+fmt.Sprint(" ", server.Do("dbsize")), "circuit history index kept outages output 6")
	r.CB("forget", "j").Exits(0)
	rig.Equal(t, "keys", server.Do("dbsize"), any(int64(0)))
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
	r := rig.New(t)
	server := r.Redis()
	_, finish := r.Going("gate", "--no-overlap", 7)
	server.Stop()
	server.Start()
	finish().Says(1, "lost the lease")
	rig.Equal(t, "totals", r.Status().Totals, rig.Totals{Failures: 1})
}

func TestLeasesOutliveTheirTermButNotTheirOwner(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 30 s")
	}
	r := rig.New(t)
	r.Redis()
	r.HalfOpen()
	p, _ := r.Going("gate", "--no-overlap", 0)
	time.Sleep(15 * time.Second) // longer than a lease lasts without renewal
	r.Job("", "true").Exits(rig.Skipped).Says(1, "a trial is going")
	r.Job("--force --no-overlap", "true").Exits(rig.Skipped).Says(1, "has the lock")
	must(t, p.Process.Kill())
	until(t, "the slot and the lock are free", func() bool {
		time.Sleep(500 * time.Millisecond)
		return r.Job("--no-overlap --ignore-exit 137", "true").ExitCode() == 0
	})
}

func TestPasswordsAreNeverShown(t *testing.T) {
	r := rig.New(t)
	server := r.Redis("--requirepass", "hunter@2")
	r.With("CB_STORE=unix://:hunter%402@"+server.Socket).Job("--require-store", "true").Exits(0)
	survives(r.With("CB_STORE=unix://:hunter3@"+server.Socket), "", "WRONGPASS")
	for _, password := range []string{"hunter%402", "hunter3", "hunter%zz", "hunter#3", "hunter/3", "hunter?3"} {
		for _, args := range []string{"run -n j true", "status", "status j", "status nosuch", "config", "run --help", "reset nosuch"} {
			p := r.With("CB_STORE=unix://:" + password + "@" + server.Socket).CB(strings.Fields(args)...)
			if p.ExitCode(); strings.Contains(p.Printed.String()+p.Said.String(), "hunter") {
				t.Errorf("cb %s shows the password: %s%s", args, &p.Printed, &p.Said)
			}
		}
	}
}

func TestOneBadRecordIsNotInTheWayOfTheRest(t *testing.T) {
	r := rig.New(t)
	server := r.Redis()
	r.Job("--threshold 1", "exit 1").Exits(1)
	r.CB("run", "-n", "bad", "true").Exits(0)
	server.Do("set", "cb:circuit*bad", "junk")
	r.CB("reset", "--all").Exits(125).Says(3, "j: closed", `"cb:circuit*bad" was left alone`)
	r.CB("run", "-n", "bad-history", "true").Exits(0)
	server.Do("set", "cb:history*bad-history", "junk")
	r.Write("crontab", "0 4 * * * cb run -n bad true\n0 4 * * * cb run -n new true\n")
	r.CB("watchdog", "crontab").Exits(125)
	for args, want := range map[string]string{"status": `"new"`, "status bad j": `"j"`, "history": `"j"`, "report": `"j"`} {
		if p := r.CB(append(strings.Fields(args), "--json")...).Exits(125); !strings.Contains(p.Printed.String(), want) {
			t.Errorf("cb %s lacks %s: %s", args, want, &p.Printed)
		}
	}
	r.CB("forget", "--idle", "1ns").Exits(125).Says(4, "j: forgotten", "bad-history: forgotten", "exact name")
	r.CB("forget", "*").Exits(125).Says(3, "new: forgotten")
	rig.Equal(t, "the record and its log", fmt.Sprint(server.Do("get", "cb:circuit*bad"), server.Do("exists", "cb:log*bad")), "junk0")
	r.CB("forget", "bad").Exits(0).Says(1, "bad: forgotten")
	r.Write("crontab", "")
	for range 2 { // the watchdog's own records go with the trouble and with the lines
		r.CB("watchdog", "crontab").Exits(0)
	}
	rig.Equal(t, "keys left", fmt.Sprint(server.Do("keys", "*")), "[]")
}
