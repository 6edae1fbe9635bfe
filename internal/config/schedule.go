package config

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/schedule"
)

// parseSchedule reads cron fields, which may follow CRON_TZ=ZONE, or else a time. An empty
// value in the file undoes an inherited one, and "off" also removes the one that is stored.
func parseSchedule(s *Settings, text string) (err error) {
	s.Schedule = &breaker.Timetable{}
	words := strings.Fields(text)
	switch {
	case len(words) == 0 && s.inForce[scheduleKey].source != fromFlag:
		s.Schedule = nil
	case IsOff(text):
	case strings.ContainsAny(text, "*@=") || len(words) >= 5 && !isTime(text):
		err = parseCron(s.Schedule, words)
	default:
		err = ParseLength(&s.Schedule.Every, text)
	}
	if err != nil && hint.Of(err) == "" || err != nil && len(words) > 2 {
		return hint.With(err, "write five cron fields in quotes, as in '0 4 * * *', or @daily, or a time such as 6h")
	}
	return err
}

func isTime(text string) bool {
	_, is := nanoseconds(tidy(text))
	return is
}

func parseCron(to *breaker.Timetable, words []string) (err error) {
	zone, hasZone := strings.CutPrefix(words[0], "CRON_TZ=")
	if hasZone {
		words = words[1:]
		_, err = schedule.LoadZone(zone)
	} else {
		zone, err = schedule.LocalZone()
	}
	if err != nil {
		return fmt.Errorf("has no usable time zone: %w", err)
	}
	to.Cron, to.Zone = strings.Join(words, " "), zone
	cron, err := schedule.Parse(to.Cron)
	if err == nil && cron.Never() {
		err = errors.New("is a time that never comes")
	}
	return err
}

// WholeGrace is how late the job may be: the grace, and the time that cb itself may delay it.
func (s *Settings) WholeGrace() time.Duration { return s.Grace + s.Splay + s.Wait }

// Scheduled gives the circuits whose own table has a schedule.
func (f *File) Scheduled() (names []string) {
	for _, name := range f.names {
		if _, has := f.circuits[name].values[scheduleKey]; has && !breaker.IsPattern(name) {
			names = append(names, name)
		}
	}
	return names
}
