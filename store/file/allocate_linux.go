package file

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate takes room on the disk for a range of a file, and changes neither its size nor its contents.
func allocate(file *os.File, offset, length int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, length)
}
