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
	"syscall"
	"time"

	"cb/internal/account"
	"cb/internal/atomicfile"
	"cb/internal/client"
	"cb/internal/config"
	"cb/internal/cron/jobs"
	"cb/internal/hint"
	"cb/internal/host"
	"cb/internal/human"
	"cb/internal/job/proc"
)

// table is a crontab as it is, and as it is to be.
type table struct {
	host.Crontab
	after      *jobs.Crontab
	isAskedFor bool
	path       string // "" if it goes through the crontab program
}

// read gives the caller's own table or, for root, all of the host's, and their users. Without a
// --cron it goes by the one that an earlier run gave the watchdog.
func (s *Setup) read() (tables []*table, users []*host.User, err error) {
	s.me = account.Current()
	if tables, users, err = s.readAs(s.CronName); err != nil {
		return nil, nil, err
	}
	s.earlier = s.findWatchdog(tables)
	if given := regexp.MustCompile(` --cron (\w+)`).FindStringSubmatch(s.earlier); s.CronName == "" && given != nil {
		return s.readAs(given[1])
	}
	return tables, users, nil
}

func (s *Setup) readAs(cronName string) (tables []*table, _ []*host.User, err error) {
	if s.cron, err = s.FindCron(cronName); err != nil {
		return nil, nil, err
	}
	s.CronName, s.reader = cronName, jobs.NewReader(s.cron, s.Source.Flags, config.Location{}, client.ServerName)
	if !s.isRoot() {
		if len(s.Files) > 0 {
			return nil, nil, hint.With(errors.New("only root can name a FILE"), "cb setup alone covers your own crontab")
		}
		t, err := s.readInstalled()
		return []*table{t}, nil, err
	}
	h := host.Read(s.cron, s.reader, 0, s.Files...)
	isNamed := func(path string) bool {
		return slices.ContainsFunc(s.Files, func(file string) bool { file, _ = filepath.Abs(file); return file == path })
	}
	for _, tab := range h.Crontabs {
		tables = append(tables, &table{Crontab: tab, after: tab.Crontab, isAskedFor: isNamed(tab.Name), path: tab.Name})
	}
	return tables, h.Users, h.Unlisted
}

func (s *Setup) readInstalled() (*table, error) {
	t, err := s.reader.Load(jobs.Installed, false)
	if err != nil && !errors.Is(err, jobs.ErrNoCrontab) {
		return nil, err
	}
	// The listing does not tell a CR from the two characters \r. An editor gets the table as it is.
	if s.cron.ListsCRAsText && (strings.Contains(t.Text, `\r`) || strings.Contains(t.Text, "\r")) {
		edit := exec.Command("crontab", "-e")
		edit.Env = append(os.Environ(), "VISUAL=cat", "EDITOR=cat")
		text, err := edit.Output()
		if err != nil {
			return nil, fmt.Errorf("crontab -e: %w", err)
		}
		t.Text = string(text)
	}
	tab, err := s.reader.Outline(t)
	return &table{Crontab: host.Crontab{Crontab: tab}, after: tab, isAskedFor: true}, err
}

// rewrite sets what a table is to be.
func (s *Setup) rewrite(t *table, text string) {
	if changed := t.Table; text != t.after.Text {
		changed.Text = text
		t.after, _ = s.reader.Outline(changed) // at worst it has a line too many to be listed
	}
}

func (s *Setup) planTable(t *table) {
	if t.after.Text == t.Text {
		return
	}
	c := Change{What: "change " + t.Title(), Details: differences(t.Text, t.after.Text)}
	if t.path != "" {
		c.folder = filepath.Dir(realPath(t.path))
	}
	c.do = func() error {
		if err := s.keepCopy(t); err != nil {
			return fmt.Errorf("no copy could be kept, so it stays as it is: %w", err)
		}
		if t.path == "" {
			return s.install(t)
		}
		s.plan.cronFolders = append(s.plan.cronFolders, c.folder)
		return replace(t.path, []byte(t.Header+t.Text), []byte(t.Header+t.after.Text), unchanged)
	}
	s.change(c)
}

func (s *Setup) keepCopy(t *table) error {
	folder, err := s.Source.InStateFolder("crontabs")
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return err
	}
	s.plan.Copies = folder
	name := strings.NewReplacer("/", "-", ":", "-").Replace(strings.TrimPrefix(t.Key, "/"))
	return atomicfile.Write(filepath.Join(folder, human.Head(name, 150)+time.Now().UTC().Format(".2006-01-02T150405.000Z")), []byte(t.Text), 0o600)
}

// install hands the crontab program a whole file. From a pipe, it would install the part that it
// had got when cb was killed.
func (s *Setup) install(t *table) error {
	file, err := proc.CreateUnnamed()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteAt([]byte(t.after.Text), 0); err != nil {
		return err
	}
	if now, err := s.readInstalled(); err != nil || now.Text != t.Text && now.Text != t.after.Text {
		return cmp.Or(err, errEdited)
	}
	install := exec.Command("crontab", "-")
	install.Stdin, install.SysProcAttr = file, &syscall.SysProcAttr{Setpgid: true}
	return runQuietly(install)
}

// runQuietly gives what a program said only if it fails.
func runQuietly(c *exec.Cmd) error {
	if said, err := c.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s", strings.Join(c.Args, " "), cmp.Or(strings.TrimSpace(string(said)), err.Error()))
	}
	return nil
}

// isPackaged asks each package manager that the host has whether it owns a file, or what that leads to.
func isPackaged(path string) bool {
	for _, query := range [][]string{{"dpkg-query", "-S"}, {"rpm", "-qf"}, {"apk", "info", "-W"}, {"pkg", "which"}} {
		for _, file := range slices.Compact([]string{path, realPath(path)}) {
			if exec.Command(query[0], append(query[1:], file)...).Run() == nil {
				return true
			}
		}
	}
	return false
}
