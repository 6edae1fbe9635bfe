package cmd

import (
	"fmt"
	"os"

	"cb/internal/cron/steps"
	"cb/internal/job/proc"
)

// step is the hidden command that a rewritten line calls; see [steps.HelperFlag]. It is a part of the
// job, so it takes none of cb's settings and signals.
func step() int {
	proc.HideArguments(1) // pgrep -f must find the job's words only in the job
	mode, reports, id, args := os.Args[2], os.Args[3], os.Args[4], os.Args[5:]
	report := func(code int) {
		if file, err := os.OpenFile(reports, os.O_WRONLY|os.O_APPEND, 0); err == nil { // the line's cb may be gone
			_, _ = fmt.Fprintln(file, id, code)
			file.Close()
		}
	}
	if mode == steps.InLock {
		return proc.RunInLock(args, report)
	}
	return proc.RunStage(args, report)
}

// isStep reports whether cb was called as that command, with a program to run.
func isStep(args []string) bool {
	return len(args) > 5 && args[1] == steps.HelperFlag && (args[2] == steps.InLock || args[2] == steps.AsStage && len(args) > 7)
}
