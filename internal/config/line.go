package config

// A crontab line under cb -c must do what it did before cb was its shell. So it has defaults
// of its own, and takes little from the tables that were written for every `cb run`.

// lineDefaults lie below all tables. Exit code 75 is a skip by a cb further in.
func lineDefaults() section {
	values := layer{}
	for key, text := range map[string]string{observe: "true", show: string(ShowChanges), keepOutput: string(KeepFailures), ignoreExit: "75"} {
		values[key] = value{text: text, key: key}
	}
	return section{values: values}
}

// forLines gives the table with only those keys that change nothing of how a job runs.
func (s section) forLines() section {
	harmless := layer{}
	for _, key := range []string{Alert, AlertCommand, remind, grace, keepOutput, threshold, failureRate, minRuns, window, successes, exitOnly} {
		if v, isSet := s.values[key]; isSet {
			harmless[key] = v
		}
	}
	s.values = harmless
	return s
}

// IsLine reports whether the settings are those of a crontab line under cb -c.
func (s *Settings) IsLine() bool { return s.circuit.Line }
