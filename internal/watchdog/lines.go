package watchdog

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/cron/jobs"
	"cb/internal/schedule"
)

// scheduleOfLines joins the lines of one crontab that call one circuit.
func scheduleOfLines(lines []*jobs.Job, cronZone string, now time.Time) (op breaker.SetSchedule) {
	var fields []string
	var every time.Duration
	mainZone := cmp.Or(lines[0].Zone(), cronZone)
	for _, job := range lines {
		zoneName := cmp.Or(job.Zone(), cronZone)
		zone, _ := schedule.LoadZone(zoneName) // a line whose zone is unknown was left out
		times := job.Schedule(cmp.Or(zone, time.UTC), now)
		op.Grace = max(op.Grace, job.Grace+times.Spread)
		switch {
		case job.Timetable != nil:
			if op.Explicit = true; !op.Timetable.IsSet() {
				op.Timetable = *job.Timetable
			}
		case job.AtBoot():
			fields = append(fields, breaker.Reboot)
		case times.Every > 0:
			every = min(cmp.Or(every, times.Every), times.Every)
		case zoneName != mainZone:
			fields = append(fields, schedule.InZone(times.Fields, zoneName))
		default:
			fields = append(fields, times.Fields)
		}
	}
	switch slices.Sort(fields); {
	case op.Timetable.IsSet():
	case len(fields) > 0:
		op.Timetable = breaker.Timetable{Cron: strings.Join(slices.Compact(fields), breaker.CronSeparator), Zone: mainZone}
	default:
		op.Timetable.Every = every
	}
	op.Job = breaker.Job{Owner: lines[0].Owner, Crontab: lines[0].Place(), Number: lines[0].Number}
	if lines[0].UnderCb {
		op.Job.Kind = breaker.Line
	}
	op.Version = version(lines, lines[0].Zone())
	return op
}

// version changes when one of the lines is edited, or the CRON_TZ that they are under.
func version(lines []*jobs.Job, ownZone string) uint64 {
	var texts []string
	for _, job := range lines {
		texts = append(texts, job.Times+" "+job.Command+settingText(job.Timetable, job.Grace))
	}
	slices.Sort(texts)
	return hash(strings.Join(texts, "\n") + ownZone)
}

// isCronsZone reports whether a stored zone is the one that an earlier pass found cron to be in,
// and not that of a call or of a CRON_TZ that has since been taken off the lines.
func isCronsZone(stored breaker.Schedule, lines []*jobs.Job) bool {
	_, err := schedule.LoadZone(stored.Zone)
	return err == nil && !stored.ByCall && stored.Version != version(lines, stored.Zone)
}

// settingText leaves out the zone, in which hosts that share a config file may differ.
func settingText(t *breaker.Timetable, grace time.Duration) string {
	if t == nil {
		return ""
	}
	return fmt.Sprint(t.Cron, t.Every, grace)
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
