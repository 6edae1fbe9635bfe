package proc

import (
	"os"
	"os/exec"
)

// IsSelf reports whether a path, or a name that is looked for in PATH, leads to this very program.
func IsSelf(program string) bool {
	path, err := exec.LookPath(program)
	if err != nil {
		return false
	}
	self, _ := os.Executable() // a file that cannot be found is the same as no other
	named, _ := os.Stat(path)
	running, _ := os.Stat(self)
	return os.SameFile(named, running)
}
