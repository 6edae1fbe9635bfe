package timers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cb/internal/breaker"
)

// Timer is a system timer as systemd has it at one moment.
type Timer struct {
	Unit    string // such as "fstrim.timer"
	Service Service

	IsActive, IsEnabled, IsTransient bool

	Next time.Time // when it will start its service; zero if it will not, or the service is running

	// Stalled is zero unless the timer should go on starting its service, and will not. It is
	// when that began, as far as systemd knows.
	Stalled time.Time

	// Queued is zero unless the timer has fired, and its service still waits for another unit. It is when it fired.
	Queued time.Time
}

// Service is the unit that a timer starts, with what systemd remembers of its last run.
type Service struct {
	Unit      string
	Seen      breaker.Moment // all that happened before this is in the other fields
	IsRunning bool           // or about to, as between restarts
	Restarts  bool           // it has a Restart= other than "no"
	RunsCB    bool

	invocation   string
	began, ended breaker.Moment
	unmet        breaker.Moment // when a condition last kept it from starting
	result       string         // such as "success" or "exit-code"; "" if that is no longer known
	exitCode     int
	signal       int

	commands, environment, environmentFiles []string
}

var (
	timerProperties = []string{
		"ActiveState", "SubState", "UnitFileState", "Transient", "Unit", "TimersCalendar", "TimersMonotonic",
		"InactiveEnterTimestampMonotonic", "StateChangeTimestampMonotonic",
	}
	serviceProperties = []string{
		"ActiveState", "SubState", "Job", "Restart", "InvocationID", "Result", "LogLevelMax", "ExecMainCode", "ExecMainStatus",
		"InactiveExitTimestampMonotonic", "InactiveEnterTimestampMonotonic", "ExecMainExitTimestampMonotonic",
		"ConditionResult", "ConditionTimestampMonotonic",
		"ExecStartPre", "ExecStart", "ExecStartPost", "Environment", "EnvironmentFiles",
	}
)

// List gives the timers that systemd has loaded, sorted by name. It also gives the known ones, since
// systemd may unload a timer that is stopped. It starts three processes, however many timers there are.
func List(known []string) ([]Timer, error) {
	seen, err := now()
	if err != nil {
		return nil, err
	}
	var table bytes.Buffer
	if err := ask(&table, "systemctl", "list-timers", "--all", "--output=json"); err != nil {
		return nil, err
	}
	next, err := parseNextStarts(table.Bytes())
	if err != nil {
		return nil, err
	}
	timers, err := show(timerProperties, slices.AppendSeq(slices.Clone(known), maps.Keys(next))...)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, timer := range timers {
		names = append(names, timer["Unit"]...)
	}
	services, err := show(serviceProperties, names...)
	if err != nil {
		return nil, err
	}
	var list []Timer
	for _, unit := range slices.Sorted(maps.Keys(timers)) {
		list = append(list, newTimer(timers[unit], services[timers[unit].get("Unit")], next[unit], seen))
	}
	return list, nil
}

// parseNextStarts has a key for every timer in the table.
func parseNextStarts(table []byte) (map[string]time.Time, error) {
	var rows []struct {
		Unit string
		Next int64 // in microseconds
	}
	if err := json.Unmarshal(table, &rows); err != nil {
		return nil, fmt.Errorf("systemctl list-timers gave no JSON, for which cb needs systemd 247 or later: %w", err)
	}
	next := map[string]time.Time{}
	for _, row := range rows {
		next[row.Unit] = time.Time{}
		if row.Next > 0 && row.Next < math.MaxInt64/1000 { // systemctl works it out afresh each time, so the fraction wavers
			next[row.Unit] = time.UnixMicro(row.Next).Truncate(time.Second).UTC()
		}
	}
	return next, nil
}

// properties are those of one unit. A few, such as ExecStart, come more than once.
type properties map[string][]string

// show gives the properties of units, by their names.
func show(wanted []string, units ...string) (map[string]properties, error) {
	units = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(units))), func(unit string) bool { return unit == "" })
	if len(units) == 0 {
		return nil, nil // systemctl would describe systemd itself
	}
	var text strings.Builder
	err := ask(&text, "systemctl", append([]string{"show", "--property=Id," + strings.Join(wanted, ","), "--"}, units...)...)
	return parseProperties(text.String()), err
}

func parseProperties(text string) map[string]properties {
	units := map[string]properties{}
	for block := range strings.SplitSeq(text, "\n\n") {
		p := properties{}
		for line := range strings.SplitSeq(block, "\n") {
			if name, value, found := strings.Cut(line, "="); found {
				p[name] = append(p[name], value)
			}
		}
		if id := p.get("Id"); id != "" {
			units[id] = p
		}
	}
	return units
}

func (p properties) get(name string) string { return strings.Join(p[name], "\n") }

func (p properties) number(name string) int {
	n, _ := strconv.Atoi(p.get(name)) // a unit of another type lacks it
	return n
}

// moment reads a monotonic timestamp. It is zero for what has not happened since the boot.
func (p properties) moment(name string, seen breaker.Moment) breaker.Moment {
	micros, _ := strconv.ParseInt(p.get(name+"TimestampMonotonic"), 10, 64)
	if micros == 0 {
		return breaker.Moment{}
	}
	uptime := time.Duration(micros) * time.Microsecond
	return breaker.Moment{Boot: seen.Boot, Uptime: uptime, Time: seen.Time.Add(uptime - seen.Uptime)}
}

func (p properties) isRunning() bool {
	return p.get("Job") != "" || !slices.Contains([]string{"", "dead", "failed", "exited"}, p.get("SubState"))
}

// repeating matches a calendar with no year, and a time that counts from the service's last run.
var repeating = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`OnCalendar=(\S+ )?\*-|OnUnit(Active|Inactive)USec=`)
})

func newTimer(timer, service properties, next time.Time, seen breaker.Moment) Timer {
	t := Timer{
		Unit: timer.get("Id"), Service: newService(service, seen), Next: next,
		IsActive:    timer.get("ActiveState") == "active",
		IsEnabled:   strings.HasPrefix(timer.get("UnitFileState"), "enabled"),
		IsTransient: timer.get("Transient") == "yes",
	}
	// A timer also lacks a next start while its service runs, and that may have ended since the
	// timer was read. These two states last. The second comes of RemainAfterExit=.
	isSpent := timer.get("SubState") == "elapsed" || service.get("SubState") == "exited"
	repeats := repeating().MatchString(timer.get("TimersCalendar") + timer.get("TimersMonotonic"))
	switch stopped := timer.moment("InactiveEnter", seen).Time; {
	case !t.IsActive && !stopped.IsZero():
		t.Stalled = stopped
	case !t.IsActive, repeats && isSpent && next.IsZero() && !t.Service.IsRunning:
		t.Stalled = seen.Time
	case timer.get("SubState") == "running" && service.get("Job") != "" && slices.Contains([]string{"dead", "failed"}, service.get("SubState")):
		t.Queued = timer.moment("StateChange", seen).Time
	}
	return t
}

var commandPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^\{ path=(.*?) ; argv\[\]=(.*) ; ignore_errors=`)
})

func newService(p properties, seen breaker.Moment) Service {
	s := Service{
		Unit: p.get("Id"), Seen: seen, IsRunning: p.isRunning(), Restarts: !slices.Contains([]string{"", "no"}, p.get("Restart")),
		invocation: p.get("InvocationID"), result: p.get("Result"),
		began: p.moment("InactiveExit", seen), ended: p.moment("InactiveEnter", seen),
		environment: p["Environment"],
	}
	if exited := p.moment("ExecMainExit", seen); exited.Uptime > s.ended.Uptime {
		s.ended = exited
	}
	if p.get("ConditionResult") == "no" {
		s.unmet = p.moment("Condition", seen)
	}
	const exited = 1 // CLD_EXITED
	s.exitCode, s.signal = shellCode(p.number("ExecMainStatus"), p.number("ExecMainCode") > exited)
	// After reset-failed a failure reads as a success. A unit that hides its entries may have a SuccessExitStatus=.
	if s.result == resultSuccess && s.exitCode != 0 && p.number("LogLevelMax") < 0 {
		s.result = ""
	}

	for _, text := range slices.Concat(p["ExecStartPre"], p["ExecStart"], p["ExecStartPost"]) {
		if found := commandPattern().FindStringSubmatch(text); found != nil {
			s.commands = append(s.commands, found[2])
			s.RunsCB = s.RunsCB || slices.Contains(p["ExecStart"], text) && runsCB(found[1], found[2])
		}
	}
	for _, text := range p["EnvironmentFiles"] {
		name, _, _ := strings.Cut(text, " (ignore_errors=")
		s.environmentFiles = append(s.environmentFiles, name)
	}
	return s
}

// wrappedCB matches cb after a wrapper or in a script, and not a file of that name among the arguments.
var wrappedCB = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[\s/;&|(])cb\s+(run|allow|watchdog|-c)\s`)
})

func runsCB(program, args string) bool {
	return path.Base(program) == "cb" || wrappedCB().MatchString(args+" ")
}

// shellCode gives the exit code that a shell would, and the signal that the process died of.
func shellCode(status int, wasKilled bool) (code, signal int) {
	if wasKilled {
		return (breaker.CodeSignal + status) & 0xff, status
	}
	return status & 0xff, 0
}
