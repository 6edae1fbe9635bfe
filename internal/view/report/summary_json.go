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
	Since   string `json:"since"`
	figuresJSON
	Outages  []outageJSON `json:"outages"`
	OutageMS int64        `json:"outage_ms"`
	Days     []dayJSON    `json:"days"`
	Notes    []noteJSON   `json:"notes"`
}

type figuresJSON struct {
	Successes      int    `json:"successes"`
	Failures       int    `json:"failures"`
	Ignored        int    `json:"ignored"`
	Skips          int    `json:"skips"`
	Retried        int    `json:"retried"`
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
		Circuit: s.Circuit.Name, Since: human.Stamp(s.From.Start()), figuresJSON: figuresOf(&s.Total), OutageMS: s.OutageTime.Milliseconds(),
		Outages: []outageJSON{}, Days: make([]dayJSON, len(s.Days)), Notes: []noteJSON{},
	}
	for _, o := range s.Outages {
		item.Outages = append(item.Outages, outageJSON{
			OpenedAt: human.Stamp(o.Opened), ClosedAt: OrNull(human.Stamp(o.Closed)), Reason: o.Reason,
			ExitCode: OnlyIf(o.HasExitCode, o.ExitCode), EndedBy: OrNull(o.EndedBy),
		})
	}
	for i := range s.Days {
		item.Days[i] = dayJSON{Date(s.Days[i].Date), figuresOf(&s.Days[i])}
	}
	for _, n := range s.Notes {
		item.Notes = append(item.Notes, noteJSON{n.Kind(), Note(n)})
	}
	return out.add(item)
}

func figuresOf(d *breaker.Day) figuresJSON {
	return figuresJSON{
		Successes: d.Successes, Failures: d.Failures, Ignored: d.Ignored, Skips: d.Skips, Retried: d.Retried,
		MeanDurationMS: OnlyIf(d.Successes > 0, past.Mean(d).Milliseconds()),
		MaxDurationMS:  OnlyIf(d.Successes > 0, d.MaxDuration.Milliseconds()),
		CPUMS:          OnlyIf(d.Usage.Known(), d.Usage.CPU.Milliseconds()),
		MaxRSSBytes:    OnlyIf(d.Usage.Known(), d.Usage.MaxRSS),
	}
}
