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

// The registry is an array of cells, one for each run that is going. A run's cb
// locks the first byte of its cell, so a cell that is full and not locked is a dead run's.
// The file is never synced.
//
// A cell begins with a summary, so that a call can pass over a thousand of them without
// decoding one. The encoded run follows. The summary of a free cell is all zeros.
const (
	cellSize    = 512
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

// registered is a run with the place of its registration.
type registered struct {
	breaker.Run
	cell int
}

func cellOffset(cell int) int64 { return int64(cell) * cellSize }

func writeCell(file *os.File, run *registered) error {
	value, err := format.EncodeRun(&run.Run)
	if err != nil {
		return err
	}
	s := summary{size: uint32(len(value)), circuit: nameHash(run.Circuit), pid: uint32(run.PID), alive: uint32(run.LastHeartbeat.Unix())}
	if len(value) > cellSize-summarySize || len(run.Locks) > len(s.locks) {
		return errors.New("the registration of the run is too long")
	}
	for i, id := range run.Locks {
		s.locks[i] = uint32(id)
	}
	cell := make([]byte, 0, cellSize)
	for _, word := range s.words() {
		cell = binary.LittleEndian.AppendUint32(cell, *word)
	}
	_, err = file.WriteAt(append(cell, value...)[:cellSize], cellOffset(run.cell))
	return err
}

func clearCell(file *os.File, cell int) error {
	_, err := file.WriteAt(make([]byte, cellSize), cellOffset(cell))
	return err
}

var errFreeCell = errors.New("the cell is free")

// readCell gives wire.ErrCorrupt for a cell that a power cut has left half written.
func readCell(file *os.File, cell int) (run registered, err error) {
	const tries = 3 // the owner may be writing at this very moment
	run.cell = cell
	for range tries {
		var data [cellSize]byte
		if _, err := file.ReadAt(data[:], cellOffset(cell)); err != nil && err != io.EOF {
			return run, err
		}
		size := binary.LittleEndian.Uint32(data[:])
		if size == 0 {
			return run, errFreeCell
		}
		run.Run, err = format.DecodeRun(data[summarySize:][:min(size, cellSize-summarySize)])
		if !errors.Is(err, wire.ErrCorrupt) {
			break
		}
	}
	return run, err
}

// readSummaries gives the summary of every cell.
func readSummaries(file *os.File, size int64) ([]summary, error) {
	const chunk = 64 * cellSize
	summaries := make([]summary, size/cellSize)
	buf := make([]byte, min(size, chunk))
	for i := range summaries {
		if cellOffset(i)%chunk == 0 {
			n, err := file.ReadAt(buf, cellOffset(i))
			if err != nil && err != io.EOF {
				return nil, err
			}
			clear(buf[n:])
		}
		for w, word := range summaries[i].words() {
			*word = binary.LittleEndian.Uint32(buf[int(cellOffset(i)%chunk)+4*w:])
		}
	}
	return summaries, nil
}
