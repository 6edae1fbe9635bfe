package call

import (
	"fmt"
	"testing"
	"time"
)

func TestSimilarNamesAreSpreadOverTheWholeSplay(t *testing.T) {
	const names, parts = 1000, 10
	var byHost, byCircuit [parts]int
	for i := range names {
		similar := fmt.Sprintf("web%03d", i)
		byHost[shareOf(parts*time.Minute, similar, "backup")/time.Minute]++
		byCircuit[shareOf(parts*time.Minute, "host", similar)/time.Minute]++
	}
	for minute := range parts {
		if min(byHost[minute], byCircuit[minute]) < 70 || max(byHost[minute], byCircuit[minute]) > 130 {
			t.Fatalf("the calls in each minute are %v by host and %v by circuit", byHost, byCircuit)
		}
	}
}

// A host must keep its place across calls and releases, or its job would lose its even pace.
func TestTheShareOfASplayIsFixed(t *testing.T) {
	if got := shareOf(time.Hour, "web1", "backup").Truncate(time.Second); got != 2815*time.Second {
		t.Errorf("the share is %v", got)
	}
}
