package e2e

import (
	"os"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

var (
	must  = testbed.Must
	until = testbed.Until
)

func TestMain(m *testing.M) {
	if os.Getenv("AS_SIGNAL_LOGGER") != "" {
		logSignals()
		return
	}
	rig.Main(m)
}
