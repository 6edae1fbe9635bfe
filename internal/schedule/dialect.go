package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"cb/internal/hint"
)

// Dialect is how a cron's time fields differ from Debian's, which is the zero value.
type Dialect struct {
	Random       bool // A~B is one number of that range, which cron picks
	SundayLast   bool // a range of weekdays may end in Sunday as 0, as in Mon-Sun
	Wraps        bool // a backward range goes on past the field's end
	StepToEnd    bool // 5/10 is 5-59/10
	StepIgnored  bool // 5/10 is 5
	DaysFromZero bool // the days of the month begin at 0, so */2 is the even ones
	SevenIsAll   bool // 7 as a weekday means every day
	EitherDay    bool // if both day fields leave something out, one match is enough, even after a "*"
	Intervals    bool // @every_minute, @every_second and @SECONDS
}

// Times is when a line runs, in terms that are the same for every cron.
type Times struct {
	Fields string        // for Parse; "" if it has an interval instead
	Every  time.Duration // from the end of one run to the next
	Spread time.Duration // how long after a time of Fields the cron may have chosen to run it
}

// Translate reads a line's times as this cron does. What means the same to Debian's cron stays
// as it is written. The errors are those of Parse, but @reboot is none.
func (d Dialect) Translate(text string) (Times, error) {
	parts := splitFields(text)
	if len(parts) != len(fields) {
		return d.translateWord(text)
	}
	var times Times
	var items [len(fields)][]item
	var leavesOut [len(fields)]bool
	for i, f := range fields {
		var all set
		var spread time.Duration
		for text := range strings.SplitSeq(parts[i], ",") {
			it, err := d.readItem(i, text)
			if err != nil {
				return Times{}, FieldError{i, err}
			}
			items[i], all, spread = append(items[i], it), all|it.numbers, max(spread, it.spread)
		}
		times.Spread += spread
		low, high := d.cycle(i)
		whole := stepped(low, high, 1)
		leavesOut[i] = all&whole != whole
		parts[i] = f.write(items[i], false)
	}
	if d.EitherDay {
		for _, i := range []int{dayField, weekdayField} {
			if parts[i] = fields[i].write(items[i], leavesOut[dayField] && leavesOut[weekdayField]); !leavesOut[i] {
				parts[i] = "*"
			}
		}
	}
	times.Fields = strings.Join(parts, " ")
	return times, nil
}

func (d Dialect) translateWord(word string) (Times, error) {
	seconds, err := strconv.ParseUint(strings.TrimPrefix(word, "@"), 10, 31)
	switch {
	case word == Reboot:
		return Times{Fields: word}, nil
	case d.Intervals && (word == "@every_minute" || word == "@every_second"):
		return Times{Fields: "* * * * *"}, nil
	case d.Intervals && strings.HasPrefix(word, "@") && err == nil && seconds > 0:
		return Times{Every: time.Duration(seconds) * time.Second}, nil
	}
	if _, err := Parse(word); err != nil {
		return Times{}, err
	}
	return Times{Fields: word}, nil
}

// item is one element of a field's list.
type item struct {
	text    string
	numbers set
	spread  time.Duration
}

// cycle gives the numbers that a field goes through before it begins again.
func (d Dialect) cycle(field int) (low, high int) {
	switch {
	case field == dayField && d.DaysFromZero:
		return 0, fields[field].high
	case field == weekdayField:
		return 0, 6
	}
	return fields[field].low, fields[field].high
}

func (d Dialect) readItem(field int, text string) (item, error) {
	f := fields[field]
	if field == dayField && d.DaysFromZero {
		f.low = 0
	}
	if from, to, isRandom := strings.Cut(text, "~"); isRandom && d.Random {
		return f.readRandom(from, to)
	}
	span, step, hasStep := strings.Cut(text, "/")
	plain := text
	if isNumber := span != "*" && !strings.Contains(span, "-"); hasStep && isNumber && d.StepToEnd {
		plain = fmt.Sprintf("%s-%d/%s", span, f.high, step)
	} else if hasStep && isNumber && d.StepIgnored {
		plain = fmt.Sprintf("%s-%[1]s/%s", span, step)
	}
	r, err := f.parseRange(plain)
	it := item{text: text, numbers: r.numbers()}
	low, high := d.cycle(field)
	switch {
	case err != nil:
	case field == weekdayField && d.SevenIsAll && span != "*" && max(r.first, r.last) == 7:
		it.numbers = stepped(low, high, 1)
	case r.first <= r.last:
	case field == weekdayField && d.SundayLast && r.last == 0 && !hasStep:
		it.numbers = stepped(r.first, 7, 1)
	case d.Wraps:
		length := high - low + 1
		for n := r.first; n <= r.last+length; n += r.step {
			it.numbers |= 1 << (low + (n-low)%length)
		}
	}
	return it, err
}

// readRandom gives the start of a range such as 0~30, of which either end may be left out.
func (f field) readRandom(from, to string) (_ item, err error) {
	first, last := f.low, f.high
	if from != "" {
		first, err = f.parseValue(from)
	}
	if to != "" && err == nil {
		last, err = f.parseValue(to)
	}
	if err != nil {
		return item{}, err
	}
	if first > last {
		return item{}, hint.With(fmt.Errorf("has a backward range in its %s", f.name), "write the lower number before the ~")
	}
	it := item{numbers: 1 << first, spread: time.Duration(last-first) * f.unit}
	if f.name == fields[dayField].name && last > 28 {
		it.spread += fields[monthField].unit // a month may lack the day that cron has picked
	}
	return it, nil
}

// write gives a field as Debian's cron would need it. An item that means the same there stays.
func (f field) write(items []item, withoutStar bool) string {
	var texts []string
	for _, it := range items {
		numbers := it.numbers & stepped(f.low, f.high, 1)
		if r, err := f.parseRange(it.text); err == nil && r.numbers() == numbers && (!withoutStar || it.text[0] != '*') {
			texts = append(texts, it.text)
			continue
		}
		for first := numbers.from(0); first <= f.high; {
			last := (^numbers).from(first) - 1
			if first == last {
				texts = append(texts, strconv.Itoa(first))
			} else {
				texts = append(texts, fmt.Sprintf("%d-%d", first, last))
			}
			first = numbers.from(last + 1)
		}
	}
	if texts == nil {
		return fmt.Sprintf("%d-%d", f.high, f.low) // which matches nothing
	}
	return strings.Join(texts, ",")
}

// WithoutCatchUp gives fields for a cron that does not make up for a time that the clocks skip.
// They change only if the zone's coming jumps would skip one of their hours and minutes.
func WithoutCatchUp(text string, zone *time.Location, now time.Time) string {
	c, err := Parse(text)
	if err != nil || !c.fixed {
		return text
	}
	const year = 366 * day
	for p := periodAt(now.Unix(), zone); p.end < now.Unix()+year; {
		p = periodAt(p.end, zone)
		for clock := p.start + p.offsetBefore; clock < p.start+p.offset; clock += 60 {
			if hour, minute, _ := time.Unix(clock, 0).UTC().Clock(); c.hours.has(hour) && c.minutes.has(minute) {
				return text + unlessSkipped
			}
		}
	}
	return text
}

// InZone gives fields that keep to a zone, whichever is passed to Next.
func InZone(text, zone string) string { return text + zoneMark + zone }
