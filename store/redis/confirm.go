package redis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"cb/store"
)

// confirmWait is the time that a sentinel or a replica gets, before it is taken for unreachable.
const confirmWait = 500 * time.Millisecond

var checkpointScript = script[checkpointArgs, none]{"checkpoint.lua"}

type checkpointArgs struct {
	ID   string
	Life time.Duration
}

// Confirm implements store.Confirmer. A change is safe if, after it was made, no sentinel is
// failing over, they still name the server that took it, and its replicas have it. A cluster
// stops its old primary's writes before a planned failover, and needs none of this.
func (s *Store) Confirm(ctx context.Context) error {
	if s.kind != sentinel {
		return nil
	}
	id := idText(rand.Uint64())
	if _, err := checkpointScript.write(ctx, s, checkpointArgs{ID: id, Life: receiptLife(ctx)}); err != nil {
		return err
	}
	s.mu.Lock()
	changed := s.changed
	s.changed = nil
	s.mu.Unlock()
	lacking := map[string]bool{}
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		word, doubt := s.sentinels.ask(ctx, 0, confirmWait, "")
		switch {
		case doubt != nil:
		case word.failingOver:
			doubt = errFailingOver
		case !slices.Equal(changed, []string{word.primary}):
			return store.ErrFailedOver
		default:
			doubt = s.askReplicas(ctx, word, id, lacking)
		}
		if doubt == nil {
			return nil
		}
		if !sleep(ctx, pause) {
			return fmt.Errorf("the change was made, but may not last: %w: %w", s.explain(doubt), context.Cause(ctx))
		}
	}
}

// noteChange remembers which primary was sent a change, whether or not it answers.
func (s *Store) noteChange(host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.changed, host) {
		s.changed = append(s.changed, host)
	}
}

// askReplicas fails if a replica that could be promoted lacks the checkpoint. WAIT would tell the
// same, but the documented ACL does not allow it. A replica that cannot be reached is passed
// over, unless it is known to have been lacking.
func (s *Store) askReplicas(ctx context.Context, word answer, id string, lacking map[string]bool) error {
	wait := confirmWait + 2*time.Duration(s.firstTry.Load())
	hosts, err := s.candidates(ctx, word, wait)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		briefly, cancel := context.WithTimeout(ctx, wait)
		node := s.node(s.clientOptions(), host)
		err := node.Get(briefly, s.keyOf("checkpoint", id)).Err()
		cancel()
		node.Close()
		if lacking[host] = errors.Is(err, goredis.Nil) || err != nil && lacking[host]; lacking[host] {
			return fmt.Errorf("the replica at %s does not have it", host)
		}
	}
	return nil
}

// candidates lists the replicas that could be promoted, by the sentinel that gave the word.
func (s *Store) candidates(ctx context.Context, word answer, wait time.Duration) (hosts []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	replicas := goredis.NewMapStringStringSliceCmd(ctx, "SENTINEL", "REPLICAS", s.master)
	if err := word.from.Process(ctx, replicas); err != nil {
		return nil, err
	}
	for _, replica := range replicas.Val() {
		if !strings.Contains(replica["flags"], "s_down") && replica["master-link-status"] == "ok" && replica["slave-priority"] != "0" {
			hosts = append(hosts, net.JoinHostPort(replica["ip"], replica["port"]))
		}
	}
	// The list may be that of a new primary, of which the sentinel has only just learnt.
	since, err := askSentinel(ctx, word.from, s.master)
	if err == nil && (since.failingOver || since.primary != word.primary) {
		err = errFailingOver
	}
	return hosts, err
}
