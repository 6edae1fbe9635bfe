package config

import (
	"sync"

	"cb/internal/breaker"
)

// Setting is a flag and, for most, a key of the config file.
type Setting struct {
	Name, Short string
	Kind        Kind
	Default     string
	Help        string
	Heading     string // of its group in the help
	Commands    Commands
	Choices     []string

	flagOnly    bool     // not a key of a table
	notFromFile Commands // these commands take it only as a flag
	parse       func(*Settings, string) error
}

// Kind is the sort of value that a setting takes.
type Kind string

// The kinds that flags or the config file treat in a way of their own.
const (
	Switch  Kind = ""         // a flag with no value, or a TOML boolean
	Codes   Kind = "CODES"    // a flag that can be repeated, or a TOML array
	Names   Kind = "NAME..."  // likewise
	URLs    Kind = "URL..."   // likewise, and a secret
	Regexps Kind = "REGEX..." // a flag that can be repeated, or a TOML array
	Shell   Kind = "CMD"      // only a TOML string
)

// Commands is the set of commands that take a flag.
type Commands int

// Run, Allow and Record are the commands that make a call. Alerts is `cb alerts`, and
// Watchdog is `cb watchdog`.
const (
	Run Commands = 1 << iota
	Allow
	Record
	Alerts
	Watchdog
	others
	lines // under cb -c, which takes no flags

	Calls = Run | Allow | Record
	All   = Calls | Alerts | Watchdog | others
)

// The settings that code refers to by name.
const (
	Name         = "name"
	Lock         = "lock"
	OnOpen       = "on-open"
	OnClose      = "on-close"
	Alert        = "alert"
	AlertCommand = "alert-cmd"
	StoreTimeout = "store-timeout"
	Store        = "store"
	FileFlag     = "config"

	slots        = "slots"
	observe      = "observe"
	scheduleKey  = "schedule"
	grace        = "grace"
	remind       = "remind"
	successes    = "successes"
	failureRate  = "failure-rate"
	threshold    = "threshold"
	minRuns      = "min-runs"
	window       = "window"
	cooldown     = "cooldown"
	maxCooldown  = "max-cooldown"
	okExit       = "ok-exit"
	ignoreExit   = "ignore-exit"
	tripExit     = "trip-exit"
	needs        = "needs"
	show         = "show"
	quiet        = "quiet"
	keepOutput   = "keep-output"
	ping         = "ping"
	exitOnly     = "exit-only"
	requireStore = "require-store"
)

// Table lists every setting, in the order of the help. It must not be changed.
func Table() []Setting { return table() }

var table = sync.OnceValue(func() (all []Setting) {
	all = make([]Setting, 0, 56)
	group := func(heading string, settings []Setting) {
		for _, setting := range settings {
			setting.Heading = heading
			all = append(all, setting)
		}
	}
	group("The job", jobSettings())
	group("Whether to run", admissionSettings())
	group("When the circuit opens", tripSettings())
	group("How it closes again", recoverySettings())
	group("Output and mail", outputSettings())
	group("Alerts and hooks", alertSettings())
	group("The store", storeSettings())
	return all
})

func jobSettings() []Setting {
	return []Setting{
		{Name: Name, Short: "n", Kind: "NAME", Commands: Run, flagOnly: true,
			Help:  "the circuit (default: from the command and directory)",
			parse: func(_ *Settings, text string) error { return breaker.CheckName(text) }},
		{Name: "timeout", Kind: "TIME", Default: "off", Commands: Run,
			Help:  "end the command and its descendants after this long",
			parse: func(s *Settings, text string) error { return ParseTime(&s.Timeout, text) }},
		{Name: "timeout-signal", Kind: "SIG", Default: "TERM", Commands: Run, Choices: []string{"TERM", "INT", "HUP", "QUIT", "KILL"},
			Help:  "what a timeout sends first",
			parse: func(s *Settings, text string) error { return parseSignal(&s.TimeoutSignal, text) }},
		{Name: "kill-after", Kind: "TIME", Default: "10s", Commands: Run,
			Help:  "send KILL this long after that",
			parse: func(s *Settings, text string) error { return parseDuration(&s.KillAfter, text) }},
		{Name: "retry", Kind: "N", Default: "0", Commands: Run,
			Help:  "more attempts after a failed one",
			parse: func(s *Settings, text string) error { return ParseCount(&s.Retry, zeroIfOff(text), 0, 1000) }},
		{Name: "retry-delay", Kind: "TIME", Default: "1s", Commands: Run,
			Help:  "the first pause, which doubles",
			parse: func(s *Settings, text string) error { return ParseTime(&s.RetryDelay, text) }},
	}
}

func admissionSettings() []Setting {
	return []Setting{
		{Name: "no-overlap", Default: "false", Commands: Run,
			Help:  "skip while another such run of the circuit is going",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.NoOverlap, text) }},
		{Name: Lock, Kind: "NAME", Commands: Run,
			Help:  "the same, on a lock that several circuits can share",
			parse: parseLock},
		{Name: slots, Kind: "N", Default: "1", Commands: Run,
			Help:  "let N runs have that lock at once",
			parse: func(s *Settings, text string) error { return ParseCount(&s.Slots, text, 1, 100) }},
		{Name: needs, Kind: Names, Commands: Run | Allow,
			Help:  "skip unless that circuit is closed; repeatable",
			parse: parseNeeds},
		{Name: "min-interval", Kind: "TIME", Default: "off", Commands: Run,
			Help:  "skip within TIME of the start of a good or live run",
			parse: func(s *Settings, text string) error { return ParseTime(&s.MinInterval, text) }},
		{Name: "wait", Kind: "TIME", Default: "off", Commands: Run | Allow,
			Help:  "wait this long for the way to clear, and then skip",
			parse: func(s *Settings, text string) error { return ParseTime(&s.Wait, text) }},
		{Name: "splay", Kind: "TIME", Default: "off", Commands: Run,
			Help:  "first sleep for this host's share of TIME",
			parse: func(s *Settings, text string) error { return ParseTime(&s.Splay, text) }},
		{Name: observe, Default: "false", Commands: Calls,
			Help:  "record outages, but never skip because of one",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.Observe, text) }},
		{Name: "force", Commands: Run | Allow, flagOnly: true,
			Help:  "run now, whatever stands in the way but a lock",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.Force, text) }},
		{Name: "fallback", Kind: Shell, Commands: Run,
			Help:  "shell command to run in place of a skipped call",
			parse: func(s *Settings, text string) error { return parseShell(&s.Fallback, text) }},
		// 75 is EX_TEMPFAIL of sysexits.h. A skipped allow that exited 0 would let its script go on.
		{Name: "skip-exit", Kind: "N", Default: "75", Commands: Run | Allow, notFromFile: Allow,
			Help:  "the exit code of a skipped call",
			parse: func(s *Settings, text string) error { return ParseCode(&s.SkipExit, text) }},
	}
}

func tripSettings() []Setting {
	const most = 1_000_000_000
	return []Setting{
		{Name: threshold, Kind: "N", Default: "3", Commands: Calls,
			Help:  "open the circuit on the Nth failure in a row",
			parse: func(s *Settings, text string) error { return ParseCount(&s.Threshold, zeroIfOff(text), 0, most) }},
		{Name: failureRate, Kind: "R", Default: "off", Commands: Calls,
			Help:  "also when this share of the window has failed",
			parse: func(s *Settings, text string) error { return parseShare(&s.FailureRate, text) }},
		{Name: minRuns, Kind: "N", Default: "3", Commands: Calls,
			Help:  "runs needed before the rate counts",
			parse: func(s *Settings, text string) error { return ParseCount(&s.MinRuns, text, 1, breaker.MaxWindow) }},
		{Name: window, Kind: "N|TIME", Default: "20", Commands: Calls,
			Help:  "the last runs, or the time, to look at",
			parse: func(s *Settings, text string) error { return parseWindow(&s.Window, text) }},
		{Name: okExit, Kind: Codes, Default: "0", Commands: Calls,
			Help:  "codes of a success, such as 0,24",
			parse: func(s *Settings, text string) error { return parseCodes(&s.OKExit, text) }},
		{Name: ignoreExit, Kind: Codes, Commands: Calls,
			Help:  "codes that are neither success nor failure",
			parse: func(s *Settings, text string) error { return parseCodes(&s.IgnoreExit, text) }},
		{Name: tripExit, Kind: Codes, Commands: Calls,
			Help:  "codes that open the circuit at once",
			parse: func(s *Settings, text string) error { return parseCodes(&s.TripExit, text) }},
		{Name: "slow", Kind: "TIME", Default: "off", Commands: Calls,
			Help:  "count a success that takes longer as a failure",
			parse: func(s *Settings, text string) error { return ParseTime(&s.Slow, text) }},
		{Name: "fail-on", Kind: Regexps, Commands: Run,
			Help:  "fail if a line of the output matches; repeatable",
			parse: parseFailOn},
		{Name: "fail-on-stderr", Default: "false", Commands: Run,
			Help:  "fail if anything is written to stderr",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.FailOnStderr, text) }},
		{Name: exitOnly, Default: "false", Commands: lines,
			Help:  "judge a crontab's line by its exit code, not by its steps",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.ExitOnly, text) }},
	}
}

func recoverySettings() []Setting {
	return []Setting{
		{Name: cooldown, Kind: "C", Default: "1m", Commands: Calls,
			Help:  "its first wait: a time, or like 2runs",
			parse: func(s *Settings, text string) error { return parseCooldown(&s.Cooldown, text) }},
		{Name: "backoff", Kind: "F", Default: "2", Commands: Calls,
			Help:  "the factor after each failed trial",
			parse: func(s *Settings, text string) error { return parseFactor(&s.Backoff, text) }},
		{Name: maxCooldown, Kind: "C", Commands: Calls,
			Help:  "the longest wait (default 1h or 4runs)",
			parse: func(s *Settings, text string) error { return parseCooldown(&s.MaxCooldown, text) }},
		{Name: "jitter", Kind: "R", Default: "0", Commands: Calls,
			Help:  "shorten waits by a random share up to R",
			parse: func(s *Settings, text string) error { return parseShare(&s.Jitter, text) }},
		{Name: successes, Kind: "N", Default: "1", Commands: Calls,
			Help:  "good trials in a row that close it",
			parse: func(s *Settings, text string) error { return ParseCount(&s.Successes, text, 1, 1000) }},
		{Name: "trial-limit", Kind: "TIME", Default: "10m", Commands: Calls,
			Help:  "how long a trial keeps others out",
			parse: func(s *Settings, text string) error { return ParseLength(&s.TrialLimit, text) }},
	}
}

func outputSettings() []Setting {
	shows := []string{string(ShowAll), string(ShowFailures), string(ShowChanges)}
	keeps := []string{string(KeepFailures), string(KeepAll), string(KeepNone)}
	return []Setting{
		{Name: quiet, Short: "q", Commands: Calls,
			Help:  "print only if the run fails: --show failures",
			parse: func(s *Settings, text string) error { return parseQuiet(&s.Show, text) }},
		{Name: show, Kind: "WHAT", Default: string(ShowAll), Commands: Calls, Choices: shows,
			Help:  "print all, failures or changes",
			parse: func(s *Settings, text string) error { return parseChoice(&s.Show, text, shows) }},
		{Name: remind, Kind: "TIME", Default: "24h", Commands: Calls,
			Help:  "repeat bad news after this long",
			parse: func(s *Settings, text string) error { return ParseTime(&s.Remind, text) }},
		{Name: keepOutput, Kind: "WHAT", Commands: Run, Choices: keeps,
			Help:  "for cb logs: failures (if quiet), all or none",
			parse: parseKeep(keeps)},
	}
}

func alertSettings() []Setting {
	return []Setting{
		{Name: Alert, Kind: URLs, Commands: Calls | Alerts | Watchdog,
			Help:  "a webhook, smtp://, or ntfy+, slack+ or discord+URL; repeatable",
			parse: parseAlerts},
		{Name: AlertCommand, Kind: Shell, Commands: Calls | Alerts | Watchdog,
			Help:  "shell command that delivers alerts",
			parse: parseAlertCommand},
		{Name: ping, Kind: URLs, Commands: Run | Watchdog,
			Help:  "report each run to Healthchecks or kuma+URL; repeatable",
			parse: parsePings},
		{Name: scheduleKey, Kind: "WHEN", Commands: Run,
			Help:  "when the job is due: cron fields, or a TIME",
			parse: parseSchedule},
		{Name: grace, Kind: "TIME", Default: "1h", Commands: Run,
			Help:  "how late it may be before it is overdue",
			parse: func(s *Settings, text string) error { return parseDuration(&s.Grace, text) }},
		{Name: OnOpen, Kind: Shell, Commands: Calls,
			Help:  "shell command for the start of an outage",
			parse: func(s *Settings, text string) error { return parseShell(&s.OnOpen, text) }},
		{Name: OnClose, Kind: Shell, Commands: Calls,
			Help:  "shell command for its end",
			parse: func(s *Settings, text string) error { return parseShell(&s.OnClose, text) }},
	}
}

func storeSettings() []Setting {
	return []Setting{
		// Under set -e a failed record replaces the script's own exit code, so only a flag can ask for that.
		{Name: requireStore, Default: "false", Commands: Calls, notFromFile: Record,
			Help:  "exit 125 if the store fails, and run nothing",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.RequireStore, text) }},
		{Name: StoreTimeout, Kind: "TIME", Default: "10s", Commands: All,
			Help:  "how long to wait for the store",
			parse: func(s *Settings, text string) error { return ParseLength(&s.StoreTimeout, text) }},
		{Name: Store, Kind: "STORE", Commands: All, flagOnly: true,
			Help:  "state file or Redis URL; cb config shows the default",
			parse: checkPath},
		{Name: FileFlag, Kind: "FILE", Commands: All, flagOnly: true,
			Help:  "config file (default ~/.config/cb/config.toml)",
			parse: checkPath},
	}
}
