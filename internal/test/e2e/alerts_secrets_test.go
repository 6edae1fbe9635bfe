package e2e

import (
	"testing"

	"cb/internal/test/testbed/rig"
)

func TestAlertsWaitUntilTheirSecretIsThere(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		pager := r.WebPager()
		r.ConfigureAlerts("[defaults]\nthreshold = 1\nalert = 'file:pager'")
		rig.AlertHas(r, r.Job("", "echo ran; exit 1").Exits(1).Prints("ran\n").Said.String(), ".config/cb/pager cannot be read")
		r.AlertsWait("opened")
		r.CB("status", "--check").Exits(1)

		r.Write(".config/cb/pager", pager.Webhook+"#Authorization=Bearer%20"+rig.AlertSecret+"\n")
		r.CB("alerts", "--send").Exits(0).Says(0)
		pager.Got("opened")
		rig.Equal(r, "the header", pager.Seen()[0].Header.Get("Authorization"), "Bearer "+rig.AlertSecret)
	})
}

func TestPingsReachEachMonitor(t *testing.T) {
	r := rig.New(t)
	first, second, discarded := r.WebPager(), r.WebPager(), r.WebPager()
	r.With("MONITOR="+second.Webhook).Job("--ping "+discarded.Webhook+" --ping off --ping "+first.Webhook+" --ping env:MONITOR", "true").Exits(0).Says(0)
	for monitor, want := range map[*rig.WebPager]string{first: "/start ok", second: "/start ok", discarded: ""} {
		rig.Equal(t, "the pings", pingPaths(monitor.Seen()), want)
	}
}
