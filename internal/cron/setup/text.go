package setup

import (
	"cmp"
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cb/internal/cron/crontab"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
)

// This file has the changes to a crontab's text. It touches no job's line, and changes no file.

// cover gives a table with cb for its shell, or else says why it must stay as it is.
func cover(tab *jobs.Crontab, cron *daemon.Cron, cb string) (text, whyNot string) {
	if tab.NamesCb {
		return tab.Text, ""
	}
	if !cron.PassesVariables {
		if shell := cmp.Or(cron.Getenv("SHELL"), rootsShell()); realPath(shell) != realPath(plainShell) {
			return tab.Text, cron.Title + " would not pass on its own shell, " + shell
		}
	}
	lines := split(tab.Text)
	for _, line := range tab.Lines {
		shell := strings.TrimSuffix(line.Getenv("SHELL"), "\r")
		switch name := line.Variable(); {
		case name == "CB_SHELL":
			return tab.Text, "it sets CB_SHELL, which would then change the shell of its jobs"
		case name != "SHELL":
		case !cron.PassesVariables:
			return tab.Text, cron.Title + " would not pass on its shell, " + shell
		case !path.IsAbs(shell) || strings.ContainsFunc(shell, unicode.IsSpace):
			return tab.Text, fmt.Sprintf("the SHELL on line %d is not the whole path of a program", line.Number)
		default:
			lines[line.Number-1] = strings.Replace(lines[line.Number-1], "SHELL", "CB_SHELL", 1)
		}
	}
	return "SHELL=" + cb + "\n" + strings.Join(lines, ""), ""
}

const plainShell = "/bin/sh"

// rootsShell is the one that BusyBox's crond gives its jobs if it has no SHELL itself.
func rootsShell() string {
	users, _ := readFile("/etc/passwd") // without it, the shell is the plain one
	if found := regexp.MustCompile(`(?m)^root:.*:(/[^:\n]*)$`).FindSubmatch(users); found != nil {
		return string(found[1])
	}
	return plainShell
}

func split(text string) []string { return slices.Collect(strings.Lines(text)) }

// isOpen reports whether a line that came next could become a part of this one.
func isOpen(line string) bool {
	return !strings.HasSuffix(line, "\n") || strings.HasSuffix(line, "\\\n")
}

// withWatchdog gives a covered table with this line for its watchdog. A line that a person wrote
// for one stays in its place.
func withWatchdog(tab *jobs.Crontab, line string, isCb func(program string) bool) (text string, isTheirs bool) {
	lines := split(tab.Text)
	if old := watchdogOf(tab, isCb); old != nil {
		if isTheirs = !ownLine().MatchString(old.Text); !isTheirs {
			lines[old.Number-1] = line
		}
		return strings.Join(lines, ""), isTheirs
	}
	// At the end it has all the table's variables. A last line that is left open must stay the last.
	at := len(lines)
	for at > 0 && isOpen(lines[at-1]) {
		at--
	}
	return strings.Join(slices.Insert(lines, at, line), ""), false
}

const everyFiveMinutes = "*/5 * * * *"

var ownLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\*/5 \* \* \* \* /\S+ watchdog( --(config|cron) \S+| --ping file:\S+)*$`)
})

func watchdogOf(tab *jobs.Crontab, isCb func(program string) bool) *crontab.Line {
	if i := slices.IndexFunc(tab.Lines, func(l *crontab.Line) bool { return isWatchdog(l, isCb) }); i >= 0 {
		return tab.Lines[i]
	}
	return nil
}

// isWatchdog reports whether a line runs cb watchdog, and no other job after it.
func isWatchdog(line *crontab.Line, isCb func(program string) bool) bool {
	words := strings.Fields(line.Command)
	rest := strings.NewReplacer(">&", "", "&>", "").Replace(line.Command)
	return len(words) > 1 && words[1] == "watchdog" && isCb(words[0]) && !strings.ContainsAny(rest, ";&")
}

// uncover gives a table as it would be without cb, in which each job keeps the shell that it has.
// It also gives the CB_SHELL lines that said more than SHELL can.
func uncover(tab *jobs.Crontab, isCb func(program string) bool) (text string, cutShort []*crontab.Line) {
	lines := split(tab.Text)
	isNamed := slices.ContainsFunc(tab.Lines, func(l *crontab.Line) bool { return l.Variable() == "SHELL" && isCb(l.Getenv("SHELL")) })
	written, lastOwn := plainShell, plainShell // the shell in force in the result, and the last that was not cb
	for _, line := range tab.Lines {
		at, shell := &lines[line.Number-1], cmp.Or(line.Getenv("SHELL"), plainShell)
		switch name := line.Variable(); {
		case name == "SHELL" && isCb(shell), isWatchdog(line, isCb):
			clear(lines[line.Number-1 : line.Number+line.Joined])
		case name == "SHELL":
			written, lastOwn = shell, shell
		case name == "CB_SHELL" && isNamed:
			given := line.Getenv(name)
			if written = programOf(given); written == strings.TrimSuffix(given, "\r") {
				*at = strings.Replace(*at, "CB_SHELL", "SHELL", 1)
			} else if *at = "SHELL=" + written + "\n"; len(strings.Fields(given)) > 1 {
				cutShort = append(cutShort, line)
			}
		case line.IsJob:
			if isCb(shell) {
				shell = programOf(cmp.Or(line.Getenv("CB_SHELL"), lastOwn))
			}
			if strings.TrimSuffix(shell, "\r") != strings.TrimSuffix(written, "\r") {
				*at, written = "SHELL="+shell+"\n"+*at, shell
			}
		}
	}
	return strings.Join(lines, ""), cutShort
}

// programOf gives the shell that a CB_SHELL names, as a whole path if it can be found, since cron looks in no PATH.
func programOf(value string) string {
	words := strings.Fields(value)
	if len(words) == 0 {
		return plainShell
	}
	program := words[crontab.ShellProgram(words)]
	if found, err := exec.LookPath(program); err == nil && !path.IsAbs(program) {
		return found
	}
	return program
}

// differences lists the lines that go and those that come. Only lines of cb's own and SHELL lines
// ever differ, so none holds a job's secret; of a watchdog's line that goes, it leaves out the flags.
func differences(before, after string) (listed []string) {
	surplus := map[string]int{}
	for line := range strings.Lines(before) {
		surplus[line]++
	}
	var added []string
	for line := range strings.Lines(after) {
		if surplus[line]--; surplus[line] < 0 {
			added = append(added, "+ "+strings.TrimSpace(line))
		}
	}
	for line := range strings.Lines(before) {
		if surplus[line]--; surplus[line] >= 0 {
			shown, _, isWatchdog := strings.Cut(strings.TrimSpace(line), " watchdog ")
			if isWatchdog {
				shown += " watchdog ..."
			}
			listed = append(listed, "- "+shown)
		}
	}
	return append(listed, added...)
}
