package testbed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Group is a set of servers that fail over: a Sentinel group or a cluster. At first it takes
// no server for dead, so that a busy machine causes no failover. Watch changes that.
type Group struct {
	Nodes     []*Redis
	Sentinels []*Redis // none in a cluster
	t         testing.TB
}

// Master is the name by which the sentinels know their primary.
const Master = "main"

// Groups has a way to start each kind, by the name that its URLs have for it. The config
// is that of every server that holds data.
var Groups = map[string]func(t testing.TB, config string) *Group{"sentinel": StartSentinel, "cluster": StartCluster}

const never = 10 * time.Minute

func startMember(t testing.TB, config string, args ...string) *Redis {
	port := FreePort(t)
	r := StartRedisWith(t, config, append([]string{"--port", port}, args...)...)
	r.Port = port
	return r
}

const quickReplication = "repl-diskless-sync-delay 0\nrepl-ping-replica-period 1\n"

// StartSentinel runs a primary, a replica and three sentinels.
func StartSentinel(t testing.TB, config string) *Group {
	primary := startMember(t, quickReplication+config)
	replica := startMember(t, quickReplication+config+"\nreplicaof 127.0.0.1 "+primary.Port)
	g := &Group{Nodes: []*Redis{primary, replica}, t: t}
	for range 3 {
		watch := fmt.Sprintf("sentinel monitor %s 127.0.0.1 %s 2\nsentinel failover-timeout %[1]s 1500\n", Master, primary.Port)
		if primary.password != "" {
			watch += fmt.Sprintf("sentinel auth-pass %s %s\n", Master, primary.password)
		}
		sentinel := startMember(t, watch, "--sentinel")
		// By default a sentinel takes many seconds to learn of a change, and rests for 30 s if it was kept waiting.
		sentinel.Do("sentinel", "debug", "info-period", 300, "publish-period", 200, "ask-period", 100, "tilt-trigger", 60000)
		g.Sentinels = append(g.Sentinels, sentinel)
	}
	g.Watch(never)
	g.Settle()
	return g
}

// StartCluster runs three primaries, each with a replica.
func StartCluster(t testing.TB, config string) *Group {
	const primaries, slots = 3, 16384
	g := &Group{t: t}
	for i := range 2 * primaries {
		bus := FreePort(t)
		node := startMember(t, quickReplication+config, "--cluster-enabled", "yes", "--cluster-port", bus,
			"--cluster-node-timeout", "1000", "--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no")
		node.Do("cluster", "set-config-epoch", i+1)
		if i < primaries {
			node.Do("cluster", "addslotsrange", i*slots/primaries, (i+1)*slots/primaries-1)
		}
		for _, earlier := range g.Nodes {
			earlier.Do("cluster", "meet", "127.0.0.1", node.Port, bus)
		}
		g.Nodes = append(g.Nodes, node)
	}
	for i, replica := range g.Nodes[primaries:] {
		Until(t, "the replica knows its primary", func() bool {
			_, err := replica.Try("cluster", "replicate", g.Nodes[i].Do("cluster", "myid"))
			return err == nil
		})
	}
	g.Settle() // a short time limit makes the nodes talk more often
	g.Watch(never)
	g.Settle()
	return g
}

// Seeds are the servers that a URL names.
func (g *Group) Seeds() []*Redis {
	if g.Sentinels != nil {
		return g.Sentinels
	}
	return g.Nodes
}

// URL is the group as a store. It has no query.
func (g *Group) URL() string {
	var hosts []string
	for _, seed := range g.Seeds() {
		hosts = append(hosts, "127.0.0.1:"+seed.Port)
	}
	if g.Sentinels != nil {
		return "redis+sentinel://" + strings.Join(hosts, ",") + "/" + Master
	}
	return "redis+cluster://" + strings.Join(hosts, ",")
}

// Watch sets how long a server may be silent before the group takes it for dead.
func (g *Group) Watch(limit time.Duration) {
	for _, seed := range up(g.Seeds()) {
		if g.Sentinels != nil {
			seed.Do("sentinel", "set", Master, "down-after-milliseconds", limit.Milliseconds())
		} else {
			seed.Do("config", "set", "cluster-node-timeout", limit.Milliseconds())
		}
	}
}

func up(servers []*Redis) []*Redis {
	return slices.DeleteFunc(slices.Clone(servers), func(r *Redis) bool { return !r.isUp() })
}

// Primary is the server that has a key, by the word of the first seed that is up.
func (g *Group) Primary(key string) *Redis { return g.primaryBy(up(g.Seeds())[0], key) }

func (g *Group) primaryBy(seed *Redis, key string) *Redis {
	var port string
	if g.Sentinels != nil {
		port = seed.Do("sentinel", "get-master-addr-by-name", Master).([]any)[1].(string)
	} else {
		slot := seed.Do("cluster", "keyslot", key).(int64)
		Until(g.t, "the slot has an owner", func() bool { // in the middle of a failover it can have none
			for _, item := range seed.Do("cluster", "slots").([]any) {
				if span := item.([]any); span[0].(int64) <= slot && slot <= span[1].(int64) {
					port = fmt.Sprint(span[2].([]any)[1])
				}
			}
			return port != ""
		})
	}
	return g.Nodes[slices.IndexFunc(g.Nodes, func(r *Redis) bool { return r.Port == port })]
}

// Replica is the server that follows a primary. The group must be settled.
func (g *Group) Replica(primary *Redis) *Redis {
	return g.Nodes[slices.IndexFunc(g.Nodes, func(r *Redis) bool { return r.Info("master_port") == primary.Port })]
}

// Replicate waits until the replica has all that the primary has now.
func (g *Group) Replicate(primary *Redis) {
	offset := func(r *Redis) int {
		n, err := strconv.Atoi(r.Info("master_repl_offset"))
		Must(g.t, err)
		return n
	}
	replica, target := g.Replica(primary), offset(primary)
	Until(g.t, "the replica has caught up", func() bool { return offset(replica) >= target })
}

// FailOver has the replica of a key's primary take over, by command, and waits until it has.
func (g *Group) FailOver(key string) {
	old := g.Primary(key)
	replica := g.Replica(old)
	if g.Sentinels == nil {
		g.Watch(time.Second) // a node stands for election only once in four times this limit
		defer g.Watch(never)
	}
	var asked time.Time
	Until(g.t, "the replica has taken over", func() bool {
		if time.Since(asked) > 6*time.Second { // by when the group has given up on the last request
			var err error
			if g.Sentinels != nil {
				_, err = g.Sentinels[0].Try("sentinel", "failover", Master)
			} else {
				_, err = replica.Try("cluster", "failover")
			}
			if err == nil {
				asked = time.Now()
			}
		}
		return g.Primary(key) != old
	})
}

// KillPrimary kills the primary of a key, waits until all the seeds name another, and starts it again.
func (g *Group) KillPrimary(key string) {
	old := g.Primary(key)
	old.Stop()
	g.Watch(500 * time.Millisecond)
	Until(g.t, "the replica has taken over", func() bool {
		time.Sleep(50 * time.Millisecond)
		return !slices.ContainsFunc(up(g.Seeds()), func(seed *Redis) bool { return g.primaryBy(seed, key) == old })
	})
	old.Start()
	g.Watch(never)
}

// Settle waits until each primary has its replica, and all the seeds agree that all is well.
// Every server must be up.
func (g *Group) Settle() {
	g.t.Helper()
	Until(g.t, "the group has settled", func() bool {
		time.Sleep(50 * time.Millisecond)
		var following []string
		for _, node := range g.Nodes {
			if node.Info("master_link_status") == "up" {
				following = append(following, node.Port)
			}
		}
		return len(following) == len(g.Nodes)/2 && !slices.ContainsFunc(g.Seeds(), func(seed *Redis) bool { return !g.agrees(seed, following) })
	})
}

// agrees reports whether a seed sees no fault, and takes just these ports for the replicas.
func (g *Group) agrees(seed *Redis, replicas []string) bool {
	if g.Sentinels != nil {
		primary, replica := fmt.Sprint(seed.Do("sentinel", "master", Master)), fmt.Sprint(seed.Do("sentinel", "replicas", Master))
		return strings.Contains(primary, " flags master ") && strings.Contains(primary, " num-other-sentinels 2 ") &&
			strings.Contains(replica, " port "+replicas[0]+" ") && strings.Contains(replica, " flags slave ") && strings.Contains(replica, " master-link-status ok ")
	}
	nodes := seed.Do("cluster", "nodes").(string)
	for line := range strings.Lines(nodes) {
		isReplica := slices.ContainsFunc(replicas, func(port string) bool { return strings.Contains(line, ":"+port+"@") })
		if strings.Contains(line, "slave") != isReplica || strings.Contains(line, "fail") || strings.Contains(line, "handshake") {
			return false
		}
	}
	return strings.Count(nodes, "\n") == len(g.Nodes) && strings.Contains(seed.Do("cluster", "info").(string), "cluster_state:ok")
}
