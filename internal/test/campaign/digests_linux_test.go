package campaign

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file has the part of the campaign of outages in which a watchdog gathers alerts.

// groupSize is the least number of jobs whose misses make one message.
const groupSize = 4

func (c *outageCircuit) member(i int) string { return fmt.Sprint(c.name, "/", i) }

// missTogether has a group of jobs, which share a phone, miss so many runs at once. It returns the
// alerts that each job must have caused. A miss follows a failure, whose output tells it from the others.
func (c *outageCircuit) missTogether(n int) (want []string) {
	const neverOpens = 1000
	c.configure(c.name+"/*", "ntfy+"+c.pager.Webhook, neverOpens)
	for night := range n {
		for i := range groupSize {
			c.insist(1, runOn(c.member(i), "1ms", fmt.Sprintf("printf night%d; exit 1", night)))
		}
		c.findOverdue()
		for i := range groupSize {
			c.insist(0, runOn(c.member(i), "off", "true"))
		}
		want = append(want, fmt.Sprint("overdue night", night), "recovered")
	}
	c.deliverAll(c.name+"/*", watchdogPass)
	return want
}

// auditGroup reads the phone's messages. They have no id, so an alert counts as a repeat if it
// is not the next, and one like it has come before.
func (c *outageCircuit) auditGroup(want []string) {
	told, night := regexp.MustCompile(`^(job\d+/\d)(?: on \S+)?: (\w+)`), regexp.MustCompile(`night\d+`)
	got := map[string][]string{}
	for _, message := range c.pager.Accepted() {
		title := message.Header.Get("Title")
		alerts := []string{title + "\n" + message.Text}
		if strings.Contains(title, " alerts on ") {
			c.counts.add("digest")
			alerts = strings.Split(strings.TrimSuffix(message.Text, "\nMore: cb status --failing"), "\n")
		}
		for _, text := range alerts {
			parts := told.FindStringSubmatch(text)
			if parts == nil {
				c.Errorf("the phone of %s got %q", c.name, text)
				return
			}
			job, alert := parts[1], strings.TrimSpace(parts[2]+" "+night.FindString(text))
			if n := len(got[job]); slices.Contains(got[job], alert) && (n >= len(want) || alert != want[n]) {
				c.counts.add("repeat")
				continue
			}
			c.counts.add("alert")
			got[job] = append(got[job], alert)
		}
	}
	for i := range groupSize {
		if job := c.member(i); !slices.Equal(got[job], want) {
			c.Errorf("the phone got %q of %s, want %q", got[job], job, want)
		}
	}
}
