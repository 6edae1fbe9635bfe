package human

import (
	"testing"
	"time"
)

func TestLengths(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0ms", 12 * time.Millisecond: "12ms", 1240 * time.Millisecond: "1.2s", 42 * time.Second: "42s",
		59900 * time.Millisecond: "1m", 90 * time.Second: "1m30s", time.Hour - 1: "1h", 150 * time.Minute: "2h30m",
		day - 1: "1d", 50 * time.Hour: "2d2h",
	} {
		if got := Length(d); got != want {
			t.Errorf("%v reads %s, want %s", d, got, want)
		}
	}
}

func TestACutSplitsNoCharacter(t *testing.T) {
	if head, tail := Head("néé", 4), Tail("néé", 3); head != "né" || tail != "é" {
		t.Errorf("got %q and %q", head, tail)
	}
}
