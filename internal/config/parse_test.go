package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
)

func TestTimes(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1h 30min": 90 * time.Minute, "1.5h": 90 * time.Minute, "1H30M": 90 * time.Minute,
		"2d": 48 * time.Hour, "5min": 5 * time.Minute, " 2 Hours ": 2 * time.Hour, "5\u00a0minutes": 5 * time.Minute,
		"1w": 168 * time.Hour, "300ms": 300 * time.Millisecond, "010": 10 * time.Second, ".5": time.Second / 2,
		"0": 0, "OFF": 0, "1e-20": 1,
	} {
		var got time.Duration
		if err := ParseTime(&got, text); err != nil || got != want {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "soon", "-1", "-1s", "1h30", "h", "1,5h", "1.2.3s", "1month", "1y", "NaN", "inf", "0x10", "1_0", "99999d", "1e400", "1:30"} {
		if ParseTime(new(time.Duration), text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestCooldowns(t *testing.T) {
	for text, want := range map[string]breaker.Cooldown{
		"1run": {Runs: 1}, "2 Runs": {Runs: 2}, "010runs": {Runs: 10}, "2s": {Time: 2 * time.Second},
	} {
		var got breaker.Cooldown
		if err := parseCooldown(&got, text); err != nil || got != want {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"2", "1.5", "0", "0s", "0runs", "1.5runs", "-1run", "runs", "off", "1h1run"} {
		if parseCooldown(new(breaker.Cooldown), text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func list(codes breaker.Codes) string {
	var items []string
	for code, in := range codes {
		if in {
			items = append(items, fmt.Sprint(code))
		}
	}
	return strings.Join(items, ",")
}

func TestCodeLists(t *testing.T) {
	for text, want := range map[string]string{"0,24": "0,24", " 3 - 5, 1 ": "1,3,4,5", "010": "10", "255-255": "255", "": "", "off": ""} {
		var got breaker.Codes
		if err := parseCodes(&got, text); err != nil || list(got) != want {
			t.Errorf("%q is %s, %v; want %s", text, list(got), err, want)
		}
	}
	for _, text := range []string{"256", "-1", "5-3", "1,,2", "1,", "1-", "1-2-3", "1 2", "x", "0x10", "1.0"} {
		if parseCodes(new(breaker.Codes), text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"1h30m", "2 hours", "1e9", ".5d", "36500d", "-0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got time.Duration
		if ParseTime(&got, text) != nil {
			return
		}
		if got < 0 || got > maxTime {
			t.Fatalf("%q is %v", text, got)
		}
		// Go cuts each fraction of a nanosecond, and cb rounds their sum.
		if want, err := time.ParseDuration(text); err == nil && (got-want).Abs() > time.Duration(len(text))+want>>48 {
			t.Fatalf("%q is %v, and to Go %v", text, got, want)
		}
	})
}

func FuzzCodes(f *testing.F) {
	f.Add("0,24, 64-78")
	f.Fuzz(func(t *testing.T, text string) {
		var got, again breaker.Codes
		if parseCodes(&got, text) == nil && (parseCodes(&again, list(got)) != nil || again != got) {
			t.Fatalf("%q is %s, which reads back as %s", text, list(got), list(again))
		}
	})
}
