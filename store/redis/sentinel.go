package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// A planned failover promotes a replica while the old primary still takes writes, and those
// are lost. Until the promotion is done only the sentinel that leads it knows, so cb asks them
// all before a request, and holds the request back while one is failing over.
const (
	answerLife      = 50 * time.Millisecond  // a sentinel needs twice that to reach the promotion
	answerWait      = 100 * time.Millisecond // for a slow sentinel, when there is an answer to go by
	longestHoldBack = 5 * time.Second        // a failover that is stuck leaves the old primary in charge
)

var errFailingOver = errors.New("the sentinels are failing over")

// answer is what a sentinel says of the group.
type answer struct {
	primary     string
	epoch       int // rises with each failover
	failingOver bool
	at          time.Time
	from        *goredis.Client
}

// question is one that was put to a sentinel.
type question struct {
	asked time.Time
	done  bool
	err   error
}

// sentinels are those of the URL, each with a connection that stays open.
type sentinels struct {
	master string
	nodes  []*goredis.Client

	mu        sync.Mutex
	questions []*question   // the last to each node
	answers   []answer      // likewise; blank if the node has failed to give one
	news      chan struct{} // closed and replaced whenever a question is done
	holdUntil time.Time     // the end of holding back for the failover that is going
}

// newSentinels does no I/O.
func (s *Store) newSentinels() *sentinels {
	options := s.clientOptions()
	options.Username, options.Password, options.DB, options.OnConnect = s.sentinelUser, s.sentinelPassword, 0, nil
	g := &sentinels{master: s.master, questions: make([]*question, len(s.hosts)), answers: make([]answer, len(s.hosts)), news: make(chan struct{})}
	for _, host := range s.hosts {
		g.nodes = append(g.nodes, s.node(options, host))
	}
	return g
}

func (g *sentinels) close() {
	for _, node := range g.nodes {
		go node.Close()
	}
}

// ask gives the sentinels' word. It asks anew each whose answer is older than maxAge, and
// waits so long for those that are slow. One that still owes an answer is not asked again.
// If none has an answer, it gives the primary that is known, if there is one.
func (g *sentinels) ask(ctx context.Context, maxAge, wait time.Duration, known string) (answer, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, q := range g.questions {
		if q == nil || q.done && time.Since(g.answers[i].at) >= maxAge {
			g.questions[i] = &question{asked: time.Now()}
			go g.hear(i)
		}
	}
	for {
		word := g.word()
		word.primary = cmp.Or(word.primary, known)
		var newest time.Time // of the questions that are open
		var cause error
		for _, q := range g.questions {
			if q.done {
				cause = mostTelling(cause, q.err)
			} else if q.asked.After(newest) {
				newest = q.asked
			}
		}
		left := time.Until(newest.Add(wait))
		switch {
		case word.primary != "" && left <= 0:
			return word, nil
		case newest.IsZero():
			return word, seedError{cause}
		case ctx.Err() != nil:
			return word, seedError{mostTelling(cause, ctx.Err())}
		}
		var enough <-chan time.Time
		if word.primary != "" {
			enough = time.After(left)
		}
		news := g.news
		g.mu.Unlock()
		select {
		case <-news:
		case <-enough:
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
}

// word takes the primary from the sentinel that knows of the latest failover.
func (g *sentinels) word() (best answer) {
	failingOver := false
	for _, a := range g.answers {
		if a.epoch > best.epoch || a.epoch == best.epoch && a.at.After(best.at) {
			best = a
		}
		failingOver = failingOver || a.failingOver
	}
	best.failingOver = failingOver
	return best
}

// hear puts the question to one sentinel. It outlives the request for which it was asked,
// since the answer of a slow one is still of use to the next.
func (g *sentinels) hear(i int) {
	ctx, cancel := context.WithTimeout(context.Background(), longestHoldBack)
	defer cancel()
	a, err := askSentinel(ctx, g.nodes[i], g.master)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.answers[i], g.questions[i].err, g.questions[i].done = a, err, true
	close(g.news)
	g.news = make(chan struct{})
}

func askSentinel(ctx context.Context, node *goredis.Client, master string) (answer, error) {
	details := goredis.NewMapStringStringCmd(ctx, "SENTINEL", "MASTER", master)
	address := goredis.NewStringSliceCmd(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", master)
	both := node.Pipeline()
	_ = both.BatchProcess(ctx, details, address) // it only queues them
	_, err := both.Exec(ctx)
	if errors.Is(address.Err(), goredis.Nil) {
		return answer{}, fmt.Errorf("the sentinel at %s knows no master %q", node.Options().Addr, master)
	}
	if err != nil || len(address.Val()) != 2 {
		return answer{}, cmp.Or(err, errors.New("a sentinel gives no address"))
	}
	a := answer{primary: net.JoinHostPort(address.Val()[0], address.Val()[1]), at: time.Now(), from: node}
	a.epoch, _ = strconv.Atoi(details.Val()["config-epoch"])
	// From these two states on, the address is that of the promoted replica.
	state := details.Val()["failover-state"]
	a.failingOver = state != "" && state != "reconf_slaves" && state != "update_config"
	return a, nil
}

// holdsBack reports whether a request should wait for a failover. It does for half of its
// time at most, and after that no request waits for the same failover.
func (g *sentinels) holdsBack(ctx context.Context, word answer) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !word.failingOver {
		g.holdUntil = time.Time{}
	} else if g.holdUntil.IsZero() {
		g.holdUntil = time.Now().Add(partOf(ctx, longestHoldBack))
	}
	return time.Now().Before(g.holdUntil)
}

// findPrimary gives the server for the next request. If no sentinel answers, a connection
// that is open stays in use.
func (s *Store) findPrimary(try, request context.Context) (host string, _ error) {
	word, err := s.sentinels.ask(try, answerLife, answerWait, s.currentHost())
	if err == nil && !s.options.ReadOnly && s.sentinels.holdsBack(request, word) {
		err = errFailingOver
	}
	return word.primary, err
}
