package rig

import (
	"path/filepath"
	"testing"
	"time"

	"cb/internal/test/testbed"
)

// OnEachStore runs a test on a file and on a server.
func OnEachStore(t *testing.T, test func(*Rig)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) { test(New(t)) })
	t.Run("redis", func(t *testing.T) {
		r := New(t)
		r.Redis()
		test(r)
	})
}

// Redis starts a server, and makes it the rig's store.
func (r *Rig) Redis(args ...string) *testbed.Redis {
	server := testbed.StartRedis(r, args...)
	r.Env = append(r.Env, "CB_STORE="+server.URL())
	return server
}

// GroupPrefix has a hash tag, so that tests of a group know which primary has cb's keys.
const GroupPrefix = "{cb}:"

// FailoverFlags leave time for a failover on a busy machine.
const FailoverFlags = "--store-timeout 1m "

// OnEachGroup runs a test on a Sentinel group and on a cluster.
func OnEachGroup(t *testing.T, test func(*Rig, *testbed.Group)) {
	t.Parallel()
	for kind, start := range testbed.Groups {
		t.Run(kind, func(t *testing.T) {
			r, g := New(t), start(t, "")
			test(r.With("CB_STORE="+g.URL()+"?prefix="+GroupPrefix), g)
		})
	}
}

// OverLink starts a server for the rig, and gives a second rig that reaches it through a link.
func (r *Rig) OverLink(delay time.Duration, args ...string) (far *Rig, link *testbed.Link, server *testbed.Redis) {
	server = r.Redis(args...)
	link = testbed.StartLink(r, server, delay)
	return r.With("CB_STORE=" + link.URL()), link, server
}

// SetAside lists the damaged state files that cb has kept.
func (r *Rig) SetAside() []string {
	names, err := filepath.Glob(r.Path("state.db.damaged-*"))
	must(r, err)
	return names
}
