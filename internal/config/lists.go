package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cb/internal/alert"
	"cb/internal/breaker"
	"cb/internal/hint"
)

// These are the parsers of names and URLs. An empty value in the file, or "off", undoes
// an inherited one.

// listSeparator joins the names or URLs of a list. No argument can hold it.
const listSeparator = "\x00"

// isOff reports whether a value undoes the setting. As a flag an empty one is a mistake, such as a variable that is not set.
func (s *Settings) isOff(setting, text string) bool {
	return text == "off" || text == "" && s.inForce[setting].source != fromFlag
}

func parseLock(s *Settings, text string) error {
	s.Lock = ""
	if s.isOff(Lock, text) {
		return nil
	}
	s.Lock = text
	return breaker.CheckName(text)
}

func parseNeeds(s *Settings, text string) error {
	const most = 100
	s.Needs = nil
	if s.isOff(needs, text) {
		return nil
	}
	names := strings.Split(text, listSeparator)
	if len(names) > most {
		return fmt.Errorf("has more than %d names", most)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := breaker.CheckName(name); err != nil {
			return err
		}
		if name != s.circuit.Name {
			s.Needs = append(s.Needs, name)
		} else if s.inForce[needs].source >= fromCircuitTable {
			return hint.With(errors.New("names the circuit itself, which could then never recover"), "name the circuit of the job that this one depends on")
		}
	}
	return nil
}

func parseAlerts(s *Settings, text string) error {
	const most = 16
	s.Alerts = nil
	if s.isOff(Alert, tidy(text)) {
		return nil
	}
	for url := range strings.SplitSeq(text, listSeparator) {
		destination, err := alert.ParseDestination(url)
		if err != nil {
			return err
		}
		s.Alerts, s.Mentioned = withDestination(s.Alerts, destination), withDestination(s.Mentioned, destination)
		if len(s.Alerts) > most {
			return fmt.Errorf("has more than %d URLs", most)
		}
	}
	return nil
}

func parseAlertCommand(s *Settings, text string) error {
	err := parseShell(&s.AlertCommand, text)
	if s.AlertCommand != "" {
		s.Mentioned = withDestination(s.Mentioned, alert.CommandDestination(s.AlertCommand))
	}
	return err
}

func withDestination(list []alert.Destination, destination alert.Destination) []alert.Destination {
	if slices.ContainsFunc(list, func(d alert.Destination) bool { return d.ID == destination.ID }) {
		return list
	}
	return append(list, destination)
}

func parsePing(s *Settings, text string) (err error) {
	s.Monitor = nil
	if s.isOff(ping, tidy(text)) {
		return nil
	}
	name := s.circuit.Name
	if name == "" {
		name = "name" // the URL is only being checked
	}
	s.Monitor, err = alert.ParseMonitor(text, name)
	return err
}
