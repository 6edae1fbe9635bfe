package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// Each parser stores what it has read, or says what is wrong in words that follow
// the quoted text. Letter case and outer spaces never matter.

func tidy(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// IsOff reports whether a value is "off", in any case.
func IsOff(text string) bool { return tidy(text) == "off" }

func zeroIfOff(text string) string {
	if IsOff(text) {
		return "0"
	}
	return text
}

// checkPath catches the next word taken for a path, as in `--store $UNSET -- job`.
func checkPath(_ *Settings, text string) error {
	switch {
	case text == "":
		return errors.New("is empty")
	case text[0] == '-':
		return hint.With(errors.New(`begins with "-"`), "put the path right after the flag")
	}
	return nil
}

// ParseCount reads a decimal number, so 010 is ten.
func ParseCount(to *int, text string, least, most int) error {
	n, err := strconv.Atoi(tidy(text))
	if err != nil || n < least || n > most {
		return fmt.Errorf("is not a whole number from %d to %d", least, most)
	}
	*to = n
	return nil
}

// ParseCode reads an exit code.
func ParseCode(to *int, text string) error { return ParseCount(to, text, 0, 255) }

// decimal is ParseFloat without its NaN, infinities, hex and underscores.
func decimal(text string) (float64, bool) {
	if strings.Trim(text, "0123456789.+-e") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil
}

func parseShare(to *float64, text string) error {
	number, percent := strings.CutSuffix(tidy(zeroIfOff(text)), "%")
	share, ok := decimal(strings.TrimSpace(number))
	if percent {
		share /= 100
	}
	if !ok || share < 0 || share > 1 {
		return hint.With(errors.New("is not a share from 0 to 1"), "write 0.6 or 60%%")
	}
	*to = share
	return nil
}

func parseFactor(to *float64, text string) error {
	factor, ok := decimal(tidy(text))
	if !ok || factor < 1 {
		return hint.With(errors.New("is not a number of at least 1"), "2 doubles the wait, and 1 keeps it fixed")
	}
	*to = factor
	return nil
}

func parseSwitch(to *bool, text string) error {
	switch tidy(text) {
	case "true", "yes", "on", "1":
		*to = true
	case "false", "no", "off", "0":
		*to = false
	default:
		return errors.New("is neither true nor false")
	}
	return nil
}

// parseCodes reads a list of codes and ranges. An empty one undoes an inherited list.
func parseCodes(to *breaker.Codes, text string) error {
	*to = breaker.Codes{}
	text = tidy(text)
	if text == "" || text == "off" {
		return nil
	}
	for item := range strings.SplitSeq(text, ",") {
		from, until, isRange := strings.Cut(item, "-")
		if !isRange {
			until = from
		}
		var first, last int
		if ParseCode(&first, from) != nil || ParseCode(&last, until) != nil || first > last {
			return hint.With(errors.New("is not a list of exit codes from 0 to 255"), "write codes and rising ranges, as in 0,24,64-78")
		}
		for code := first; code <= last; code++ {
			to[code] = true
		}
	}
	return nil
}

func parseChoice[T ~string](to *T, text string, choices []string) error {
	if !slices.Contains(choices, tidy(text)) {
		last := len(choices) - 1
		return hint.Near(fmt.Errorf("is not %s or %s", strings.Join(choices[:last], ", "), choices[last]), text, choices)
	}
	*to = T(tidy(text))
	return nil
}

// parseKeep leaves an empty value for reconcile to settle.
func parseKeep(choices []string) func(*Settings, string) error {
	return func(s *Settings, text string) error {
		s.Keep = ""
		if text == "" && s.inForce[keepOutput].source != fromFlag {
			return nil
		}
		if IsOff(text) {
			text = string(KeepNone)
		}
		return parseChoice(&s.Keep, text, choices)
	}
}

// parseSignal reads INT, SIGINT, int or 2.
func parseSignal(to *syscall.Signal, text string) error {
	const highest = 64
	var number int
	if ParseCount(&number, text, 1, highest) != nil {
		number = int(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(tidy(text)), "SIG")))
	}
	*to = syscall.Signal(number)
	if number == 0 {
		return hint.With(errors.New("is not a signal"), "write a name or a number, such as INT or 2")
	}
	return nil
}

func parseQuiet(to *Show, text string) error {
	var on bool
	err := parseSwitch(&on, text)
	*to = ShowAll
	if on {
		*to = ShowFailures
	}
	return err
}

// parseShell takes a command line. An empty one, or "off", undoes an inherited one.
func parseShell(to *string, text string) error {
	switch {
	case strings.HasPrefix(text, "-"):
		return hint.With(errors.New("is not a shell command"), "put the command right after the flag, in quotes")
	case strings.ContainsRune(text, 0):
		return errors.New("has a NUL")
	case tidy(text) == "", IsOff(text):
		text = ""
	}
	*to = text
	return nil
}

// parseFailOn reads a list of regular expressions. An empty one discards those before it.
func parseFailOn(s *Settings, text string) error {
	s.FailOn = nil
	for expression := range strings.SplitSeq(text, listSeparator) {
		if expression == "" {
			s.FailOn = nil
			continue
		}
		compiled, err := regexp.Compile(expression)
		if err != nil {
			cause := strings.TrimPrefix(err.Error(), "error parsing regexp: ")
			return hint.With(fmt.Errorf("is not a regular expression: %.200s", cause), `put a \ before a character such as ( that stands for itself`)
		}
		s.FailOn = append(s.FailOn, compiled)
	}
	return nil
}
