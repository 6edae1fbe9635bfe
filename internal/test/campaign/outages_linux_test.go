package campaign

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

var outages = flag.Int("outages", 20, "how many outages and missed runs in the campaign of alerts")

// Circuits on a file and on a server go through outages and missed runs side by side. Their
// receivers fail, hang and come back, and cb is killed at random. In the end each receiver must
// have been told of the start and the end of every one, in order.
//
// The seed fixes each circuit's dice. Where a timed kill lands is up to the machine.
func TestCampaignOfOutages(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for hung requests, and for the leases of killed senders")
	}
	onFile := rig.New(t)
	onServer := onFile.With()
	onServer.Redis()
	onFile.Write("crontab", "")

	// Ten outages fill a queue, and more could drop an alert by right.
	const mostAtOnce, mostEach = 100, 10
	each, counts := min(max(*outages/mostAtOnce, 2), mostEach), &outageCounts{n: map[string]int{}}
	room := make(chan struct{}, mostAtOnce)
	var circuits sync.WaitGroup
	for i := 0; i*each < *outages; i++ {
		room <- struct{}{}
		c := &outageCircuit{
			Rig: []*rig.Rig{onFile, onServer}[i%2], name: fmt.Sprint("job", i), pager: onFile.WebPager(), counts: counts,
			dice: rand.New(rand.NewPCG(*seed, uint64(2*i))), pagerDice: rand.New(rand.NewPCG(*seed, uint64(2*i+1))),
		}
		circuits.Go(func() {
			defer func() { <-room }()
			c.audit(c.goThrough(min(each, *outages-i*each)))
		})
	}
	circuits.Wait()
	auditDays(onFile, nil)
	auditDays(onServer, nil)
	n := counts.n
	t.Logf("seed %d: %d outages, %d misses, %d alerts delivered in order, %d of them again", *seed, n["outage"], n["miss"], n["alert"], n["repeat"])
	t.Logf("%d kills in %d calls", n["kill"], n["call"])
	t.Logf("%d receiver faults: %d errors, %d dropped connections, %d hangs",
		n["error"]+n["drop"]+n["hang"], n["error"], n["drop"], n["hang"])
}

type outageCounts struct {
	sync.Mutex
	n map[string]int
}

func (c *outageCounts) add(what string) {
	c.Lock()
	defer c.Unlock()
	c.n[what]++
}

// outageCircuit is one circuit of the campaign, with a receiver of its own.
type outageCircuit struct {
	*rig.Rig
	name   string
	pager  *rig.WebPager
	counts *outageCounts
	dice   *rand.Rand
	caller atomic.Pointer[os.Process]
	took   time.Duration // the quickest call so far, which scales the timing of kills

	mu        sync.Mutex
	pagerDice *rand.Rand
}

// goThrough makes outages and misses in turn, and returns the alerts that they must have caused.
func (c *outageCircuit) goThrough(n int) (want []string) {
	c.pager.Answer(c.answer)
	// A killed run may be found lost, which must not make an outage of its own.
	c.Write(c.name+".toml", fmt.Sprintf("[circuit.%s]\nalert = [%q]\nthreshold = 1\nignore-exit = 137\nquiet = true\nrequire-store = true", c.name, c.pager.Webhook))
	runOn := func(schedule, script string) []string {
		return []string{"run", "-n", c.name, "--force", "--schedule", schedule, "--grace", "1ms", "--", "sh", "-c", script}
	}
	run := func(script string) []string { return runOn("off", script) }
	// It passes over the other circuits too, whose receivers it does not know.
	watchdog := []string{"watchdog", "crontab"}
	for i := range n {
		start, lastError := "opened", i-i%2
		if i%2 == 0 {
			c.insist(1, run(fmt.Sprintf("printf %d; exit 1", i)))
			c.counts.add("outage")
		} else {
			start = "overdue"
			c.insist(0, runOn("1ms", "true"))
			time.Sleep(3 * time.Millisecond) // the schedule and its grace
			c.insist(0, watchdog)
			c.counts.add("miss")
		}
		event, end := "recovered", run("true")
		if c.dice.IntN(4) == 0 {
			event, end = "reset", []string{"reset", c.name}
		}
		c.insist(0, end)
		want = append(want, fmt.Sprint(start, " ", lastError), fmt.Sprint(event, " ", lastError))
	}
	c.insist(0, run("true")) // a reset leaves the schedule, and so another miss
	for end := time.Now().Add(10 * time.Minute); len(c.WaitingAlerts(c.name)) > 0 && time.Now().Before(end) && !c.Failed(); {
		c.call([][]string{run("true"), {"alerts", "--send", c.name}, watchdog}[c.dice.IntN(3)])
	}
	return want
}

// insist repeats a call until it is sure to have had its effect. To repeat it has no other.
func (c *outageCircuit) insist(want int, args []string) {
	for try := 0; !c.Failed(); try++ {
		code, said := c.call(args)
		if code == want && !strings.Contains(said, "not recorded") {
			return
		}
		if try == 100 {
			c.Errorf("%q still exits %d: %s", args, code, said)
		}
	}
}

// call follows a short pause, so that retries fall due, and may be killed at any point.
func (c *outageCircuit) call(args []string) (code int, said string) {
	time.Sleep(time.Duration(c.dice.IntN(500)) * time.Millisecond)
	doomed, when := c.dice.IntN(5) == 0, c.dice.Float64()
	began := time.Now()
	p := c.With("CB_CONFIG=" + c.name + ".toml").CB(args...)
	c.caller.Store(p.Process)
	if doomed {
		defer time.AfterFunc(time.Duration(when*float64(2*c.took)), func() { _ = p.Process.Kill() }).Stop()
	}
	c.counts.add("call")
	if code = p.ExitCode(); code == 137 {
		c.counts.add("kill")
	} else if took := time.Since(began); c.took == 0 || took < c.took {
		c.took = took
	}
	return code, p.Said.String()
}

// answer also kills senders at the two moments that a timer would seldom hit: just before the
// alert is accepted, and before the sender can learn that it was.
func (c *outageCircuit) answer(w http.ResponseWriter, r *testbed.Received) int {
	c.mu.Lock()
	roll := c.pagerDice.IntN(100)
	c.mu.Unlock()
	switch {
	case roll < 15:
		c.counts.add("error")
		return []int{http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusFound}[roll%5]
	case roll < 22:
		c.counts.add("drop")
		return 0
	case roll < 25:
		c.counts.add("hang")
		return testbed.Hanging(w, r)
	case roll < 31:
		if caller := c.caller.Load(); caller != nil {
			_ = caller.Kill()
		}
		return []int{0, http.StatusOK}[roll%2]
	}
	return http.StatusOK
}

// audit tells alerts apart by their id, so one that came again under another id is one too many.
func (c *outageCircuit) audit(want []string) {
	var got, ids []string
	for _, a := range c.pager.Alerts() {
		if slices.Contains(ids, a.ID) {
			c.counts.add("repeat")
			continue
		}
		c.counts.add("alert")
		got, ids = append(got, a.Event+" "+a.Output), append(ids, a.ID)
	}
	if !slices.Equal(got, want) {
		c.Errorf("the receiver of %s got %q, want %q", c.name, got, want)
	}
	rig.Equal(c, "alerts left of "+c.name, len(c.WaitingAlerts(c.name)), 0)
}
