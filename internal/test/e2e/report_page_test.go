package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed/browser"
	"cb/internal/test/testbed/example"
	"cb/internal/test/testbed/rig"
	"cb/store/storetest/backdate"
)

// shown is a page of cb report in a browser.
type shown struct {
	*rig.Rig
	browser *browser.Browser
	width   int64
}

func inPage[T any](p shown, format string, args ...any) T {
	p.Helper()
	value, err := browser.Evaluate[T](p.browser, fmt.Sprintf(format, args...))
	must(p, err)
	return value
}

// text is what can be read of an element with no hovering and no click.
func (p shown) text(selector string) string {
	return strings.Join(strings.Fields(inPage[string](p, "document.querySelector(%q).innerText", selector)), " ")
}

func (p shown) says(selector string, patterns ...string) {
	p.Helper()
	for _, pattern := range patterns {
		if text := p.text(selector); !regexp.MustCompile(pattern).MatchString(text) {
			p.Errorf("at %d pixels, %s does not say %q: %s", p.width, selector, pattern, text)
		}
	}
}

func (p shown) lacks(selector, pattern string) {
	p.Helper()
	if text := p.text(selector); regexp.MustCompile(pattern).MatchString(text) {
		p.Errorf("at %d pixels, %s says %q: %s", p.width, selector, pattern, text)
	}
}

func (p shown) has(selector string, want int) {
	p.Helper()
	rig.Equal(p, fmt.Sprint("at ", p.width, " pixels, the number of ", selector), inPage[int](p, "document.querySelectorAll(%q).length", selector), want)
}

// pasts makes circuits whose last day is yesterday.
type pasts struct {
	today    time.Time
	circuits []*example.Circuit
}

// night is 04:00, so many days ago.
func (p *pasts) night(ago int) time.Time { return p.today.AddDate(0, 0, -ago).Add(4 * time.Hour) }

func (p *pasts) add(name string, threshold int) *example.Circuit {
	c := example.New(name, threshold)
	c.Policy.Observe = true
	p.circuits = append(p.circuits, c)
	return c
}

// nightly has a letter for each night: a success (.), a failure (x) or no call (space).
func (p *pasts) nightly(name, story string) {
	c := p.add(name, 3)
	c.SetTimes("0 4 * * *", p.night(len(story)).Add(-time.Hour))
	for i, letter := range story {
		at := p.night(len(story) - i)
		if result, called := map[rune]breaker.Judged{'.': example.Success(time.Second), 'x': example.Failure(2)}[letter]; called {
			c.Call(at, result)
		}
		c.Watch(at.Add(2 * time.Hour))
	}
}

func (p *pasts) outage(c *example.Circuit, at time.Time, length time.Duration) {
	c.Call(at, example.Failure(1))
	c.Call(at.Add(length), example.Success(time.Second))
}

func troubledPasts(today time.Time) *pasts {
	p := &pasts{today: today}
	p.nightly("uncalled", "..     ..")
	p.nightly("fails", ".xxxxxxxxxx")
	p.nightly("stops", ".xxx       ")
	for name, result := range map[string]breaker.Judged{
		"slow": {Reason: breaker.TooSlow}, "output": {Reason: breaker.BadOutput}, "timeout": {Reason: breaker.TimedOut, ExitCode: 124},
	} {
		c := p.add(name, 3)
		for result.Outcome = breaker.Failure; c.Failures < 3; {
			c.Call(p.night(9-c.Failures), result)
		}
		c.Call(p.night(6), example.Success(time.Second))
	}

	long, flaps := p.add("long", 1), p.add("flaps", 1)
	p.outage(long, p.night(20), 80*time.Hour)
	for i := range 5 {
		p.outage(long, p.night(12-2*i), time.Minute)
	}
	p.outage(flaps, p.night(20), 6*24*time.Hour+5*time.Hour)
	for i := range 150 {
		p.outage(flaps, p.night(5).Add(time.Duration(i)*7*time.Minute), 6*time.Minute)
	}
	p.outage(p.add("before", 1), p.night(40), 12*24*time.Hour)

	rises, weekly, gone := p.add("rises", 3), p.add("weekly", 3), p.add("gone", 3)
	for ago := 30; ago > 0; ago-- {
		took := time.Minute - time.Duration(ago-1)*40*time.Second/29
		if ago == 15 {
			took = 45 * time.Minute
		}
		rises.Call(p.night(ago), example.Success(took))
	}
	weekly.Call(p.night(15), example.Success(time.Second))
	weekly.Call(p.night(8), example.Failure(1))
	weekly.Call(p.night(1), example.Failure(1))
	for i := range 10 {
		gone.Call(p.night(209-i), example.Success(time.Duration(i*i)*time.Second))
	}

	year := p.add("year", 3)
	for ago := 365; ago > 0; ago-- {
		if ago/10 != 10 {
			year.Call(p.night(ago), example.Success(time.Minute))
		}
	}
	return p
}

func TestThePageTellsWhatWentWrongAndWhen(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	rig.OnEachStore(t, func(r *rig.Rig) {
		b, err := browser.Start()
		if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
			r.Skip("needs chromium")
		}
		must(r, err)
		defer b.Close()

		all := troubledPasts(breaker.DateOf(time.Now()).Start())
		for _, c := range all.circuits {
			backdate.Apply(r, storeOf(r), c.Name, c.Steps)
		}
		date := func(ago int) string { return all.night(ago).Format(time.DateOnly) }
		open := func(check func(shown), args ...string) {
			must(r, b.Open(r.With("TZ=Asia/Tokyo").CB(append([]string{"report", "--html", "--until", date(1)}, args...)...).Exits(0).Printed.String()))
			for _, width := range []int64{375, 1280} {
				must(r, b.Resize(width, 800, "light"))
				check(shown{r, b, width})
			}
		}
		open(func(p shown) { checkMonth(p, all) })
		open(checkYear, "--since", date(365), "year", "gone")
		open(func(p shown) { p.says("h1", "1 of 2 circuits needs attention") }, "weekly", "year")
		open(func(p shown) { p.says("#overview tbody", `^flaps .* long `) }, "flaps", "long")
	})
}

func checkMonth(p shown, all *pasts) {
	day := func(ago int) string { return all.night(ago).Format("Mon 2 Jan 2006") }
	p.says("#overview", "Sorted worst first", "A mark is 1 day")
	p.says(".legend", "due and not called")
	p.says("footer", "times are in UTC")
	p.lacks("body", `JST|exit code 0|exit code 124|(?i:open|trial)`)
	p.has("[title], svg title", 0)

	p.says("#circuit-uncalled", "Missed 5 ", "Outages 1 ", day(7)+", 04:00.*"+day(2)+", 04:00.* 5d .*did not run")
	p.has("#circuit-uncalled .sheet .missed", 5)
	p.says("#circuit-fails", `failing \(10 failures in a row\)`, "Missed 0 ")
	p.has("#circuit-fails .sheet .failing", 10)
	p.says("#circuit-stops", `not called since .* 04:00:00 UTC`, "Missed 7 ")
	p.has("#circuit-stops .sheet .failing", 3)
	p.has("#circuit-stops .sheet .missed", 7)
	rig.Equal(p, "a missed day has a pattern, and a failing one none", inPage[bool](p,
		`["missed", "failing"].map(c => getComputedStyle(document.querySelector(".sheet ." + c)).backgroundImage == "none").join() == "false,true"`), true)

	p.says("#circuit-slow .outages", "too slow")
	p.says("#circuit-output .outages", "its output")
	p.says("#circuit-timeout .outages", "timed out")
	p.says("#circuit-long", day(17)+", 12:00 .*3d8h longest")
	p.says("#circuit-flaps", "Outages 151 In outage 6d20h", day(14)+", 09:00 .*6d5h longest")
	p.says("#circuit-before", "In outage 2d4h", "12d 2d4h of it in this period")

	p.says("#circuit-rises", "slower runs took about 56s .* up from 24s", "Off the scale: 45m on ")
	rig.Equal(p, "the first bar is a third as high as the last", inPage[bool](p, `{
		const bars = document.querySelector("#circuit-rises path.mean"), covers = (x, y) => bars.isPointInFill(new DOMPoint(x, y))
		covers(0.5, 700) && !covers(0.5, 600) && covers(29.5, 50) }`), true)
	p.says("#circuit-weekly", "the last 2 runs failed")
	p.lacks("#circuit-gone", "slower")
	rig.Equal(p, "the link back can be tapped", inPage[bool](p, `document.querySelector(".circuit header a").offsetHeight >= 44`), true)
}

func checkYear(p shown) {
	p.says("#overview", "A mark is 12 days")
	p.says("#circuit-year .months", `\d{4} Mo Tu We Th Fr Sa Su 1 2 3 (\d+ )*28 `)
	p.has("#circuit-year .sheet .good", 355)
	rig.Equal(p, "outlines in a plot with one gap", strings.Count(inPage[string](p, `document.querySelector("#circuit-year path.mean").getAttribute("d")`), "M"), 2)
}
