package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/notify/destination"
)

// These are the parsers of names and URLs. An empty value in the file, or "off", undoes
// an inherited one.

// listSeparator joins the names or URLs of a list. No argument can hold it.
const listSeparator = "\x00"

// isOff reports whether a value undoes the setting. As a flag an empty one is a mistake, such as a variable that is not set.
func (s *Settings) isOff(setting, text string) bool {
	return IsOff(text) || text == "" && s.inForce[setting].source != fromFlag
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

// mostURLs is the limit of --alert, and of --ping.
const mostURLs = 16

// urls splits a list. An "off" in it discards those before it.
func (s *Settings) urls(setting, text string) (urls []string) {
	if s.isOff(setting, tidy(text)) {
		return nil
	}
	for url := range strings.SplitSeq(text, listSeparator) {
		if urls = append(urls, url); IsOff(url) {
			urls = nil
		}
	}
	return urls
}

func parseAlerts(s *Settings, text string) error {
	s.Alerts = nil
	for _, url := range s.urls(Alert, text) {
		to, err := s.destination(url)
		if err != nil {
			return err
		}
		s.Alerts, s.Mentioned = withDestination(s.Alerts, to), withDestination(s.Mentioned, to)
		if len(s.Alerts) > mostURLs {
			return fmt.Errorf("has more than %d URLs", mostURLs)
		}
	}
	return nil
}

func (s *Settings) destination(url string) (destination.Destination, error) {
	if !isSecret(url) {
		return destination.Parse(url)
	}
	secret, err := s.secret(Alert, url)
	return secret.Destination(), err
}

func parseAlertCommand(s *Settings, text string) error {
	err := parseShell(&s.AlertCommand, text)
	if s.AlertCommand != "" {
		s.Mentioned = withDestination(s.Mentioned, destination.Command(s.AlertCommand))
	}
	return err
}

func withDestination(list []destination.Destination, to destination.Destination) []destination.Destination {
	return destination.Distinct(append(list, to))
}

func parsePings(s *Settings, text string) error {
	s.Monitors = nil
	for _, url := range s.urls(ping, text) {
		monitor, err := s.monitor(url)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(s.Monitors, func(m destination.Monitor) bool { return m.ID == monitor.ID }) {
			s.Monitors = append(s.Monitors, monitor)
		}
		if len(s.Monitors) > mostURLs {
			return fmt.Errorf("has more than %d URLs", mostURLs)
		}
	}
	return nil
}

func (s *Settings) monitor(url string) (destination.Monitor, error) {
	name := cmp.Or(s.circuit.Name, "name") // with no circuit, the URL is only being checked
	if !isSecret(url) {
		return destination.ParseMonitor(url, name)
	}
	secret, err := s.secret(ping, url)
	return secret.Monitor(name), err
}
