package config

import (
	"errors"
	"math"
	"strings"
	"time"
	"unicode"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// maxTime keeps every sum of a time and a date within what the store can hold.
const maxTime = 36500 * 24 * time.Hour

// ParseTime reads a time such as 90s, 1h30m, "2 hours" or a number of seconds.
// "off" is 0.
func ParseTime(to *time.Duration, text string) error { return parseDuration(to, zeroIfOff(text)) }

// ParseLength reads a time that has to be more than 0.
func ParseLength(to *time.Duration, text string) error {
	if err := parseDuration(to, text); err != nil {
		return err
	}
	if *to == 0 {
		return errors.New("must be more than 0")
	}
	return nil
}

func parseDuration(to *time.Duration, text string) error {
	// Case matters nowhere else, but to systemd 6M is half a year.
	if number, ok := strings.CutSuffix(strings.TrimSpace(text), "M"); ok && !strings.ContainsFunc(number, unicode.IsLetter) {
		return hint.With(errors.New("could be minutes or months"), "write minutes as 6min, and months as days")
	}
	total, ok := nanoseconds(tidy(text))
	if !ok {
		return hint.With(errors.New("is not a time"), "write one like 90s, 5min, 1h30m or 2d")
	}
	if total > float64(maxTime) {
		return errors.New("is more than 100 years")
	}
	*to = time.Duration(math.Round(total))
	if total > 0 {
		*to = max(*to, 1) // a tiny time must not turn into "off"
	}
	return nil
}

func nanoseconds(text string) (total float64, ok bool) {
	if seconds, ok := decimal(text); ok {
		return seconds * float64(time.Second), seconds >= 0
	}
	for ok = text != ""; ok && text != ""; {
		var number, word string
		number, text = cutWhile(text, func(r rune) bool { return r == '.' || '0' <= r && r <= '9' })
		word, text = cutWhile(text, unicode.IsLetter)
		n, isNumber := decimal(number)
		total, ok = total+n*float64(unit(word)), isNumber && unit(word) > 0
	}
	return total, ok
}

// cutWhile splits off the leading characters that pass the test, and the spaces
// after them.
func cutWhile(text string, test func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, test)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

// unit gives 0 for an unknown word. Months and years have no one length.
func unit(word string) time.Duration {
	switch word {
	case "ns":
		return time.Nanosecond
	case "us", "µs":
		return time.Microsecond
	case "ms", "msec", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	case "w", "week", "weeks":
		return 7 * 24 * time.Hour
	}
	return 0
}

func parseCooldown(to *breaker.Cooldown, text string) error {
	*to = breaker.Cooldown{}
	if n, bare := decimal(tidy(text)); bare && n > 0 {
		return hint.With(errors.New("could be seconds or runs"), "write %ss or %[1]sruns", tidy(text))
	}
	if number, inRuns := strings.CutSuffix(strings.TrimSuffix(tidy(text), "s"), "run"); inRuns {
		return ParseCount(&to.Runs, number, 1, 1_000_000)
	}
	return ParseLength(&to.Time, text)
}

// parseWindow takes a bare number as runs, and a time only with its unit.
func parseWindow(to *breaker.WindowSize, text string) error {
	*to = breaker.WindowSize{}
	number := strings.TrimSuffix(strings.TrimSuffix(tidy(text), "runs"), "run")
	if _, bare := decimal(strings.TrimSpace(number)); bare {
		return ParseCount(&to.Runs, number, 1, breaker.MaxWindow)
	}
	return ParseLength(&to.Time, text)
}
