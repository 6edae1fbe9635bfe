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
	"cb/store"
)

const maxFileSize = 1 << 20

// file is what a config file says. The zero value is no file.
type file struct {
	path     value
	store    value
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

// openFile finds and reads the config file, keeping the circuits that are wanted.
func openFile(flags Flags, wanted func(circuit string) bool) (*file, error) {
	path, named := chosen(flags, File, "CB_CONFIG")
	var err error
	if named {
		path.text, err = expandHome(path.text)
	} else {
		path.source = fromDefault
		path.text, err = defaultPath("XDG_CONFIG_HOME", ".config", "config.toml")
	}
	if err != nil && !named {
		return &file{}, nil // with no home, there is no default file
	}
	var data []byte
	if err == nil {
		data, err = readLimited(path.text)
	}
	switch {
	case named && store.IsURL(path.text):
		return nil, hint.With(path.errorf("is not a file"), "a server's URL goes after --store")
	case err != nil && named:
		return nil, fmt.Errorf("%s: %w", path.place(), err)
	case err != nil && isAbsent(path.text, err):
		path.text += " (not found)"
		return &file{path: path}, nil
	case err != nil:
		return nil, fmt.Errorf("the config file: %w", err)
	}
	f := &file{path: path, circuits: map[string]section{}}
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
