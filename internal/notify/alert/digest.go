package alert

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/notify/destination"
	"cb/internal/view/report"
)

// Entry is an alert with the name of its circuit.
type Entry struct {
	Circuit string
	*breaker.Alert
}

// Digest is one message with a line for each of several alerts.
type Digest struct {
	Entries []Entry
	to      *destination.Destination
	message message
}

// Post makes one try at delivering the digest.
func (d *Digest) Post(ctx context.Context) error { return d.message.send(ctx, d.to) }

// Digests puts alerts, in their order, into as few messages as the destination's service allows.
// Where a message then has room left, its lines end with the last line of the job's output.
func Digests(to *destination.Destination, entries []Entry) (digests []Digest) {
	limit, render := layout(to)
	fits := func(lines []line, withOutput int) bool { return len(render(digestText(lines, withOutput))) <= limit }
	lines := make([]line, len(entries))
	for i, e := range entries {
		lines[i] = newLine(e)
	}
	for len(lines) > 0 {
		n := 1 + sort.Search(len(lines)-1, func(i int) bool { return !fits(lines[:i+2], 0) })
		withOutput := sort.Search(n, func(i int) bool { return !fits(lines[:n], i+1) })
		digests = append(digests, Digest{entries[:n], to, digestMessage(lines[:n], withOutput)})
		entries, lines = entries[n:], lines[n:]
	}
	return digests
}

// line is what a digest can say of an alert.
type line struct {
	Entry
	title, titleWithoutHost, output string
}

func newLine(e Entry) line {
	const longestOutput = 120
	m, name := report.Alert(e.Circuit, e.Alert), human.Safe(report.Subject(e.Circuit, e.Alert))
	output := strings.TrimSpace(m.Output)
	output = strings.TrimSpace(output[strings.LastIndexByte(output, '\n')+1:])
	if len(output) > longestOutput {
		output = human.Head(output, longestOutput) + "…"
	}
	return line{e, m.Title, strings.Replace(m.Title, name+" on "+human.Safe(e.Host), name, 1), output}
}

func digestMessage(lines []line, withOutput int) message {
	const mostThreads = 100 // mail servers limit the size of a header
	m := message{Message: digestText(lines, withOutput)}
	var ids []string
	for _, l := range lines {
		m.urgent, ids = m.urgent || isUrgent(l.Alert), append(ids, l.ID, l.Circuit)
		m.threads = append(m.threads, threads(l.Circuit, l.Alert)...)
	}
	m.id, m.threads = strings.Join(ids, " "), slices.Compact(m.threads)
	m.threads = m.threads[:min(len(m.threads), mostThreads)]
	return m
}

// digestText gives so many of the first lines their output. If all are about one host, only the
// title names it.
func digestText(lines []line, withOutput int) report.Message {
	hosts := map[string]bool{}
	for _, l := range lines {
		hosts[l.Host] = true
	}
	where := human.Plural(len(hosts), "host")
	if len(hosts) == 1 {
		where = human.Safe(lines[0].Host)
	}
	texts := make([]string, len(lines))
	for i, l := range lines {
		if texts[i] = l.title; len(hosts) == 1 {
			texts[i] = l.titleWithoutHost
		}
		if i < withOutput && l.output != "" {
			texts[i] += " | " + l.output
		}
	}
	return report.Message{
		Title:   fmt.Sprintf("%s on %s: %s", human.Plural(len(lines), "alert"), where, tally(lines)),
		Details: strings.Join(texts, "\n"),
		Further: "More: cb status",
	}
}

// tally counts the alerts of each event, with the most frequent first.
func tally(lines []line) string {
	counts := map[string]int{}
	for _, l := range lines {
		counts[l.Event]++
	}
	var parts []string
	for _, event := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		switch n := counts[event]; event {
		case breaker.EventOpened: // which is also the event of a job that is never skipped
			parts = append(parts, fmt.Sprint(n, " failing"))
		case breaker.EventReminder:
			parts = append(parts, human.Plural(n, "reminder"))
		default:
			parts = append(parts, fmt.Sprint(n, " ", human.Safe(event)))
		}
	}
	return strings.Join(parts, ", ")
}
