package timers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cb/internal/human"
	"cb/internal/job/secret"
)

// Output gives up to so many bytes from the end of what a run's last attempt wrote, with the service's
// secrets masked, and reports whether there was more. If it wrote nothing, it gives what systemd said
// of the run. next is when the following run began, or zero.
func (s *Service) Output(r *Run, next time.Time, limit int) (text string, cut bool, _ error) {
	t, err := s.transcript(r, next, limit+secret.Margin)
	lines := t.own
	if lines == nil {
		lines = t.systemds
	}
	text = s.Secrets().Text(inOrder(lines))
	if cut = len(text) > limit || t.room < 0; t.room < 0 { // the margin may begin with half of a secret
		text = text[min(len(text), secret.Margin):]
	}
	return human.Tail(text, limit), cut, err
}

// Printed gives what a run's last attempt wrote, or the last 16 MiB of that. Nothing in it is masked.
func (s *Service) Printed(r *Run, next time.Time) (string, error) {
	t, err := s.transcript(r, next, 16<<20)
	return inOrder(t.own), err
}

func (s *Service) transcript(r *Run, next time.Time, room int) (transcript, error) {
	// journald stamps a line when it gets to it, which can be after the run's end.
	const lag = 5 * time.Second
	stamp := func(t time.Time) string { return fmt.Sprintf("@%d", t.Unix()) }
	t := transcript{run: r, next: next, room: room}
	// The second match is for systemd's entries, and those of its child that fails to execute the command.
	err := readJSON(t.take, "--reverse", "--since="+stamp(r.Began.Add(-time.Second)), "--until="+stamp(r.Ended.Add(lag)),
		"_SYSTEMD_UNIT="+s.Unit, "+", "_UID=0", "UNIT="+s.Unit)
	return t, err
}

// transcript gathers a run's lines, newest first.
type transcript struct {
	run           *Run
	next          time.Time
	room          int // bytes
	own, systemds []string
}

func (t *transcript) take(e *Entry) (wantsMore bool) {
	r := t.run
	switch {
	case e.isSystemds:
		explains := slices.Contains([]event{noEvent, refused, exited, failed}, e.event)
		isOfRun := e.invocation == r.invocation && r.invocation != "" || !e.Time.Before(r.Began)
		if explains && isOfRun && !e.Time.After(r.Ended) {
			t.systemds = append(t.systemds, e.message)
		}
	case r.invocation == "":
	// journald cannot find the invocation of a process that has gone by the time it reads the line.
	case e.invocation == r.invocation, e.invocation == "" && !e.Time.Before(r.Began) && (t.next.IsZero() || e.Time.Before(t.next)):
		t.own = append(t.own, e.message)
		t.room -= len(e.message) + 1
	}
	return t.room >= 0
}

func inOrder(lines []string) string {
	var b strings.Builder
	for _, line := range slices.Backward(lines) {
		b.WriteString(line + "\n")
	}
	return b.String()
}

// Secrets are those in the service's variables, its files of variables and its commands.
func (s *Service) Secrets() *secret.Set {
	var variables []string
	for _, pattern := range s.environmentFiles {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
				text, _ := os.ReadFile(name) // the service has not had what root cannot read
				variables = append(variables, parseVariables(string(text))...)
			}
		}
	}
	set := secret.InEnvironment(variables)
	for _, code := range slices.Concat(s.environment, s.commands) {
		set.AddScript(code)
	}
	for _, command := range s.commands {
		set.AddArgs(strings.Fields(command)) // systemctl shows a command without its quotes, so it need not be shell
	}
	return set
}

// parseVariables reads an EnvironmentFile=, in which a value needs no quotes.
func parseVariables(text string) (variables []string) {
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		name, value, assigns := strings.Cut(strings.TrimSpace(line), "=")
		if value = strings.TrimSpace(value); !assigns || value == "" {
			continue
		}
		if quote := value[:1]; quote == `"` || quote == `'` {
			if !strings.Contains(value[1:], quote) && !strings.ContainsAny(name, "#;") { // it goes on over several lines
				var rest string
				rest, text, _ = strings.Cut(text, quote)
				value += "\n" + rest
			}
			value = strings.TrimSuffix(value[1:], quote)
		}
		variables = append(variables, strings.TrimSpace(name)+"="+value)
	}
	return variables
}
