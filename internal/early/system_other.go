//go:build !linux

package early

import "os"

var systemSignals []os.Signal
