package setup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cb/internal/config"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
	"cb/internal/cron/timers"
	"cb/internal/host"
	"cb/internal/job/proc"
)

const (
	units        = "/etc/systemd/system/"
	timerUnit    = "cb-watchdog.timer"
	serviceUnit  = "cb-watchdog.service"
	watchdogFile = "cb-watchdog"
	byline       = "# Written by cb setup. cb setup --undo removes it.\n"
)

const timerText = byline + `[Unit]
Description=Look for jobs that did not run, every five minutes

[Timer]
OnCalendar=*:0/5
AccuracySec=30s

[Install]
WantedBy=timers.target
`

// KillMode spares the mailer that an --alert-cmd leaves in the background.
const serviceText = byline + `[Unit]
Description=Look for jobs that did not run

[Service]
Type=oneshot
ExecStart=%s
TimeoutStartSec=15min
KillMode=process
`

// watchdogTable is the file for root's watchdog, or "" if this cron reads only users' tables.
func watchdogTable(cron *daemon.Cron) string {
	if len(cron.SystemFolders) == 0 {
		return ""
	}
	return filepath.Join(cron.SystemFolders[0], watchdogFile)
}

// findWatchdog gives the command of the caller's watchdog, or "".
func (s *Setup) findWatchdog(tables []*table) string {
	for _, file := range []string{units + serviceUnit, watchdogTable(s.cron), "/etc/cron.d/" + watchdogFile} {
		text, _ := readFile(file) // most are missing
		if command := regexp.MustCompile(`/\S+ watchdog\b.*`).Find(text); command != nil && s.isRoot() {
			return string(command)
		}
	}
	for _, t := range tables {
		if line := watchdogOf(t.Crontab.Crontab, s.reader.IsCb); line != nil && t.Key == "user:"+s.me.Name {
			return line.Command
		}
	}
	return ""
}

// watchdogCommand keeps the --ping of an earlier run. The URL goes into a file of its own, since
// others can read a command line.
func (s *Setup) watchdogCommand() (string, error) {
	words := []string{s.cb, "watchdog"}
	configPath, err := filepath.Abs(s.Source.Path())
	if err != nil {
		return "", err
	}
	if s.isRoot() || s.Source.Flags.Has(config.FileFlag) {
		words = append(words, "--config", configPath)
	}
	if s.CronName != "" {
		words = append(words, "--cron", s.CronName)
	}

	pingFile := filepath.Join(filepath.Dir(configPath), "watchdog-ping")
	before, err := readFile(pingFile)
	if s.Ping != "" {
		s.planFile(pingFile, before, []byte(s.Ping+"\n"), private, "+ the URL that the watchdog pings; only its owner can read the file")
	}
	if s.Ping != "" || before != nil {
		words = append(words, "--ping", "file:"+pingFile)
	}
	for _, word := range words {
		err = cmp.Or(err, checkPlain(strings.TrimPrefix(word, "file:")))
	}
	return strings.Join(words, " "), err
}

// planWatchdog gives the changes that start the watchdog, or else adds its line to the caller's table.
func (s *Setup) planWatchdog(command string, tables *[]*table) (changes []Change, _ error) {
	write := func(path, text string, details ...string) {
		if before, _ := readFile(path); string(before) != text {
			changes = append(changes, fileChange(path, before, []byte(text), public, details...))
		}
	}
	switch own := watchdogTable(s.cron); {
	case s.isRoot() && timers.IsBooted():
		write(units+serviceUnit, fmt.Sprintf(serviceText, command), "+ ExecStart="+command)
		write(units+timerUnit, timerText)
		if changes != nil || systemctl("is-enabled", timerUnit) != nil || systemctl("is-active", timerUnit) != nil {
			changes = append(changes, Change{What: "start " + timerUnit + ", which runs the watchdog every five minutes", do: func() error {
				return cmp.Or(systemctl("daemon-reload"), systemctl("enable", "--now", timerUnit))
			}})
		}
		return append(changes, removal(own)...), nil
	case s.isRoot() && own != "":
		line := everyFiveMinutes + " root " + command
		write(own, byline+line+"\n", "+ "+line)
		return changes, nil
	}

	i := slices.IndexFunc(*tables, func(t *table) bool { return t.Key == "user:"+s.me.Name })
	if i < 0 {
		empty := &jobs.Crontab{Table: jobs.Table{Key: "user:" + s.me.Name, Owner: s.me}}
		i, *tables = len(*tables), append(*tables, &table{Crontab: host.Crontab{Crontab: empty}, after: empty, path: filepath.Join(s.cron.Spool, s.me.Name)})
		text, _ := cover(empty, s.cron, s.cb) // as a second run would
		s.rewrite((*tables)[i], text)
	}
	t := (*tables)[i]
	if why := t.Stopped(s.cron); t.Unreadable != nil || why != "" {
		return nil, fmt.Errorf("%s cannot take the watchdog's line: %w", t.Title(), cmp.Or(t.Unreadable, errors.New(why)))
	}
	text, isTheirs := withWatchdog(t.after, everyFiveMinutes+" "+command+"\n", s.reader.IsCb)
	if s.rewrite(t, text); isTheirs && s.Ping != "" {
		s.note("%s has a watchdog of your own, which stays; to have it ping, write: %s", t.Title(), command)
	}
	return nil, nil
}

// planStop takes away the watchdog that root's setup has started. One in a user's table goes with that.
func (s *Setup) planStop() {
	if !s.isRoot() {
		return
	}
	// The removal of a package must not stop the watchdog of a cb that was installed by hand.
	if program, _, _ := strings.Cut(s.earlier, " "); program != "" && !proc.IsSelf(program) && !isMissing(program) {
		s.note("the watchdog stays, since it is that of another cb, %s", program)
		return
	}
	files := slices.Concat(removal(units+"timers.target.wants/"+timerUnit), removal(units+timerUnit), removal(units+serviceUnit))
	if files != nil && timers.IsBooted() {
		stop := Change{What: "stop " + timerUnit, do: func() error {
			if systemctl("is-active", timerUnit) != nil {
				return nil
			}
			return systemctl("stop", timerUnit)
		}}
		reload := Change{What: "have systemd read its units again", do: func() error { return systemctl("daemon-reload") }}
		files = slices.Concat([]Change{stop}, files, []Change{reload})
	}
	s.plan.Changes = slices.Concat(s.plan.Changes, files, removal(watchdogTable(s.cron)))
}

// removal gives no change for a file that is missing.
func removal(path string) []Change {
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	return []Change{{What: "remove " + path, folder: filepath.Dir(path), do: func() error { return os.Remove(path) }}}
}

func systemctl(args ...string) error { return runQuietly(exec.Command("systemctl", args...)) }
