package report

import (
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/test/testbed"
	"cb/internal/test/testbed/example"
)

var reportTime = time.Date(2027, 3, 29, 7, 0, 0, 0, time.UTC)

func summariesOf(t *testing.T, days int, circuits ...*example.Circuit) string {
	var text strings.Builder
	table := View{W: &text}.Summaries()
	for _, c := range circuits {
		testbed.Must(t, table.Add(c.Summary(breaker.DateOf(reportTime)-breaker.Date(days), reportTime)))
	}
	testbed.Must(t, table.Close())
	return text.String()
}

func TestTheTableOfAMonth(t *testing.T) {
	const want = `NAME            RUNS  FAILS  SKIPS  OUTAGES  MEAN   MEM  DAYS
sync/orders     2753     59    128  2 (45h)   45s  202M  ....x....#....##
  ! circuit is open (44 failures in a row): exit code 7
photos/offsite    27      0      0   1 (4d)    5m     -  ...........oo...
feed            4294     28     27   3 (8h)  1.3s   16M  ..x....#........
thumbnails       721      7      0        0    2m  697M  .............xx.
certbot           11      0     50        0  3.1s   77M  .-..-..-..-..-..
db/backup         31      0      0        0   14m  1.5G  ................
invoices           5      0      0        0    4m  269M  .   .  .   .  .

Since 2027-02-27 (UTC). In DAYS a mark is 2 days, and today is last:
  . success  x failure  - only skipped or ignored
  in an outage:  # failure  o missed time  = neither

Notes:
  feed: 3 outages began within 24 hours, the first on 2027-03-12; raise
    --successes, so that one lucky run ends none
  thumbnails: all 4 recent runs on web3 failed, while another host had a
    success; check that host
  db/backup: runs took about 28m58s on the last 3 days with a success, up from
    11m45s; find out what has grown or changed
`
	if got := summariesOf(t, 30, example.Jobs(30, reportTime)...); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTheTableOfSummariesFits80Columns(t *testing.T) {
	busy, wide := example.New("cron/a-script-with-a-long-name.sh-0123abcd", 1), example.New("夜間バックアップ/データベース", 1)
	for _, c := range []*example.Circuit{busy, wide} {
		c.Call(reportTime.Add(-300*24*time.Hour), example.Success(999*time.Millisecond))
		c.Call(reportTime.Add(-200*24*time.Hour), example.Failure(255))
	}
	busy.Past.Today.Add(&breaker.Day{Failures: 1e7, Skips: 1e7, Usage: breaker.Usage{MaxRSS: 1000 << 20}})
	wide.Do(&breaker.PutOnHold{Reason: strings.Repeat("a long reason\x1b[2J ", 9)}, reportTime)
	all := append(example.Jobs(8, reportTime), busy, wide)
	for _, days := range []int{0, 7, 30, 5000} {
		for first := range all {
			for line := range strings.Lines(summariesOf(t, days, all[first:]...) + summariesOf(t, days, all[first])) {
				if line = strings.TrimSuffix(line, "\n"); plain(line).width > 80 || line != human.Safe(line) {
					t.Errorf("over %d days: %q", days, line)
				}
			}
		}
	}
}

func TestTwoUsersCanHaveOneName(t *testing.T) {
	var table, array strings.Builder
	for _, printer := range []SummaryPrinter{View{W: &table}.Summaries(), SummariesJSON(&array)} {
		for _, owner := range []string{"root", "alice", "a-user-with-a-very-long-name"} {
			c := example.New("backup", 1)
			c.Call(reportTime, example.Success(time.Second))
			s := c.Summary(breaker.DateOf(reportTime), reportTime)
			s.Circuit.Owner = owner
			testbed.Must(t, printer.Add(s))
		}
		testbed.Must(t, printer.Close())
	}
	const want = `NAME    USER      RUNS  FAILS  SKIPS  OUTAGES  MEAN  MEM  DAYS
backup  a-user-with-a-very-long-name
                     1      0      0        0    1s    -  .
backup  alice        1      0      0        0    1s    -  .
backup  root         1      0      0        0    1s    -  .
`
	if !strings.HasPrefix(table.String(), want) || !strings.Contains(array.String(), `"circuit":"backup","owner":"alice"`) {
		t.Errorf("got\n%s%s", &table, &array)
	}
}

func TestTheOutagesOfOneCircuit(t *testing.T) {
	c, day := example.New("job", 1), 24*time.Hour
	c.SetTimes("0 7 * * *", reportTime.Add(-9*day-time.Hour))
	c.Watch(reportTime.Add(-8 * day))
	c.Call(reportTime.Add(-4*day), example.Success(time.Second))
	c.Call(reportTime.Add(-3*day), breaker.Judged{Outcome: breaker.Failure, Reason: breaker.TooSlow})
	c.Do(&breaker.Reset{}, reportTime.Add(-2*day))
	c.Call(reportTime.Add(-day), breaker.Judged{Outcome: breaker.Failure, Reason: breaker.TimedOut, ExitCode: 124})
	got := strings.Join(strings.Fields(summariesOf(t, 30, c)), " ")
	ended := reportTime.Add(-4 * day).Local().Format("2006-01-02 15:04")
	for _, want := range []string{"ooooo.#=#=", ended + " 5d did not run; the longest", "1d too slow (1 failure); reset", "ongoing 1d timed out (1 failure)"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}

func TestAttention(t *testing.T) {
	step := breaker.Judged{Outcome: breaker.Failure, Reason: breaker.FailedStep, ExitCode: 2, Step: "pg_dump"}
	for want, results := range map[string][]breaker.Judged{
		"": {step, example.Success(0)},
		"the last run failed: pg_dump failed with exit code 2":                   {step},
		"the last 2 runs failed: exit code 1":                                    {step, example.Failure(1)},
		"the last run was lost":                                                  {{Outcome: breaker.Ignored, Reason: breaker.WasLost}},
		"circuit is open (5 failures in a row): pg_dump failed with exit code 2": {step, step, step, step, step},
	} {
		c := example.New("job", 3)
		for i, result := range results {
			c.Call(reportTime.Add(time.Duration(i)*time.Hour), result)
		}
		if s := c.Summary(0, c.LastCall); Attention(s) != want || s.NeedsAttention() != (want != "") {
			t.Errorf("got %q, want %q", Attention(s), want)
		}
		c.Do(&breaker.Mute{For: time.Hour}, c.LastCall)
		if got := Attention(c.Summary(0, c.LastCall)); !strings.Contains(got, "muted until ") {
			t.Errorf("a muted circuit says %q", got)
		}
	}
}

func TestSize(t *testing.T) {
	for bytes, want := range map[int]string{512: "0.5K", 10 << 20: "10M", 999 << 20: "999M", 1000 << 20: "1.0G", 3 << 39: "1.5T", 1 << 62: "4.0E"} {
		if number, prefix := Size(bytes); number+prefix != want {
			t.Errorf("Size(%d) = %s%s, want %s", bytes, number, prefix, want)
		}
	}
}
