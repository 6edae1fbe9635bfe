package call

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/steps"
	"cb/internal/human"
	"cb/internal/job/proc"
	"cb/internal/job/secret"
)

// lineWatch follows one attempt at a crontab's line: the codes of its steps, and its errors wherever
// they go. Its methods do nothing on nil, which stands for any other job.
type lineWatch struct {
	*Call
	output  *proc.Output // nil if nothing of it is looked at
	outlets steps.Outlets
	reports *os.File
	scanner *steps.Scanner
	logs    []steps.Log
}

// readsLineOutput reports whether the line's errors are looked for.
func (c *Call) readsLineOutput() bool {
	return c.Line != nil && (c.Settings.Keep != config.KeepNone || !c.Settings.ExitOnly && c.Line.HasCronic())
}

// watchLine puts the rewritten line into the command.
func (c *Call) watchLine(command *proc.Command) *lineWatch {
	if c.Line == nil {
		return nil
	}
	w := &lineWatch{Call: c}
	if !c.Settings.ExitOnly && c.Line.NeedsReports() {
		if w.reports = proc.NewReports(); w.reports != nil {
			w.outlets.Reports, w.outlets.Helper = w.reports.Name(), ownProgram()
		}
	}
	if c.readsLineOutput() {
		w.output, w.scanner, w.logs = command.Output, c.Line.Scanner(), slices.Clone(c.Line.Logs)
		if w.scanner != nil {
			w.output.Scan = w.newScan
		}
		if c.Line.Discards() {
			w.outlets.Discard = w.output.Discard()
		}
		for i := range w.logs {
			w.logs[i].Open()
		}
	}
	command.Args = slices.Clone(command.Args)
	command.Args[c.LineIndex] = c.Line.Script(w.outlets)
	return w
}

// ownProgram gives "" unless a line can be sure to start cb by that path.
func ownProgram() string {
	path, err := os.Executable()
	if err != nil || human.Safe(path) != path || unix.Access(path, unix.X_OK) != nil {
		return ""
	}
	return path
}

// partBytes is how much output the scripts that failed under run-parts get between them. It fits in an alert.
const partBytes = 900

func (w *lineWatch) newScan() io.Writer { return w.scanner.Stream(partBytes + secret.Margin) }

// judge says what the steps tell. It can be asked again when more output has come.
func (w *lineWatch) judge(exit *proc.Exit) breaker.Steps {
	if w == nil || w.Settings.ExitOnly || exit.Err != nil {
		return breaker.Steps{}
	}
	end := steps.Ending{Code: exit.Code, Helped: w.outlets.Helper != ""}
	if w.reports != nil {
		end.Reports, _ = io.ReadAll(io.NewSectionReader(w.reports, 0, 1<<16)) // without them, the exit code decides
	}
	end.Cronic, _ = w.scanner.Found()
	return w.Line.Judge(end, &w.Settings.Judge)
}

// scanLogs looks in the logs for what cronic and run-parts have said.
func (w *lineWatch) scanLogs() {
	const limit = 4 << 20
	for i := 0; w != nil && w.scanner != nil && i < len(w.logs); i++ {
		_, _ = w.newScan().Write(w.logs[i].Added(limit))
	}
}

// keepCause follows a failure. It adds what the logs have gained to the kept output, and then the
// output of each script that failed under run-parts, whose names it gives.
func (w *lineWatch) keepCause() (scripts string) {
	if w == nil || w.output == nil {
		return ""
	}
	for i := range w.logs {
		if added := w.logs[i].Added(proc.KeptBytes + secret.Margin); len(added) > 0 {
			w.output.Note(fmt.Appendf(bytes.TrimRight(added, "\n"), "\n(from %s)\n", w.logs[i].Path))
		}
		if w.logs[i].IsOnFullDisk() {
			w.output.Note(fmt.Appendf(nil, "(the disk of %s is full)\n", w.logs[i].Path))
		}
	}
	if w.Line.UsesSyslog {
		w.output.Note([]byte("(the line sends its errors to the system's log)\n"))
	}
	_, parts := w.scanner.Found()
	var names []string
	for i, part := range parts {
		names = append(names, part.Name)
		if len(parts) == 1 && strings.HasSuffix(w.output.LastError(), part.Message+"\n") {
			break // nothing has come after it
		}
		if i == 0 {
			w.output.BeginLastError() // or an alert would have the script's output twice
		}
		own := w.Secrets().Tail(part.Before, partBytes/len(parts))
		if at := strings.LastIndex(own, part.Name+":\n"); at >= 0 { // the heading of --report
			own = own[at:]
		}
		w.output.Note([]byte("\n" + strings.TrimLeft(strings.TrimRight(own, "\n")+"\n", "\n") + part.Message + "\n"))
	}
	return w.Secrets().Head(strings.Join(names, ", "), partBytes)
}

func (w *lineWatch) close() {
	if w == nil {
		return
	}
	w.reports.Close()
	for i := range w.logs {
		w.logs[i].Close()
	}
}
