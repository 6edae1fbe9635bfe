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

var outages = flag.Int("outages", 20, "how many outages, missed runs and hung runs in the campaign of alerts")

// Circuits on a file and on a server go through outages, missed runs, hung runs and mutes side by
// side, and groups of them miss a run all at once. Their receivers fail, hang and come back, and cb
// is killed at random. In the end each receiver must have been told of the start and the end of
// every trouble that no mute covered, in order.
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
	begin := func(i int, story func(*outageCircuit)) {
		room <- struct{}{}
		c := &outageCircuit{
			Rig: []*rig.Rig{onFile, onServer}[i%2], name: fmt.Sprint("job", i), pager: onFile.WebPager(), counts: counts,
			dice: rand.New(rand.NewPCG(*seed, uint64(2*i))), pagerDice: rand.New(rand.NewPCG(*seed, uint64(2*i+1))),
		}
		c.pager.Answer(c.answer)
		circuits.Go(func() {
			defer func() { <-room }()
			story(c)
		})
	}
	for i := 0; i*each < *outages; i++ {
		begin(i, func(c *outageCircuit) { c.audit(c.goThrough(i*each, min(each, *outages-i*each))) })
	}
	for i := range max(*outages/100, 2) {
		begin(*outages+i, func(c *outageCircuit) { c.auditGroup(c.missTogether(each)) })
	}
	circuits.Wait()
	auditDays(onFile, nil)
	auditDays(onServer, nil)
	n := counts.n
	t.Logf("seed %d: %d outages, %d misses, %d hung runs, %d outages that outlasted a mute and %d that did not",
		*seed, n["outage"], n["miss"], n["hung"], n["outlasting"], n["covered"])
	t.Logf("%d alerts delivered in order, %d of them again; %d gathered messages", n["alert"], n["repeat"], n["digest"])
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

// watchdogPass goes over the other circuits too, whose receivers it does not know.
var watchdogPass = []string{"watchdog", "crontab"}

// configure writes the table of the circuit, or of its group.
func (c *outageCircuit) configure(table, alert string, threshold int) {
	// A killed run may be found lost, which must not make an outage of its own. Until then a server
	// takes it for running, which must not pass for a hung run.
	const settings = "ignore-exit = 137\nslow = '1h'\ngrace = '1ms'\nquiet = true\nrequire-store = true"
	c.Write(c.name+".toml", fmt.Sprintf("[circuit.%q]\nalert = [%q]\nthreshold = %d\n%s", table, alert, threshold, settings))
}

func runOn(name, schedule, script string, flags ...string) []string {
	return slices.Concat([]string{"run", "-n", name, "--force", "--schedule", schedule}, flags, []string{"--", "sh", "-c", script})
}

// goThrough makes each kind of trouble in turn, and returns the alerts that they must have caused.
func (c *outageCircuit) goThrough(first, n int) (want []string) {
	c.configure(c.name, c.pager.Webhook, 1)
	succeed, resume, lastError := runOn(c.name, "off", "true"), []string{"resume", c.name}, ""
	c.insist(0, succeed)
	for i := first; i < first+n; i++ {
		fail := func() {
			lastError = fmt.Sprint(i)
			c.insist(1, runOn(c.name, "off", "printf "+lastError+"; exit 1"))
		}
		start, kind := "opened", []string{"outage", "miss", "outlasting", "hung", "covered"}[i%5]
		switch c.counts.add(kind); kind {
		case "outage":
			fail()
		case "miss":
			start = "overdue"
			c.insist(0, runOn(c.name, "1ms", "true"))
			c.findOverdue()
		case "hung":
			start = "overdue"
			c.hang()
		default:
			c.insist(0, []string{"mute", c.name, "--for", "1h"})
			fail()
			c.insist(0, watchdogPass)
		}
		if kind == "outlasting" {
			c.insist(0, resume)
			c.insist(0, watchdogPass)
		}

		event, end := "recovered", succeed
		if c.dice.IntN(4) == 0 {
			event, end = "reset", []string{"reset", c.name}
		}
		if c.insist(0, end); kind == "covered" {
			c.insist(0, resume)
		} else {
			want = append(want, start+" "+lastError, event+" "+lastError)
		}
		if kind == "miss" {
			c.insist(0, succeed) // a reset leaves the schedule, and so another miss
		}
	}
	c.deliverAll(c.name, succeed)
	return want
}

func (c *outageCircuit) findOverdue() {
	time.Sleep(3 * time.Millisecond) // the schedule and its grace, or --slow
	c.insist(0, watchdogPass)
}

// hang has a watchdog find a run that hangs. That then ends as neither a success nor a failure.
func (c *outageCircuit) hang() {
	gate := c.name + ".gate"
	script := fmt.Sprintf("echo $$ >%s; %s; exit 137", gate, rig.UntilGone(gate))
	run := c.With("CB_CONFIG=" + c.name + ".toml").CB(runOn(c.name, "off", script, "--slow", "1ms")...)
	c.PID(gate)
	c.findOverdue()
	must(c, os.Remove(c.Path(gate)))
	run.Exits(137)
}

// deliverAll makes calls of every kind that sends, until no alert of these circuits waits.
func (c *outageCircuit) deliverAll(names string, succeed []string) {
	for end := time.Now().Add(10 * time.Minute); len(c.WaitingAlerts(names)) > 0 && time.Now().Before(end) && !c.Failed(); {
		c.call([][]string{succeed, {"alerts", "--send", names}, watchdogPass}[c.dice.IntN(3)])
	}
	rig.Equal(c, "alerts left of "+names, len(c.WaitingAlerts(names)), 0)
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
}
