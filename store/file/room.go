package file

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"cb/store"
)

// roomInHand is how much of the disk a state file has allocated past its last page, so that
// results and alerts can still be saved once the disk is full. bbolt grows its file sparsely,
// which sets nothing aside.
const roomInHand = 1 << 20

// allocated gives the bytes of the disk that a file has.
func allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

// keepRoom makes sure of the room in hand and so many bytes more. It returns the reason if the disk
// has too little, and nil where the file system cannot allocate ahead. Most calls find enough.
func (t *tx) keepRoom(extra int64) error {
	used, _ := t.pages.Room()
	if t.isDraft || allocated(t.info) >= used+roomInHand+extra {
		return nil
	}
	const step = 16 << 10 // so that not every new page takes another call
	return lackOfRoom(allocate(t.File, used, roomInHand+extra+step))
}

// writeWhatFits commits the writes. As room runs out, the optional ones go first, and then
// a change that the caller can make smaller.
func (t *tx) writeWhatFits() error {
	write := func(b *bolt.Tx) error { return applyAll(b, slices.Concat(t.writes, t.optional)) }
	leaveOut := func(cause error) {
		if t.optional != nil {
			t.optional, t.leftOut = nil, cause
		}
	}
	var extra int64
	for _, w := range t.optional {
		extra += int64(len(w.value))
	}
	if cause := t.keepRoom(extra); cause != nil {
		leaveOut(cause)
		if used, _ := t.pages.Room(); t.reducible && allocated(t.info) < used+roomInHand/2 {
			return fmt.Errorf("%w: %w", store.ErrNoRoom, cause)
		}
	}
	// A limit on size, or a file system that cannot allocate ahead, shows only in the attempt.
	err := t.update(write)
	cause := lackOfRoom(err)
	if cause == nil || t.db == nil {
		return err
	}
	leaveOut(cause)
	t.db.AllocSize = 0 // or bbolt would double the file to gain one page
	if err = t.update(write); lackOfRoom(err) != nil {
		return fmt.Errorf("%w: %w", store.ErrNoRoom, err)
	}
	return err
}

// lackOfRoom gives the cause of an error if that is a full disk or a limit on size, and
// otherwise nil. It goes by the text, which is all that bbolt keeps when growing the file fails.
func lackOfRoom(err error) error {
	for _, cause := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if err != nil && strings.HasSuffix(err.Error(), cause.Error()) {
			return cause
		}
	}
	return nil
}
