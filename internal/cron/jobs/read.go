// Package jobs reads crontabs, and works out what their lines do on this machine: the
// circuit of each, its settings, and whether the watchdog can watch it. cb crontab and
// cb watchdog both go by it, so they cannot disagree.
//
// It runs nothing of a line, and opens no store. It opens no config file or secret on the
// say of another user's line, or of a crontab that is not trusted.
package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cb/internal/cron/crontab"
)

// The sources that are no file.
const (
	Installed = "" // what crontab -l prints
	Stdin     = "-"
)

const maxSize = 1 << 20

// Reading the Installed crontab fails with one of these if there is nothing to read.
var (
	ErrNoCrontab = errors.New("this user has no crontab")
	ErrNoProgram = errors.New("there is no crontab program in PATH")
)

// Crontab is one crontab, as this machine would run it.
type Crontab struct {
	Name  string          // for people
	Key   string          // its identity on this host: an absolute path, "user:NAME", or "" for stdin
	Lines []*crontab.Line // its jobs, its variables, and any other line with a problem
	Jobs  []*Job

	// Untrusted is set if it belongs to neither this user nor root, or everyone can write it.
	Untrusted error
}

// Doubtful reports whether a circuit that no job has may yet be meant to have one: a line has
// a syntax or flags problem, or a config file that cannot be used.
func (c *Crontab) Doubtful() bool {
	hides := func(p crontab.Problem) bool { return p.Kind == crontab.Syntax || p.Kind == crontab.Flags }
	return slices.ContainsFunc(c.Lines, func(l *crontab.Line) bool { return slices.ContainsFunc(l.Problems, hides) }) ||
		slices.ContainsFunc(c.Jobs, func(j *Job) bool { return j.Warning != nil })
}

// Read reads a file, Stdin or the Installed crontab. With system, its jobs have a user field.
// Even with an error, the result has its Name and Key.
func (r *Reader) Read(source string, system bool) (*Crontab, error) {
	c, owner := &Crontab{Name: source}, r.me
	var text []byte
	var err error
	switch source {
	case Installed:
		c.Name, c.Key, system = "crontab -l", "user:"+r.me.Name, false
		text, err = listInstalled()
	case Stdin:
		text, err = readLimited(os.Stdin, "the crontab on stdin")
	default:
		var info fs.FileInfo
		if c.Key, err = filepath.Abs(source); err != nil {
			return c, err
		}
		if text, info, err = readFile(source); err == nil {
			c.Untrusted, owner = r.distrust(source, info), r.userWithID(ownerOf(info))
		}
		system = system || c.Key == "/etc/crontab" || filepath.Dir(c.Key) == "/etc/cron.d"
	}
	if err != nil {
		return c, err
	}
	c.Lines = crontab.Parse(string(text), system)
	for _, line := range c.Lines {
		user := owner
		if system && line.IsJob {
			user = r.userNamed(line.User)
		}
		if job := r.resolve(c, line, user); line.IsJob {
			c.Jobs = append(c.Jobs, job)
		}
	}
	return c, nil
}

func readFile(path string) ([]byte, fs.FileInfo, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, nil, err
	}
	text, err := readLimited(f, path)
	return text, info, err
}

func readLimited(from io.Reader, name string) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxSize+1))
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", name)
	}
	return text, err
}

func listInstalled() ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var stderr bytes.Buffer
	list := exec.CommandContext(ctx, "crontab", "-l")
	list.Env, list.Stderr, list.WaitDelay = append(os.Environ(), "LC_ALL=C"), &stderr, time.Second
	stdout, err := list.StdoutPipe()
	if err == nil {
		err = list.Start()
	}
	if errors.Is(err, exec.ErrNotFound) {
		return nil, ErrNoProgram
	} else if err != nil {
		return nil, fmt.Errorf("crontab -l: %v", err) // not wrapped, or it could pass for a deleted crontab
	}
	context.AfterFunc(ctx, func() { stdout.Close() })
	text, readErr := readLimited(stdout, "the output of crontab -l")
	stdout.Close()
	err = list.Wait()
	switch said := strings.TrimSpace(stderr.String()); {
	case readErr != nil && ctx.Err() == nil:
		return nil, readErr
	case ctx.Err() != nil:
		return nil, errors.New("crontab -l did not finish in 30s")
	case err == nil:
		return text, nil
	case strings.Contains(said, "no crontab for"), // BusyBox has other words for it:
		strings.Contains(said, "can't open") && strings.HasSuffix(said, "No such file or directory"):
		return nil, ErrNoCrontab
	default:
		return nil, fmt.Errorf("crontab -l: %w: %.200q", err, said)
	}
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// distrust says why a file may hold the words of someone other than this user or root.
func (r *Reader) distrust(path string, info fs.FileInfo) error {
	switch owner := ownerOf(info); {
	case path == os.DevNull:
	case owner != 0 && owner != r.me.ID:
		return fmt.Errorf("%s belongs to another user, %s", path, r.userWithID(owner).Name)
	case info.Mode()&0o002 != 0:
		return fmt.Errorf("everyone can write %s", path)
	}
	return nil
}
