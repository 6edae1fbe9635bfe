package e2e

import (
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed/example"
	"cb/internal/test/testbed/rig"
	"cb/store/storetest/backdate"
)

func storeOf(r *rig.Rig) (location string) {
	for _, variable := range r.Env {
		if value, found := strings.CutPrefix(variable, "CB_STORE="); found {
			location = value
		}
	}
	return location
}

func TestHistorySaysWhenItDoesNotReachBackFarEnough(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		c, now := example.New("j", 3), time.Now().UTC()
		c.Call(now.Add(-200*time.Hour), example.Failure(1))
		for hours := 120; hours > 0; hours-- {
			c.Call(now.Add(-time.Duration(hours)*time.Hour), example.Success(time.Second))
		}
		backdate.Apply(r, storeOf(r), "j", c.Steps)

		r.CB("history", "--since", "5d").Exits(0).Says(1, "entries of j", "no longer kept", "cb report")
		r.CB("history", "--since", "4d").Exits(0).Says(0)
		r.CB("history", "--since", "30d", "--failed").Exits(0).Says(0)
		r.CB("history", "j").Exits(0).Says(0)
		if report := r.CB("report", "--json").Exits(0).Printed.String(); !strings.Contains(report, `"successes":120,"failures":1,`) {
			r.Errorf("the report is %s", report)
		}
	})
}
