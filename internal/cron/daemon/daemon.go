// Package daemon finds out which cron this host has, and how that was started. It reads /proc
// and a few files, and runs nothing.
package daemon

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"cb/internal/account"
	"cb/internal/cron/crontab"
	"cb/internal/schedule"
)

// Cron is the cron of this host. It is plain data, so it can be handed to another process.
type Cron struct {
	crontab.Dialect      // as the daemon's options and version have changed it
	IsGuess         bool // cb cannot tell which cron it is, and takes it for the first of the dialects

	Running bool    // root runs it in cb's own PID namespace, or cb may not look
	Hidden  bool    // cb may not read its environment
	TZ      *string // nil if it has none, or is Hidden

	Inherited []string // NAME=VALUE for each of its own variables that its jobs get
}

// Find looks for the host's cron. A name from --cron says outright which one it is.
func Find(name string) (*Cron, error) { return find(os.DirFS("/"), runtime.GOOS, name) }

// find takes the host's files from its root folder.
func find(root fs.FS, system, name string) (*Cron, error) {
	p := running(root)
	found := p.dialect(root)
	if !p.exists {
		found = installed(root, system)
	}
	d, err := crontab.DialectNamed(cmp.Or(name, found, crontab.DialectNames()[0]))
	if err != nil {
		return nil, err
	}
	c := &Cron{Dialect: d, IsGuess: name == "" && found == "", Running: p.exists || p.hidden, Hidden: p.hidden}
	if tz, isSet := lookup(p.environ, "TZ"); isSet {
		c.TZ = &tz
	}
	if p.exists && (found == "" || found == d.Name) {
		c.applyOptions(p)
	}
	if d.EmptyValuesSince > 0 {
		c.EmptyValues = packageRevision(root) >= d.EmptyValuesSince
	}
	return c, nil
}

// applyOptions changes the dialect by how the daemon was started.
func (c *Cron) applyOptions(p process) {
	path, _ := lookup(p.environ, "PATH")
	if !c.PassesVariables {
		c.Inherited, c.Path = p.environ, cmp.Or(path, c.Path)
	}
	for letter, value := range options(p.args, c.ValuedOptions) {
		switch c.Switches[letter] {
		case crontab.OwnPath:
			c.Path = cmp.Or(path, crontab.WidePath)
		case crontab.LSBNames:
			c.SystemFiles.Names += `|^_?([a-z0-9_.]+-)+[a-z0-9]+$`
			c.SystemFiles.BadNames = `dpkg-(old|dist)$`
		case crontab.AnyFile:
			c.SpoolFiles = crontab.FileRules{}
			c.SystemFiles = crontab.FileRules{BadNames: c.SystemFiles.BadNames, NameAdvice: c.SystemFiles.NameAdvice}
		case crontab.OtherSpool:
			c.Spool = value
		}
	}
}

// options reads a command line as getopt does. valued has the letters that take a value.
func options(args []string, valued string) map[string]string {
	found := map[string]string{}
	for i := 0; i < len(args); i++ {
		letters, isOption := strings.CutPrefix(args[i], "-")
		for isOption && letters != "" {
			letter, rest := letters[:1], letters[1:]
			found[letter], letters = "", rest
			if !strings.Contains(valued, letter) {
				continue
			}
			if rest == "" && i+1 < len(args) {
				i++
				rest = args[i]
			}
			found[letter], letters = rest, ""
		}
	}
	return found
}

// programs are the places where crons are installed.
var programs = []string{"usr/sbin/cron", "usr/sbin/crond", "usr/bin/crond", "sbin/crond"}

// installed names the host's cron by its program. It gives "" if there is none, or more than one kind.
func installed(root fs.FS, system string) (name string) {
	if system != "linux" {
		return "bsd"
	}
	for _, program := range programs {
		switch kind := dialectOf(root, program); {
		case name == "":
			name = kind
		case kind != "" && kind != name:
			return ""
		}
	}
	return name
}

// dialectOf names a cron by the text in its program, or gives "".
func dialectOf(root fs.FS, program string) string {
	const largest = 8 << 20
	if link, _ := fs.ReadLink(root, program); filepath.Base(link) == "busybox" {
		return "busybox" // which spares reading all of it
	}
	f, err := root.Open(program)
	if err != nil {
		return ""
	}
	defer f.Close()
	code, _ := io.ReadAll(io.LimitReader(f, largest)) // what cannot be read has no mark
	for _, d := range crontab.Dialects() {
		if d.Mark != "" && bytes.Contains(code, []byte(d.Mark)) {
			return d.Name
		}
	}
	return ""
}

// packageRevision gives N if dpkg has the version 3.0pl1-N of cron, and otherwise 0.
func packageRevision(root fs.FS) (revision int) {
	f, err := root.Open("var/lib/dpkg/status")
	if err != nil {
		return 0
	}
	defer f.Close()
	isCron := false
	for lines := bufio.NewScanner(f); lines.Scan(); {
		if name, ok := bytes.CutPrefix(lines.Bytes(), []byte("Package: ")); ok {
			isCron = string(name) == "cron"
		} else if isCron && strings.HasPrefix(lines.Text(), "Version: ") {
			_, _ = fmt.Sscanf(lines.Text(), "Version: 3.0pl1-%d", &revision)
			break
		}
	}
	return revision
}

// Zone gives the zone of cron's times: the running daemon's, or else cb's own. If the daemon
// is Hidden, the system's zone is only the best guess.
func (c *Cron) Zone() (string, error) {
	switch {
	case c.TZ != nil:
		zone, err := schedule.ZoneOfTZ(*c.TZ)
		if err != nil {
			return "", fmt.Errorf("cron's %w", err)
		}
		return zone, nil
	case c.Running:
		return schedule.SystemZone()
	}
	return schedule.LocalZone()
}

// Getenv gives a variable that jobs inherit from the daemon, or "".
func (c *Cron) Getenv(name string) string {
	value, _ := lookup(c.Inherited, name)
	return value
}

// Environ gives the whole environment with which cron starts a user's line, as NAME=VALUE.
// The job's program is its SHELL, and it starts in its HOME.
func (c *Cron) Environ(line *crontab.Line, user account.User) []string {
	variables := slices.Clone(c.Inherited)
	for _, file := range c.VariableFiles {
		text, _ := os.ReadFile(file) // many systems have none
		variables = append(variables, assignments(string(text))...)
	}
	variables = append(variables, "HOME="+user.Home, "PATH="+c.Path)
	variables = append(variables, line.Environ()...)
	variables = append(variables, "SHELL="+cmp.Or(line.Getenv("SHELL"), c.Getenv("SHELL"), "/bin/sh"))
	for _, name := range c.UserVariables {
		variables = append(variables, name+"="+user.Name)
	}

	// The last value of each name counts.
	seen := map[string]bool{}
	slices.Reverse(variables)
	variables = slices.DeleteFunc(variables, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		isRepeat := seen[name]
		seen[name] = true
		return isRepeat
	})
	slices.Sort(variables)
	return variables
}

// assignments reads a file such as /etc/environment.
func assignments(text string) (variables []string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if ok && name != "" && !strings.ContainsAny(name, " \t") {
			variables = append(variables, name+"="+strings.Trim(value, `"'`))
		}
	}
	return variables
}

func lookup(environ []string, name string) (value string, isSet bool) {
	for _, variable := range environ {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value, true
		}
	}
	return "", false
}
