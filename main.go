// The runtime's work at start-up for a long-lived server is of no use here.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Cb is a circuit breaker for commands. It runs a command, remembers how it ended,
// and skips it for a while when it keeps failing.
package main

import (
	"os"

	"cb/cmd"
)

func main() { os.Exit(cmd.Main()) }
