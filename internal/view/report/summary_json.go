package report

import (
	"io"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/view/past"
)

// The field names below are a promise to scripts.

type summaryJSON struct {
	Circuit string `json:"circuit"`
	Owner   string `json:"owner,omitempty"`
	Since   string `json:"since"`
	Until   string `json:"until"`
	figuresJSON
	Outages     []outageJSON `json:"outages"`
	OutageCount int          `json:"outage_count"`
	OutageMS    int64        `json:"outage_ms"`
	Days        []dayJSON    `json:"days"`
	Notes       []noteJSON   `json:"notes"`
}

type figuresJSON struct {
	Successes      int    `json:"successes"`
	Failures       int    `json:"failures"`
	Ignored        int    `json:"ignored"`
	Skips          int    `json:"skips"`
	Retried        int    `json:"retried"`
	Missed         int    `json:"missed"`
	MeanDurationMS *int64 `json:"mean_duration_ms"`
	MaxDurationMS  *int64 `json:"max_duration_ms"`
	CPUMS          *int64 `json:"cpu_ms"`
	MaxRSSBytes    *int   `json:"max_rss_bytes"`
}

type dayJSON struct {
	Date string `json:"date"`
	figuresJSON
}

type outageJSON struct {
	OpenedAt string  `json:"opened_at"`
	ClosedAt *string `json:"closed_at"`
	Reason   string  `json:"reason"`
	ExitCode *int    `json:"exit_code"`
	EndedBy  *string `json:"ended_by"`
	Kind     string  `json:"kind"`
	Cause    *string `json:"cause"`
}

type noteJSON struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// SummariesJSON writes summaries as an array, in the order in which they come.
func SummariesJSON(w io.Writer) SummaryPrinter { return summaryArray{newArray(w)} }

type summaryArray struct{ *array }

func (out summaryArray) Add(s *past.Summary) error {
	item := summaryJSON{
		Circuit: s.Circuit.Name, Owner: s.Circuit.Owner, Since: human.Stamp(s.Period.First.Start()), Until: human.Stamp(s.Period.End()),
		figuresJSON: figuresOf(&s.Total), OutageCount: s.OutageCount, OutageMS: s.OutageTime.Milliseconds(),
		Outages: []outageJSON{}, Days: make([]dayJSON, len(s.Days)), Notes: []noteJSON{},
	}
	for _, o := range s.Outages {
		item.Outages = append(item.Outages, outageJSON{
			OpenedAt: human.Stamp(o.Opened), ClosedAt: OrNull(human.Stamp(o.Closed)), Reason: o.Reason,
			ExitCode: OnlyIf(o.HasExitCode, o.ExitCode), EndedBy: OrNull(o.EndedBy), Kind: string(o.Kind), Cause: OrNull(o.Cause),
		})
	}
	for i := range s.Days {
		item.Days[i] = dayJSON{Date(s.Days[i].Date), figuresOf(&s.Days[i])}
	}
	for _, n := range s.Notes {
		item.Notes = append(item.Notes, noteJSON{string(n.Kind), Note(n)})
	}
	return out.add(item)
}

func figuresOf(d *breaker.Day) figuresJSON {
	return figuresJSON{
		Successes: d.Successes, Failures: d.Failures, Ignored: d.Ignored, Skips: d.Skips, Retried: d.Retried, Missed: d.Missed,
		MeanDurationMS: OnlyIf(d.Successes > 0, past.Mean(d).Milliseconds()),
		MaxDurationMS:  OnlyIf(d.Successes > 0, d.MaxDuration.Milliseconds()),
		CPUMS:          OnlyIf(d.Usage.Known(), d.Usage.CPU.Milliseconds()),
		MaxRSSBytes:    OnlyIf(d.Usage.Known(), d.Usage.MaxRSS),
	}
}
