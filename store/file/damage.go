package file

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cb/store"
	"cb/store/internal/pages"
)

// mend sets a damaged file aside and puts what can be salvaged in its place. It returns the
// warning to give. The new store is made apart, and takes over in one step, so a kill leaves
// either that or the damaged file.
func (s *Store) mend(damaged *lockedFile, damage error) (warning, _ error) {
	remains, err := pages.Salvage(damaged, damaged.info.Size())
	if err != nil {
		return nil, err
	}
	found, err := takeStock(remains)
	if err != nil {
		return nil, err
	}
	aside := damaged.Name() + ".damaged-" + now().Format("20060102T150405.000000000Z")
	warning = fmt.Errorf("%w; moved it to %s; %s", damage, filepath.Base(aside), found)

	fresh, err := s.rebuild(damaged, found, warning)
	if lackOfRoom(err) != nil && remains.Size > 0 && hasOneName(damaged.info) {
		// This is what the room in hand is for.
		if damaged.Truncate(min(remains.Size, damaged.info.Size())) == nil {
			fresh, err = s.rebuild(damaged, found, warning)
		}
	}
	if err != nil {
		return nil, err
	}
	defer fresh.discard()
	return warning, fresh.takeOver(damaged, remains, aside)
}

// rebuild makes the new store beside the damaged one.
func (s *Store) rebuild(damaged *lockedFile, found *stock, warning error) (_ *tx, err error) {
	path := damaged.Name() + ".salvaging"
	_ = os.Remove(path) // a kill may have left it
	file, err := createLike(path, damaged.info)
	if err != nil {
		return nil, err
	}
	t := &tx{lockedFile: &lockedFile{File: file}, store: s, isDraft: true}
	defer func() {
		if err != nil {
			t.discard()
		}
	}()
	if err := t.initialise(); err != nil {
		return nil, err
	}
	t.db.NoSync, t.db.AllocSize = true, 0
	if err := found.copyTo(t); err != nil {
		return nil, err
	}
	if err := t.reopen(); err != nil {
		return nil, err
	}
	if s.options.AfterDamage == nil {
		return t, nil
	}
	return t, t.note(s.options.AfterDamage(warning.Error()))
}

// note applies the change that tells of the damage. If its op fails, the salvage goes on without it.
func (t *tx) note(change store.Change) error {
	c, err := t.circuit(change.Name)
	ev, opErr := store.Try(&c, change.Op, t.store.options.Clock())
	if errors.Join(err, opErr) != nil || !ev.Changed {
		return nil
	}
	if err := t.save(&ev, nil, nil); err != nil {
		return err
	}
	return t.reopen()
}

// takeOver makes a rebuilt store the state file, and keeps the damaged contents under another name.
//
// It copies and overwrites the state file, which so stays the one that a container may have
// mounted. It renames only if there is no room for that, or if the file has another name,
// under which it may be more than cb's to overwrite.
func (t *tx) takeOver(damaged *lockedFile, remains *pages.Remains, aside string) error {
	size, _ := t.pages.Room()
	copied := hasOneName(damaged.info) && damaged.copyTo(aside) == nil
	if copied && t.pages.Replace(damaged.File, remains) == nil {
		_ = allocate(damaged.File, size, roomInHand) // the next commit tries again
		return nil
	}
	if err := t.Sync(); err != nil {
		return err
	}
	if !copied {
		if err := os.Link(damaged.Name(), aside); err != nil {
			return err
		}
	}
	if err := os.Rename(t.Name(), damaged.Name()); err != nil {
		_ = os.Remove(aside) // or each call would leave another
		return err
	}
	syncFolder(aside)
	return nil
}

// discard closes a rebuilt store, and removes it unless it has become the state file.
func (t *tx) discard() {
	_ = os.Remove(t.Name())
	t.close()
}

// copyTo makes a durable copy, which has its name only once it is whole.
func (l *lockedFile) copyTo(path string) error {
	partial := l.Name() + ".copying"
	_ = os.Remove(partial) // a kill may have left it
	file, err := createLike(partial, l.info)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.NewSectionReader(l, 0, l.info.Size()))
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
		return err
	}
	syncFolder(path)
	return nil
}
