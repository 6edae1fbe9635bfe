package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTranslate(t *testing.T) {
	cronie := Dialect{Random: true, SundayLast: true}
	busyBox := Dialect{Wraps: true, StepIgnored: true, DaysFromZero: true, SevenIsAll: true, EitherDay: true}
	bsd := Dialect{StepToEnd: true, Intervals: true}
	for _, test := range []struct {
		dialect    Dialect
		text, want string
	}{
		{Dialect{}, "*/5 22-2 */2 Jan Mon-Fri,7", "*/5 22-2 */2 Jan Mon-Fri,7"},
		{Dialect{}, "0~30 4 * * *", "error"},
		{Dialect{}, "5/10 4 * * *", "error"},
		{Dialect{}, "@300", "error"},
		{Dialect{}, "@reboot", "@reboot"},
		{cronie, "0~30 4 * * *", "0 4 * * * +30m0s"},
		{cronie, "~ 1~5 * * *", "0 1 * * * +4h59m0s"},
		{cronie, "*/20,50~ 4 * * *", "*/20,50 4 * * * +9m0s"},
		{cronie, "0 4 * * Mon~Wed", "0 4 * * 1 +48h0m0s"},
		{cronie, "0 4 30~31 * *", "0 4 30 * * +768h0m0s"},
		{cronie, "30~0 4 * * *", "error"},
		{cronie, "0 4 * * Fri-Sun", "0 4 * * 5-7"},
		{cronie, "0 4 * * Fri-Mon", "0 4 * * Fri-Mon"},
		{busyBox, "*/5 4 * * Mon-Fri", "*/5 4 * * Mon-Fri"},
		{busyBox, "50-10/10 22-2 * Nov-Feb *", "0,10,50 0-2,22-23 * 1-2,11-12 *"},
		{busyBox, "5/10 4 * * Sat-Mon", "5 4 * * 0-1,6"},
		{busyBox, "0 4 */10 * *", "0 4 10,20,30 * *"},
		{busyBox, "0 4 30-2 * *", "0 4 1-2,30-31 * *"},
		{busyBox, "0 4 * * 7", "0 4 * * *"},
		{busyBox, "0 4 1 * 0-6", "0 4 1 * *"},
		{busyBox, "0 4 1 * */3", "0 4 1 * 0,3,6"},
		{bsd, "5/20 4 * * *", "5,25,45 4 * * *"},
		{bsd, "@every_minute", "* * * * *"},
		{bsd, "@300", "every 5m0s"},
		{bsd, "@0", "error"},
	} {
		times, err := test.dialect.Translate(test.text)
		got := strings.TrimSuffix(fmt.Sprintf("%s +%v", times.Fields, times.Spread), " +0s")
		if err != nil {
			got = "error"
		} else if times.Every > 0 {
			got = fmt.Sprint("every ", times.Every)
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.text, got, test.want)
		}
	}
}

func TestTimesThatTheClocksSkip(t *testing.T) {
	berlin, err := LoadZone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	before := time.Date(2031, 3, 29, 12, 0, 0, 0, berlin)
	for fields, want := range map[string]string{
		"30 2 * * *":   "30 2 * * * unless skipped: Mar 31 02:30",
		"0 2,4 * * *":  "0 2,4 * * * unless skipped: Mar 30 04:00",
		"0 3 * * *":    "0 3 * * *: Mar 30 03:00",
		"*/30 2 * * *": "*/30 2 * * *: Mar 31 02:00",
	} {
		text := WithoutCatchUp(fields, berlin, before)
		c, err := Parse(InZone(text, "Europe/Berlin"))
		if got := text + ": " + c.Next(before, time.UTC).Format("Jan 2 15:04"); err != nil || got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
		if later := WithoutCatchUp(fields, berlin, before.AddDate(0, 0, 2)); later != text {
			t.Errorf("%s is %s once the clocks have jumped", text, later)
		}
		if got := WithoutCatchUp(fields, time.UTC, before); got != fields {
			t.Errorf("in UTC, %s is %s", fields, got)
		}
	}
}
