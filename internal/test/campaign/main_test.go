package campaign

import (
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

var (
	must  = testbed.Must
	until = testbed.Until
)

func TestMain(m *testing.M) { rig.Main(m) }
