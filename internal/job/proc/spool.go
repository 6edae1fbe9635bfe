package proc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// spool holds output in the order in which it arrived: the first of it in memory, and the rest
// in a file that has no name. Each chunk follows a head: its stream in one byte, and its length in four.
type spool struct {
	memory   []byte
	inMemory int // bytes of output, without the heads

	file    *os.File // made for the first chunk that does not fit in memory
	size    int64
	limit   int64 // 0 if the disk does not say how much it has
	readers atomic.Int32
}

const (
	memoryLimit = 1 << 20
	headSize    = 5
	headRoom    = 64 // what a buffer leaves free in front of its chunk
)

// paddingFor gives the bytes between a head and its chunk. A large chunk is kept aligned,
// in memory and in the file, which makes the kernel's copies much quicker.
func paddingFor(size int) int {
	if size < 1024 {
		return 0
	}
	return headRoom - headSize
}

// add takes a chunk that follows headRoom free bytes. After an error the spool still
// has all the earlier chunks.
func (s *spool) add(stream int, framed []byte) error {
	size := len(framed) - headRoom
	framed = framed[headRoom-headSize-paddingFor(size):]
	framed[0] = byte(stream)
	binary.BigEndian.PutUint32(framed[1:], uint32(size))
	if s.file != nil || s.inMemory+size > memoryLimit {
		return s.write(framed)
	}
	s.memory, s.inMemory = append(s.memory, framed...), s.inMemory+size
	return nil
}

func (s *spool) write(framed []byte) (err error) {
	if s.file == nil {
		if s.file, err = CreateUnnamed(); err != nil {
			return err
		}
		var disk unix.Statfs_t
		if unix.Fstatfs(int(s.file.Fd()), &disk) == nil && disk.Blocks > 0 {
			s.limit = max(int64(disk.Bavail)*int64(disk.Bsize)/2, 1) //nolint:unconvert // the types differ between systems
		}
	}
	if s.limit > 0 && s.size+int64(len(framed)) > s.limit {
		return errors.New("it would take more than half of the free space in " + os.TempDir())
	}
	if _, err := s.file.Write(framed); err != nil {
		return err
	}
	s.size += int64(len(framed))
	return nil
}

// spoolReader reads the chunks of some streams. When the last reader of a spool is
// closed, its room on the disk is given back.
type spoolReader struct {
	spool  *spool
	chunks *bufio.Reader
	wanted func(stream int) bool
	left   int // of the current chunk
}

func (s *spool) reader(wanted func(stream int) bool) io.ReadCloser {
	s.readers.Add(1)
	all := io.MultiReader(bytes.NewReader(s.memory), io.NewSectionReader(s.file, 0, s.size))
	return &spoolReader{spool: s, chunks: bufio.NewReaderSize(all, 64<<10), wanted: wanted}
}

func (r *spoolReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if r.left == 0 {
			err = r.nextChunk()
			continue
		}
		var read int
		read, err = r.chunks.Read(p[n:min(n+r.left, len(p))])
		n, r.left = n+read, r.left-read
	}
	return n, err
}

func (r *spoolReader) nextChunk() error {
	var head [headSize]byte
	if _, err := io.ReadFull(r.chunks, head[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(head[1:]))
	skipped := paddingFor(size) + size
	if r.wanted(int(head[0])) {
		r.left, skipped = size, paddingFor(size)
	}
	_, err := r.chunks.Discard(skipped)
	return err
}

func (r *spoolReader) Close() error {
	if r.spool.readers.Add(-1) > 0 || r.spool.file == nil {
		return nil
	}
	return r.spool.file.Close()
}

// CreateUnnamed makes a temporary file that has a name only for a moment.
func CreateUnnamed() (*os.File, error) {
	file, err := os.CreateTemp("", "cb-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
