package early

import (
	"os"
	"syscall"
)

// systemSignals are those that not every system has.
var systemSignals = []os.Signal{syscall.SIGPWR}
