package config

import (
	"strconv"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// reconcile settles the settings that depend on one another, and refuses those
// that contradict.
func (s *Settings) reconcile() error {
	if s.Threshold == 0 && s.FailureRate == 0 && s.TripExit == (breaker.Codes{}) {
		return hint.With(s.inForce[threshold].errorf("leaves no rule that could open the circuit"), "add --failure-rate or --trip-exit")
	}
	if s.FailureRate > 0 && s.Window.Time == 0 && s.MinRuns > s.Window.Runs {
		return hint.With(s.inForce[minRuns].errorf("is more than %s, so the rate would never count", s.inForce[window]), "lower min-runs or widen the window")
	}
	if err := s.checkClasses(); err != nil {
		return err
	}
	if v := s.inForce[slots]; s.Lock == "" && (v.source == fromFlag || v.source == fromCircuitTable && s.inForce[Lock].rank <= v.rank) {
		return hint.With(v.errorf("has no lock to divide"), "name one, as in --lock api --slots 3")
	}
	s.settleOutput()
	return s.settleCap()
}

// settleOutput keeps the output of failures where it is held back anyway.
func (s *Settings) settleOutput() {
	s.Capture = s.Show != ShowAll && s.inForce[show].source != fromDefault
	s.Private = s.Keep == KeepNone
	if s.Keep != "" {
		return
	}
	s.Keep = KeepFailures
	if s.Show == ShowAll {
		s.Keep = KeepNone
	}
	s.inForce[keepOutput] = value{text: string(s.Keep)}
}

// KeepIsChosen reports whether a flag or the config file says whose output to keep.
func (s *Settings) KeepIsChosen() bool { return s.inForce[keepOutput].source != fromDefault }

// checkClasses refuses an exit code that is in two classes. A code that is only
// there by default gives way.
func (s *Settings) checkClasses() error {
	if s.inForce[okExit].source == fromDefault {
		s.OKExit = breaker.Codes{}
	}
	if s.inForce[ignoreExit].source == fromDefault {
		for code := range s.IgnoreExit {
			s.IgnoreExit[code] = s.IgnoreExit[code] && !s.OKExit[code] && !s.TripExit[code]
		}
	}
	classes := []struct {
		name  string
		codes *breaker.Codes
	}{{okExit, &s.OKExit}, {ignoreExit, &s.IgnoreExit}, {tripExit, &s.TripExit}}
	for code := range len(s.OKExit) {
		first := ""
		for _, class := range classes {
			if !class.codes[code] {
				continue
			}
			if first != "" {
				return s.inForce[class.name].errorf("shares exit code %d with %s", code, s.inForce[first])
			}
			first = class.name
		}
	}
	return nil
}

// settleCap gives MaxCooldown a value in the cooldown's unit.
func (s *Settings) settleCap() error {
	wait := s.inForce[cooldown]
	limit, given := s.inForce[maxCooldown]
	sameUnit := s.MaxCooldown.InRuns() == s.Cooldown.InRuns()
	inherited := limit.rank < wait.rank || limit.rank > wait.rank && limit.source < fromCircuitTable
	switch {
	case given && !sameUnit && !inherited:
		return hint.With(limit.errorf("is not in the unit of %s", wait), "give both as times, or both in runs")
	case given && sameUnit && s.Cooldown.Exceeds(s.MaxCooldown) && wait.source != fromDefault:
		return hint.With(limit.errorf("is less than %s", wait), "raise max-cooldown")
	case given && sameUnit:
		return nil
	}

	const defaultRuns = 4
	s.MaxCooldown, limit = breaker.Cooldown{Time: time.Hour}, value{text: "1h"}
	if s.Cooldown.InRuns() {
		s.MaxCooldown, limit = breaker.Cooldown{Runs: defaultRuns}, value{text: strconv.Itoa(defaultRuns) + "runs"}
	}
	if s.Cooldown.Exceeds(s.MaxCooldown) {
		s.MaxCooldown, limit.text = s.Cooldown, wait.text
	}
	s.inForce[maxCooldown] = limit
	return nil
}

// mergeQuiet treats quiet as a way to write show. One source can have both only if
// they agree; show is parsed second.
func (s *Settings) mergeQuiet(values layer) error {
	v, hasQuiet := values[quiet]
	other, hasShow := values[show]
	if hasQuiet && !hasShow {
		v.text = string(s.Show)
		s.inForce[show] = v
	}
	var on bool
	if hasQuiet && hasShow && parseSwitch(&on, v.text) == nil && on != (s.Show == ShowFailures) {
		return hint.With(v.errorf("contradicts %s", other), "give only one of them")
	}
	return nil
}
