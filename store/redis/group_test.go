package redis

import (
	"crypto/rand"
	"testing"

	"cb/internal/test/testbed"
	"cb/store/storetest"
)

// Each check has a prefix of its own, which in a cluster also gives it a slot of its own.
func TestConformanceOfGroups(t *testing.T) {
	t.Parallel()
	for kind, start := range testbed.Groups {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			url := start(t, "").URL()
			storetest.Run(t, func(*testing.T) string { return url + "?prefix=" + rand.Text() })
		})
	}
}

func TestANodesAddressIsSeenFromHere(t *testing.T) {
	for _, c := range [][3]string{
		{"node:1", "seed:2", "node:1"},
		{":1", "seed:2", "seed:1"},
		{"127.0.0.1:1", "seed:2", "seed:1"},
		{"127.0.0.2:1", "127.0.0.1:2", "127.0.0.2:1"},
		{"[::2]:0", "seed:2", "[::2]:2"},
	} {
		storetest.Equal(t, c[0]+" by the word of "+c[1], seenFromHere(c[0], c[1]), c[2])
	}
}
