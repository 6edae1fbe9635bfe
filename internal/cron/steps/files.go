package steps

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"
)

// scope is what a statement inherits from those around it.
type scope struct {
	env            *environment
	stdout, stderr *file  // nil for the line's own
	readsErrors    bool   // stdin is a pipe that an earlier step's stderr goes to
	opens          []file // the redirections that must work for the statement to start
}

// file is the target of a redirection, or else a pipe.
type file struct {
	path      string // absolute, or "" if it is not known
	word      span   // where the line names it; zero if other code does
	isRead    bool
	truncates bool
	hasErrors bool // a step's go there
}

func (f *file) isNull() bool { return f != nil && f.path == os.DevNull }

// canOpen reports whether the shell can surely open the file.
func (f file) canOpen() bool {
	if f.isRead {
		return unix.Access(f.path, unix.R_OK) == nil
	}
	info, err := os.Stat(f.path)
	return err == nil && !info.IsDir() && unix.Access(f.path, unix.W_OK) == nil
}

// cannotOpen reports whether the shell surely cannot open the file, or make it.
func (f file) cannotOpen() bool {
	_, err := os.Lstat(f.path)
	canMake := err != nil && !f.isRead && unix.Access(path.Dir(f.path), unix.W_OK) == nil
	return f.path != "" && !f.isDevice() && !canMake && !f.canOpen()
}

// isDevice goes by the path, since one such as /dev/fd/3 means another file to cb than to the shell.
func (f file) isDevice() bool {
	return strings.HasPrefix(f.path, "/dev/") && !strings.HasPrefix(f.path, "/dev/shm/") || strings.HasPrefix(f.path, "/proc/")
}

// subshell gives a scope whose changes stay inside it.
func (sc scope) subshell() scope {
	env := *sc.env
	env.changes = slices.Clip(env.changes)
	sc.env = &env
	return sc
}

// redirect gives a statement's scope after its redirections.
func (b *builder) redirect(redirects []*syntax.Redirect, sc scope) scope {
	for _, r := range redirects {
		name, number := b.expand(r.Word, sc.env), ""
		if r.N != nil {
			number = r.N.Value
		}
		to := &file{path: sc.env.resolve(name), isRead: r.Op == syntax.RdrIn, truncates: r.Op != syntax.AppOut && r.Op != syntax.AppAll}
		if b.quoted == 0 && literal(r.Word) != "" {
			to.word = spanOf(r.Word)
		}
		isBoth := r.Op == syntax.RdrAll || r.Op == syntax.AppAll
		switch {
		case r.Op == syntax.WordHdoc, r.Op == syntax.DplIn:
			continue
		case r.Op == syntax.DplOut && name == "1", name == "/dev/stdout":
			to = sc.stdout
		case r.Op == syntax.DplOut && name == "2", name == "/dev/stderr":
			to = sc.stderr
		case r.Op == syntax.DplOut && (len(name) == 1 || number != "" || b.shell.family == dash):
			to = nil
		default:
			if isBoth = isBoth || r.Op == syntax.DplOut; !to.isNull() {
				sc.opens = append(slices.Clip(sc.opens), *to)
			}
		}
		switch {
		case r.Op == syntax.RdrIn, r.Op == syntax.RdrInOut:
		case isBoth:
			sc.stdout, sc.stderr = to, to
		case number == "2":
			sc.stderr = to
		case number == "" || number == "1":
			sc.stdout = to
		}
	}
	return sc
}

// noteErrors notes where a step's errors go. cronic writes them to stdout.
func (b *builder) noteErrors(sc scope, alsoStdout bool) {
	targets := []*file{sc.stderr}
	if alsoStdout || sc.stderr.isNull() && sc.stdout.isNull() {
		targets = append(targets, sc.stdout)
	}
	for _, to := range targets {
		if to.isNull() && to.word != (span{}) && !slices.Contains(b.nulls, to.word) {
			b.nulls = append(b.nulls, to.word)
		}
		b.noteLog(to)
	}
}

// noteRelayed notes where a relay sends the errors that it reads. The file of a tee matters only if
// cb does not get the same from its stdout.
func (b *builder) noteRelayed(words []string, sc scope) {
	name := slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }) + 1
	if path.Base(words[0]) == "tee" && name > 0 && sc.stdout.isNull() && !sc.stderr.isNull() {
		b.noteLog(&file{path: sc.env.resolve(words[name]), truncates: !hasOption(words, "a") && !slices.Contains(words, "--append")})
	}
	b.noteLog(sc.stdout)
}

// noteLog notes that errors go to a place, which is a log if cb can and may read it.
func (b *builder) noteLog(to *file) {
	if to == nil {
		return
	}
	to.hasErrors = true
	isKnown := slices.ContainsFunc(b.Logs, func(log Log) bool { return log.Path == to.path })
	if to.path != "" && !to.isDevice() && !isNamedLikeData(to.path) && !isKnown {
		b.Logs = append(b.Logs, Log{Path: to.path, truncates: to.truncates})
	}
}

// isNamedLikeData reports whether a file may be a dump or an archive that errors were mixed into.
func isNamedLikeData(name string) bool {
	const logs = " log err out txt "
	const data = " sql dump dmp pgdump bak backup rdb db sqlite ldif csv tsv json xml tar tgz tbz txz gz bz2 xz zst lz4 lzo zip 7z cpio gpg age enc img iso "
	parts := strings.Split(strings.ToLower(path.Base(name)), ".")
	return !strings.Contains(logs, " "+parts[len(parts)-1]+" ") &&
		slices.ContainsFunc(parts, func(part string) bool {
			return strings.Contains(data, " "+part+" ") && (len(parts) == 1 || part != parts[0])
		})
}

// Log is a file that a line's errors go to. The shell writes it, and cb only reads what is added.
type Log struct {
	Path      string
	truncates bool

	file   *os.File // as it was before the run; nil if there was none
	before fs.FileInfo
	end    []byte // its last bytes then, which are gone if it has been emptied
}

// Open comes before the run, and must be followed by Close.
func (l *Log) Open() {
	if l.file, l.before = openRegular(l.Path); l.file != nil {
		l.end = l.oldEnd()
	}
}

// oldEnd reads the place where the file ended before the run.
func (l *Log) oldEnd() []byte {
	const enough = 256
	return readEnd(l.file, 0, l.before.Size(), enough)
}

// Close ends what Open began.
func (l *Log) Close() { l.file.Close() }

// Added gives the last so many bytes that the run has added. The run may also have emptied the
// file, or put another in its place.
func (l *Log) Added(limit int) (text []byte) {
	if l.file != nil {
		if now, err := l.file.Stat(); err == nil && (now.Size() != l.before.Size() || !now.ModTime().Equal(l.before.ModTime())) {
			from := l.before.Size()
			if l.truncates || !bytes.Equal(l.oldEnd(), l.end) {
				from = 0
			}
			text = readEnd(l.file, from, now.Size(), limit)
		}
	}
	if file, now := openRegular(l.Path); file != nil {
		defer file.Close()
		if !os.SameFile(l.before, now) {
			text = append(text, readEnd(file, 0, now.Size(), limit)...)
		}
	}
	return text[max(len(text)-limit, 0):]
}

// IsOnFullDisk reports whether the log may lack what the run has tried to add.
func (l *Log) IsOnFullDisk() bool {
	var disk unix.Statfs_t
	return unix.Statfs(path.Dir(l.Path), &disk) == nil && disk.Blocks > 0 && int64(disk.Bavail) <= 0
}

func readEnd(file *os.File, from, size int64, limit int) []byte {
	from = max(from, size-int64(limit))
	text, _ := io.ReadAll(io.NewSectionReader(file, from, size-from)) // a part is better than nothing
	return text
}

// openRegular gives nil unless there is a regular file to read. Even to open a named pipe would
// disturb those who use it.
func openRegular(name string) (*os.File, fs.FileInfo) {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil
	}
	return file, info
}

// ReadSourced gives the code of a file that a line sources, or "".
func ReadSourced(name string) string {
	const limit = 1 << 20
	file, info := openRegular(name)
	if file == nil {
		return ""
	}
	defer file.Close()
	return string(readEnd(file, 0, min(info.Size(), limit), limit))
}
