package file

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"cb/internal/breaker"
	"cb/store/internal/format"
	"cb/store/internal/wire"
)

// The file of marks is an array of slots, one for each run that is going. A run's cb
// locks the first byte of its slot, so a slot that is full and not locked is a dead run's.
// The file is never synced.
//
// A slot begins with a summary, so that a call can pass over a thousand of them without
// decoding one. The encoded run follows. The summary of a free slot is all zeros.
const (
	slotSize    = 512
	summarySize = 24
)

type summary struct {
	size    uint32 // of the encoded run
	circuit uint32 // nameHash of its name
	locks   [2]uint32
	pid     uint32
	alive   uint32 // in seconds since 1970
}

func (s *summary) words() []*uint32 {
	return []*uint32{&s.size, &s.circuit, &s.locks[0], &s.locks[1], &s.pid, &s.alive}
}

func nameHash(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

func (s *summary) mayHaveLock(id uint64) bool { return slices.Contains(s.locks[:], uint32(id)) }

// slotted is a run with the place of its mark.
type slotted struct {
	breaker.Run
	slot int
}

func slotOffset(slot int) int64 { return int64(slot) * slotSize }

func writeSlot(file *os.File, run *slotted) error {
	value, err := format.EncodeRun(&run.Run)
	if err != nil {
		return err
	}
	s := summary{size: uint32(len(value)), circuit: nameHash(run.Circuit), pid: uint32(run.PID), alive: uint32(run.LastHeartbeat.Unix())}
	if len(value) > slotSize-summarySize || len(run.Locks) > len(s.locks) {
		return errors.New("the mark of the run is too long")
	}
	for i, id := range run.Locks {
		s.locks[i] = uint32(id)
	}
	slot := make([]byte, 0, slotSize)
	for _, word := range s.words() {
		slot = binary.LittleEndian.AppendUint32(slot, *word)
	}
	_, err = file.WriteAt(append(slot, value...)[:slotSize], slotOffset(run.slot))
	return err
}

func clearSlot(file *os.File, slot int) error {
	_, err := file.WriteAt(make([]byte, slotSize), slotOffset(slot))
	return err
}

var errFreeSlot = errors.New("the slot is free")

// readSlot gives wire.ErrCorrupt for a slot that a power cut has left half written.
func readSlot(file *os.File, slot int) (run slotted, err error) {
	const tries = 3 // the owner may be writing at this very moment
	run.slot = slot
	for range tries {
		var data [slotSize]byte
		if _, err := file.ReadAt(data[:], slotOffset(slot)); err != nil && err != io.EOF {
			return run, err
		}
		size := binary.LittleEndian.Uint32(data[:])
		if size == 0 {
			return run, errFreeSlot
		}
		run.Run, err = format.DecodeRun(data[summarySize:][:min(size, slotSize-summarySize)])
		if !errors.Is(err, wire.ErrCorrupt) {
			break
		}
	}
	return run, err
}

// readSummaries gives the summary of every slot.
func readSummaries(file *os.File, size int64) ([]summary, error) {
	const chunk = 64 * slotSize
	summaries := make([]summary, size/slotSize)
	buf := make([]byte, min(size, chunk))
	for i := range summaries {
		if slotOffset(i)%chunk == 0 {
			n, err := file.ReadAt(buf, slotOffset(i))
			if err != nil && err != io.EOF {
				return nil, err
			}
			clear(buf[n:])
		}
		for w, word := range summaries[i].words() {
			*word = binary.LittleEndian.Uint32(buf[int(slotOffset(i)%chunk)+4*w:])
		}
	}
	return summaries, nil
}
