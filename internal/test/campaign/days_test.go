package campaign

import (
	"encoding/json"
	"maps"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed/example"
	"cb/internal/test/testbed/rig"
	"cb/store/storetest/backdate"
)

// age gives a new circuit a call on each of so many days up to yesterday, so that its next call
// hands a day over. One call in five is an outage, and the last leaves it closed.
func age(r *rig.Rig, location, name string, days int) {
	c, now := example.New(name, 1), time.Now()
	for ago := days; ago > 0; ago-- {
		result := example.Success(time.Second)
		if ago%5 == 0 {
			result = example.Failure(1)
		}
		c.Call(now.Add(-time.Duration(ago)*24*time.Hour), result)
	}
	backdate.Apply(r, location, name, c.Steps)
}

// unreported gives, for each circuit that has any, the part of its totals that `cb report` lacks.
// That is only ever what a release without days has recorded. No call may be going.
func unreported(r *rig.Rig) map[string]rig.Totals {
	var rows []struct {
		Circuit string
		rig.Totals
		Outages     []struct{ Reason string }
		OutageCount int `json:"outage_count"`
	}
	must(r, json.Unmarshal(r.CB("report", "--json", "--since", "300d").Exits(0).Printed.Bytes(), &rows))
	reported, unlisted := map[string]rig.Totals{}, map[string]int{}
	for _, row := range rows {
		for _, outage := range row.Outages {
			if outage.Reason != breaker.ReasonOverdue {
				row.Opens++
			}
		}
		reported[row.Circuit], unlisted[row.Circuit] = row.Totals, row.OutageCount-len(row.Outages)
	}
	lacking := map[string]rig.Totals{}
	for _, c := range r.Circuits() {
		all, part := c.Totals, reported[c.Name]
		// An outage that is only counted may have been an opening or a miss.
		part.Opens += min(max(all.Opens-part.Opens, 0), unlisted[c.Name])
		if all != part {
			lacking[c.Name] = rig.Totals{
				Successes: all.Successes - part.Successes, Failures: all.Failures - part.Failures,
				Ignored: all.Ignored - part.Ignored, Skips: all.Skips - part.Skips, Opens: all.Opens - part.Opens,
			}
		}
	}
	return lacking
}

// auditDays checks that the report lacks nothing but what it lacked before.
func auditDays(r *rig.Rig, before map[string]rig.Totals) {
	if after := unreported(r); !maps.Equal(after, before) {
		r.Errorf("of the totals, the report lacks %+v, want %+v", after, before)
	}
}
