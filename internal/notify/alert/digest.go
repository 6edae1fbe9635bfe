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
// Where a message then has room left, its lines share that for their causes.
func Digests(to *destination.Destination, entries []Entry) (digests []Digest) {
	limit, render := layout(to)
	fits := func(lines []line, gistSize int) bool { return len(render(digestText(lines, gistSize))) <= limit }
	lines := make([]line, len(entries))
	for i, e := range entries {
		lines[i] = newLine(e)
	}
	for len(lines) > 0 {
		n := 1 + sort.Search(len(lines)-1, func(i int) bool { return !fits(lines[:i+2], 0) })
		gistSize := sort.Search(longestGist, func(size int) bool { return !fits(lines[:n], size+1) })
		digests = append(digests, Digest{entries[:n], to, digestMessage(lines[:n], gistSize)})
		entries, lines = entries[n:], lines[n:]
	}
	return digests
}

// line is what a digest can say of an alert.
type line struct {
	Entry
	title, titleWithoutHost, gist string
}

// The sizes, in bytes, between which a line's cause is worth giving.
const shortestGist, longestGist = 20, 240

func newLine(e Entry) line {
	m, name := report.Alert(e.Circuit, e.Alert), human.Safe(report.Subject(e.Circuit, e.Alert))
	return line{e, m.Title, strings.Replace(m.Title, name+" on "+human.Safe(e.Host), name, 1), report.Gist(e.Alert)}
}

func digestMessage(lines []line, gistSize int) message {
	const mostThreads = 100 // mail servers limit the size of a header
	m := message{Message: digestText(lines, gistSize)}
	var ids []string
	for _, l := range lines {
		m.urgent, ids = m.urgent || isUrgent(l.Alert), append(ids, l.ID, l.Circuit)
		m.threads = append(m.threads, threads(l.Circuit, l.Alert)...)
	}
	m.id, m.threads = strings.Join(ids, " "), slices.Compact(m.threads)
	m.threads = m.threads[:min(len(m.threads), mostThreads)]
	return m
}

// digestText gives each line so many bytes of its cause. If all are about one host, only the
// title names it.
func digestText(lines []line, gistSize int) report.Message {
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
		switch {
		case l.gist == "" || gistSize < shortestGist:
		case len(l.gist) > gistSize:
			texts[i] += " | …" + human.Tail(l.gist, gistSize-len("…"))
		default:
			texts[i] += " | " + l.gist
		}
	}
	return report.Message{
		Title:   fmt.Sprintf("%s on %s: %s", human.Plural(len(lines), "alert"), where, tally(lines)),
		Details: strings.Join(texts, "\n"),
		Further: "More: cb status --failing",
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
