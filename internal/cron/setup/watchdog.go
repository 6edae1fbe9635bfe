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
	"cb/internal/host"
)

const (
	units       = "/etc/systemd/system/"
	timerUnit   = "cb-watchdog.timer"
	serviceUnit = "cb-watchdog.service"
	byline      = "# Written by cb setup. cb setup --undo removes it.\n"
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

func hasSystemd() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// watchdogTable is the file for root's watchdog, or "" if this cron reads only users' tables.
func watchdogTable(cron *daemon.Cron) string {
	if len(cron.SystemFolders) == 0 {
		return ""
	}
	return filepath.Join(cron.SystemFolders[0], "cb-watchdog")
}

// watchdogCommand keeps the --ping and the --cron of an earlier run. The URL goes into a file of
// its own, since others can read a command line.
func (s *Setup) watchdogCommand(tables []*table) (string, error) {
	words, configPath := []string{s.cb, "watchdog"}, s.Source.Path()
	configPath, err := filepath.Abs(configPath)
	if err = cmp.Or(err, checkPlain(configPath)); err != nil {
		return "", err
	}
	if s.isRoot() || s.Source.Flags.Has(config.FileFlag) {
		words = append(words, "--config", configPath)
	}

	earlier, _ := readFile(units + serviceUnit)
	for _, t := range tables {
		if line := watchdogOf(t.Crontab.Crontab, s.Reader.IsCb); line != nil && (t.Key == watchdogTable(s.Cron) || t.Key == "user:"+s.me.Name) {
			earlier = append(earlier, line.Command...)
		}
	}
	if given := regexp.MustCompile(` --cron (\w+)`).FindSubmatch(earlier); s.CronName == "" && given != nil {
		s.CronName = string(given[1])
	}
	if s.CronName != "" {
		words = append(words, "--cron", s.CronName)
	}

	pingFile := filepath.Join(filepath.Dir(configPath), "watchdog-ping")
	before, err := readFile(pingFile)
	if s.Ping != "" {
		s.planFile(pingFile, before, []byte(s.Ping+"\n"), 0o600, "+ the URL that the watchdog pings; only its owner can read the file")
	}
	if s.Ping != "" || before != nil {
		words = append(words, "--ping", "file:"+pingFile)
	}
	return strings.Join(words, " "), err
}

// planWatchdog gives the changes that start the watchdog, or else adds its line to the caller's table.
func (s *Setup) planWatchdog(command string, tables *[]*table) (changes []Change, _ error) {
	write := func(path, text string, details ...string) {
		if before, _ := readFile(path); string(before) != text {
			changes = append(changes, fileChange(path, before, []byte(text), 0o644, details...))
		}
	}
	switch own := watchdogTable(s.Cron); {
	case s.isRoot() && hasSystemd():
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
		i, *tables = len(*tables), append(*tables, &table{Crontab: host.Crontab{Crontab: empty}, after: empty, path: filepath.Join(s.Cron.Spool, s.me.Name)})
	}
	t := (*tables)[i]
	if why := t.Stopped(s.Cron); t.Unreadable != nil || why != "" {
		return nil, fmt.Errorf("%s cannot take the watchdog's line: %w", t.Title(), cmp.Or(t.Unreadable, errors.New(why)))
	}
	text, isTheirs := withWatchdog(t.after, everyFiveMinutes+" "+command+"\n", s.Reader.IsCb)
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
	files := slices.Concat(removal(units+"timers.target.wants/"+timerUnit), removal(units+timerUnit), removal(units+serviceUnit))
	if files != nil && hasSystemd() {
		stop := Change{What: "stop " + timerUnit, do: func() error {
			if systemctl("is-active", timerUnit) != nil {
				return nil
			}
			return systemctl("stop", timerUnit)
		}}
		reload := Change{What: "have systemd read its units again", do: func() error { return systemctl("daemon-reload") }}
		files = slices.Concat([]Change{stop}, files, []Change{reload})
	}
	s.plan.Changes = slices.Concat(s.plan.Changes, files, removal(watchdogTable(s.Cron)))
}

// removal gives no change for a file that is missing.
func removal(path string) []Change {
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	return []Change{{What: "remove " + path, folder: filepath.Dir(path), do: func() error { return os.Remove(path) }}}
}

func systemctl(args ...string) error { return runQuietly(exec.Command("systemctl", args...)) }
