package cmd

import (
	"errors"
	"strings"
	"time"

	"cb/internal/config"
	"cb/internal/hint"
	"cb/internal/view/past"
)

// parseWhen reads a length of time, a date, or a date with a time. One with no zone is local.
func parseWhen(to *past.When, text string) error {
	// No length of time has a dash or a colon after a digit.
	moment := strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if strings.IndexAny(moment, "-:/") <= 0 || strings.Contains(moment, "E-") {
		return config.ParseLength(&to.Ago, text)
	}
	moment = strings.Replace(moment, "T", " ", 1)
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, "2006-01-02 15:04Z07:00", time.DateTime + "Z07:00"} {
		if at, err := time.ParseInLocation(layout, moment, time.Local); err == nil {
			to.At, to.IsDate = at, layout == time.DateOnly
			return nil
		}
	}
	return hint.With(errors.New("is not a date or a time"), "write one like 7d, 2027-03-01, '2027-03-01 04:00' or 2027-03-01T04:00:00Z")
}
