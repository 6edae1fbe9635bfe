package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cb/internal/atomicfile"
)

// A mistake in a config file must not switch cb off. So a copy is kept whenever the file is found
// free of mistakes, and a command that the file would stop goes by that copy, with a warning.

// Mistakes checks every table, and gives an error for each that is wrong.
func (f *File) Mistakes() error {
	if f.mistake != nil || f.data == nil {
		return f.mistake
	}
	whole, err := f.source.parse(f.path, f.data, func(string) bool { return true })
	if err == nil {
		err = whole.checkServer()
	}
	if err == nil {
		_, err = whole.settings(nil, Circuit{Derived: true})
	}
	if err != nil {
		return err // it would be repeated for every circuit
	}
	const most = 20
	var mistakes []error
	for _, name := range whole.names {
		_, err := whole.settings(nil, Circuit{Name: name})
		if err != nil && len(mistakes) < most && !slices.ContainsFunc(mistakes, func(seen error) bool { return seen.Error() == err.Error() }) {
			mistakes = append(mistakes, err)
		}
	}
	return errors.Join(mistakes...)
}

// checkServer finds a store's URL that is malformed.
func (f *File) checkServer() error {
	if f.source.CheckServer == nil || !IsURL(f.store.text) {
		return nil
	}
	if err := f.source.CheckServer(f.store.text); err != nil {
		return fmt.Errorf("%s: %w", f.store.place(), err)
	}
	return nil
}

// KeepCopy keeps the file if it is free of mistakes, and otherwise gives those. Where no copy can
// be kept, cb does without.
func (f *File) KeepCopy() error {
	if err := f.Mistakes(); err != nil || f.data == nil {
		return err
	}
	if path, err := f.copyPath(); err == nil && !bytes.Equal(readPrivate(path), f.data) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = atomicfile.Write(path, f.data, 0o600)
	}
	return nil
}

// copyPath is in the caller's own folder, wherever the store is, since the file holds secrets.
func (f *File) copyPath() (string, error) {
	original, err := filepath.Abs(f.path.text)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(original))
	return f.source.InStateFolder(fmt.Sprintf("config-%x.toml", sum[:8]))
}

// readPrivate gives nil unless the file is one that nobody else could have read or written.
func readPrivate(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize))
	if err != nil {
		return nil
	}
	return data
}

// lastGood gives the copy to go by in place of a file that has this mistake, or nil. A file with no
// data is one that could not be read.
func (f *File) lastGood(mistake error) *File {
	if f.mistake != nil {
		return nil
	}
	path, err := f.copyPath()
	data := readPrivate(path)
	if err != nil || data == nil || bytes.Equal(data, f.data) || f.data != nil && f.Mistakes() == nil { // then a flag is to blame
		return nil
	}
	good, err := f.source.parse(f.path, data, func(string) bool { return true })
	if err != nil {
		return nil
	}
	good.data, good.mistake = f.data, mistake
	return good
}

// orLastGood works out settings from the file or, if a mistake in it prevents that, from its copy.
func (f *File) orLastGood(from func(*File) (*Settings, error)) (*Settings, error) {
	s, err := from(f)
	if err == nil || f.data == nil {
		return s, err
	}
	if good := f.lastGood(err); good != nil {
		if s, copyErr := from(good); copyErr == nil {
			return s, nil
		}
	}
	return nil, err
}

// lacksNewTable reports whether this is a copy, and the file itself has a table for the circuit
// that the copy lacks. That file may not parse, so it goes by the lines that look like headers. A
// pattern's table counts only if it has a lock, since one such as "*" would stop every job.
func (f *File) lacksNewTable(circuit Circuit) bool {
	if f.mistake == nil {
		return false
	}
	isNew := func(table string) bool {
		_, has := f.circuits[table]
		return !has && circuit.takes(table)
	}
	var table string
	for line := range strings.Lines(string(f.data)) {
		if header, _, _ := strings.Cut(strings.TrimSpace(line), "]"); strings.HasPrefix(header, "[") {
			header = strings.Trim(header, "[ \t")
			table = strings.Trim(header[strings.IndexAny(header, ". ")+1:], quotesAndBlanks+".") // the first word may be misspelt, or left out
		}
		if isNew(table) && (table == circuit.Name && table != defaultsTable || seemsToLock(line)) {
			return true
		}
	}
	broken, _ := f.source.parse(f.path, f.data, func(table string) bool { return table == circuit.Name && isNew(table) })
	return len(broken.names) > 0
}

// seemsToLock takes a line that may not parse.
func seemsToLock(line string) bool {
	key, value, _ := strings.Cut(line, "=")
	value, _, _ = strings.Cut(value, "#")
	key, value = canonical(strings.Trim(key, quotesAndBlanks)), strings.ToLower(strings.Trim(value, quotesAndBlanks))
	return (key == "lock" || key == "no-overlap") && !slices.Contains([]string{"", "off", "false", "[]"}, value)
}

const quotesAndBlanks = "\"'“” \t\r\n"
