package bench

import (
	"flag"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

var (
	must  = testbed.Must
	until = testbed.Until
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() != "" {
		rig.Main(m)
	} else {
		m.Run() // with no need to build cb
	}
}
