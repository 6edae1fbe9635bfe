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
	"regexp"
	"strings"
	"syscall"
	"time"

	"cb/internal/account"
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

// Table is a crontab's text, and what else its meaning depends on. It is plain data, so one
// process can load it and another explain it.
type Table struct {
	Name    string // for people
	Key     string // its identity on this host: an absolute path, "user:NAME", or "" for stdin
	Text    string
	System  bool         // its jobs have a user field
	Owner   account.User // or else they are this user's
	InSpool bool         // it is a file among cron's tables of users

	// Untrusted is set if it belongs to neither this user nor root, or everyone can write it.
	Untrusted string

	Ignored *crontab.Problem // why cron will not read the file, or nil
	Refused string           // once it is explained, the first line that cron itself refuses and why, or ""
}

// Title names the table in a sentence.
func (t Table) Title() string {
	switch {
	case t.Name == Stdin:
		return "the crontab on stdin"
	case strings.HasPrefix(t.Key, "user:"):
		return strings.TrimPrefix(t.Key, "user:") + "'s crontab"
	}
	return t.Name
}

// Load reads a file, Stdin or the Installed crontab. With system, its jobs have a user field.
// Even with an error, the result has its Name and Key.
func (r *Reader) Load(source string, system bool) (t Table, err error) {
	t = Table{Name: source, System: system, Owner: r.me}
	var text []byte
	switch source {
	case Installed:
		t.Name, t.Key, t.System = "crontab -l", "user:"+r.me.Name, false
		if text, err = listInstalled(); r.cron.ListsCRAsText {
			text = regexp.MustCompile(`(?m)(^|[^\\])\\r$`).ReplaceAll(text, []byte("$1\r"))
		}
	case Stdin:
		text, err = readLimited(os.Stdin, t.Title())
	default:
		var info fs.FileInfo
		if t.Key, err = filepath.Abs(source); err != nil {
			return t, err
		}
		if text, info, err = readFile(source); err == nil {
			r.describeFile(&t, t.Key, info)
		}
	}
	t.Text = string(text)
	return t, err
}

// LoadForCron is Load for a file where cron looks, on behalf of the users whose lines it has. It reads
// only what cron would, so a link cannot bring them another file's text. A user's table gets the key
// that it has when that user lists it.
func (r *Reader) LoadForCron(path string) (Table, error) {
	t, flags := Table{Name: path, Key: path, Owner: r.me}, os.O_RDONLY|syscall.O_NONBLOCK
	if r.isInSpool(path) {
		t.Key, flags = "user:"+filepath.Base(path), flags|syscall.O_NOFOLLOW
		t.Owner, t.InSpool = r.userNamed(filepath.Base(path)), true
	}
	f, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return t, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return t, err
	}
	if r.describeFile(&t, path, info); t.InSpool {
		t.Untrusted = "" // cron's own rules say whether it is that user's
	}
	text, err := readLimited(f, path)
	t.Text = string(text)
	return t, err
}

func (r *Reader) isInSpool(path string) bool {
	return r.machine.RealPath(filepath.Dir(path)) == r.machine.RealPath(r.cron.Spool)
}

// describeFile notes what a table's place, owner and mode mean for it.
func (r *Reader) describeFile(t *Table, path string, info fs.FileInfo) {
	file := crontab.File{
		Path: path, Mode: info.Mode(), Owner: ownerOf(info), Links: int(info.Sys().(*syscall.Stat_t).Nlink),
		InSpool: r.isInSpool(path),
	}
	if link, err := os.Lstat(path); err == nil && link.Mode()&fs.ModeSymlink != 0 {
		file.LinkOwner = ownerOf(link)
	}
	t.Owner, t.System = r.userWithID(file.Owner), t.System || r.cron.HasUserField(path)
	if file.InSpool {
		if user := r.userNamed(filepath.Base(path)); user.ID >= 0 || r.isMissing(user) {
			t.Owner = user
		}
		t.InSpool, t.System, file.User = true, false, t.Owner.ID
	}
	if err := r.distrust(t.Name, info); err != nil {
		t.Untrusted = err.Error()
	}
	t.Ignored = r.cron.Ignores(file)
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
