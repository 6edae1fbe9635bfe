package cmd

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in a release, and never by cb.
var release string

// version is the release, or else what the go command noted: the tag or commit
// that it built from, or "(devel)" if it could not tell.
func version() string {
	name := release
	if info, ok := debug.ReadBuildInfo(); ok && name == "" {
		name = info.Main.Version
	}
	return fmt.Sprintf("%s (%s %s/%s)", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
