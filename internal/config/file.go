package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"cb/internal/hint"
)

const maxFileSize = 1 << 20

// Source is what leads to a config file: a command line, and its environment.
type Source struct {
	Flags  Flags
	Getenv func(name string) string
	// CheckServer says what is wrong with the URL of a store. It may be nil.
	CheckServer func(url string) error
}

// File is what a config file says. If there is no file, it says nothing.
type File struct {
	source  Source
	data    []byte // the file as it is; nil if there is none
	mistake error  // if set, what follows is from the last copy that had none

	path     value
	store    value
	host     value // whole-host
	defaults section
	circuits map[string]section
	names    []string // of the circuits' tables, in the file's order
	patterns []string // those of them that are patterns
}

// section is one table. Its mistake stops only the calls that it applies to.
type section struct {
	values  layer
	problem error
	header  int // the line that began it
}

// Path gives the config file that Open would read, or "" if there is no home to find it in.
func (src Source) Path() string {
	path, _, _ := src.locate()
	return path.text
}

func (src Source) locate() (path value, named bool, err error) {
	if path, named = src.chosen(FileFlag, "CB_CONFIG"); named {
		path.text, err = expandHome(src.Getenv, path.text)
	} else {
		path.source = fromDefault
		path.text, err = defaultPath(src.Getenv, "XDG_CONFIG_HOME", ".config", "config.toml")
		if os.Geteuid() == 0 && (err != nil || !exists(path.text)) {
			path.text, err = HostFile, nil
		}
	}
	return path, named, err
}

// Open finds and reads the config file, with all its tables.
func (src Source) Open() (*File, error) { return src.open(func(string) bool { return true }) }

// Path gives where the file is, or would be.
func (f *File) Path() string { return f.source.Path() }

// With gives the same file for a command that has another environment.
func (f *File) With(getenv func(name string) string) *File {
	other := *f
	other.source.Getenv = getenv
	return &other
}

// open keeps only the tables that are wanted.
func (src Source) open(wanted func(circuit string) bool) (*File, error) {
	path, named, err := src.locate()
	if err != nil && !named {
		return &File{source: src}, nil // with no home, there is no default file
	}
	var data []byte
	if err == nil {
		data, err = readLimited(path.text)
	}
	f := &File{source: src, path: path}
	switch {
	case named && IsURL(path.text):
		return nil, hint.With(path.errorf("is not a file"), "a server's URL goes after --store")
	case err != nil && named && isAbsent(path.text, err):
		return nil, fmt.Errorf("%s: %w", path.place(), err)
	case err != nil && isAbsent(path.text, err):
		path.text += " (not found)"
		return &File{source: src, path: path}, nil
	case err != nil && named:
		err = fmt.Errorf("%s: %w", path.place(), err)
	case err != nil:
		err = fmt.Errorf("the config file: %w", err)
	default:
		f, err = src.parse(path, data, wanted)
	}
	if _, overridden := src.chosen(Store, "CB_STORE"); err == nil && !overridden {
		err = f.checkServer()
	}
	if err == nil {
		return f, nil
	}
	if good := f.lastGood(err); good != nil {
		return good, nil
	}
	return nil, err
}

// parse gives what it has read, even beside an error.
func (src Source) parse(path value, data []byte, wanted func(circuit string) bool) (*File, error) {
	f := &File{source: src, data: data, path: path, circuits: map[string]section{}}
	// Inside a multi-line string the parser would keep the CR, and a shell would trip on it.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	return f, f.read(data, wanted)
}

func readLimited(path string) ([]byte, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return data, err
}

// isAbsent tells a missing file from one that cannot be read. A home that the user
// may not enter, as after `su` without a login, holds no file of theirs.
func isAbsent(path string, err error) bool {
	if errors.Is(err, fs.ErrPermission) {
		_, statErr := os.Lstat(path)
		return statErr != nil
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
