package config

import "cb/internal/breaker"

// Setting is a flag and, for most, a key of the config file.
type Setting struct {
	Name, Short string
	Kind        Kind
	Default     string
	Help        string
	Commands    Commands
	Choices     []string

	flagOnly bool // not a key of a table
	parse    func(*Settings, string) error
}

// Kind is the sort of value that a setting takes, as the help writes it.
type Kind string

// The kinds that flags or the config file treat in a way of their own.
const (
	Switch Kind = ""      // a flag with no value, or a TOML boolean
	Codes  Kind = "CODES" // a flag that can be repeated, or a TOML array
	Shell  Kind = "CMD"   // only a TOML string
)

// Commands is the set of commands that take a flag.
type Commands int

// Run, Allow and Record are the commands that make a call.
const (
	Run Commands = 1 << iota
	Allow
	Record
	others

	Calls = Run | Allow | Record
	All   = Calls | others
)

// The settings that code refers to by name.
const (
	Name         = "name"
	OnOpen       = "on-open"
	OnClose      = "on-close"
	SkipExit     = "skip-exit"
	RequireStore = "require-store"
	StoreTimeout = "store-timeout"
	Store        = "store"
	File         = "config"

	threshold   = "threshold"
	minRuns     = "min-runs"
	window      = "window"
	cooldown    = "cooldown"
	maxCooldown = "max-cooldown"
	okExit      = "ok-exit"
	ignoreExit  = "ignore-exit"
	tripExit    = "trip-exit"
	show        = "show"
	quiet       = "quiet"
)

// DefaultSkipExit is EX_TEMPFAIL of sysexits.h.
const DefaultSkipExit = "75"

// Table lists every setting, in the order of the help.
func Table() []Setting {
	const most = 1_000_000_000
	return []Setting{
		{Name: Name, Short: "n", Kind: "NAME", Commands: Run, flagOnly: true,
			Help:  "the circuit; without it, one for this command line and directory",
			parse: func(_ *Settings, text string) error { return breaker.CheckName(text) }},
		{Name: threshold, Kind: "N", Default: "3", Commands: Calls,
			Help:  "open on the Nth failure in a row; 0 turns this rule off",
			parse: func(s *Settings, text string) error { return parseCount(&s.Threshold, zeroIfOff(text), 0, most) }},
		{Name: "failure-rate", Kind: "R", Default: "off", Commands: Calls,
			Help:  "also open when this share of the window has failed, such as 0.6",
			parse: func(s *Settings, text string) error { return parseShare(&s.FailureRate, text) }},
		{Name: minRuns, Kind: "N", Default: "3", Commands: Calls,
			Help:  "runs that the window needs before the rate counts",
			parse: func(s *Settings, text string) error { return parseCount(&s.MinRuns, text, 1, breaker.MaxWindow) }},
		{Name: window, Kind: "N", Default: "20", Commands: Calls,
			Help:  "how many of the last runs the rate looks at",
			parse: func(s *Settings, text string) error { return parseCount(&s.Window, text, 1, breaker.MaxWindow) }},
		{Name: cooldown, Kind: "C", Default: "1m", Commands: Calls,
			Help:  "the first wait: a time, or calls to skip, such as 2runs",
			parse: func(s *Settings, text string) error { return parseCooldown(&s.Cooldown, text) }},
		{Name: "backoff", Kind: "F", Default: "2", Commands: Calls,
			Help:  "multiply the wait by F after each failed trial",
			parse: func(s *Settings, text string) error { return parseFactor(&s.Backoff, text) }},
		{Name: maxCooldown, Kind: "C", Commands: Calls,
			Help:  "the longest wait (default 1h or 4runs, or the cooldown if that is more)",
			parse: func(s *Settings, text string) error { return parseCooldown(&s.MaxCooldown, text) }},
		{Name: "jitter", Kind: "R", Default: "0", Commands: Calls,
			Help:  "shorten each timed wait by a random share of up to R",
			parse: func(s *Settings, text string) error { return parseShare(&s.Jitter, text) }},
		{Name: "successes", Kind: "N", Default: "1", Commands: Calls,
			Help:  "successful trials in a row that close the circuit",
			parse: func(s *Settings, text string) error { return parseCount(&s.Successes, text, 1, 1000) }},
		{Name: "trial-limit", Kind: "TIME", Default: "10m", Commands: Calls,
			Help:  "how long a trial can keep the next one out",
			parse: func(s *Settings, text string) error { return ParseLength(&s.TrialLimit, text) }},
		{Name: "force", Commands: Run | Allow, flagOnly: true,
			Help:  "run now, though the circuit is open or held",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.Force, text) }},

		{Name: okExit, Kind: Codes, Default: "0", Commands: Calls,
			Help:  "exit codes that are a success, such as 0,24 or 64-78",
			parse: func(s *Settings, text string) error { return parseCodes(&s.OKExit, text) }},
		{Name: ignoreExit, Kind: Codes, Commands: Calls,
			Help:  "exit codes that are neither success nor failure",
			parse: func(s *Settings, text string) error { return parseCodes(&s.IgnoreExit, text) }},
		{Name: tripExit, Kind: Codes, Commands: Calls,
			Help:  "exit codes that open the circuit at once",
			parse: func(s *Settings, text string) error { return parseCodes(&s.TripExit, text) }},
		{Name: "slow", Kind: "TIME", Default: "off", Commands: Calls,
			Help:  "count a success that takes longer as a failure",
			parse: func(s *Settings, text string) error { return ParseTime(&s.Slow, text) }},
		{Name: "timeout", Kind: "TIME", Default: "off", Commands: Run,
			Help:  "after this long, send TERM to the command and its descendants, and exit 124",
			parse: func(s *Settings, text string) error { return ParseTime(&s.Timeout, text) }},
		{Name: "kill-after", Kind: "TIME", Default: "10s", Commands: Run,
			Help:  "send KILL this long after a timeout's TERM",
			parse: func(s *Settings, text string) error { return parseDuration(&s.KillAfter, text) }},

		{Name: quiet, Short: "q", Commands: Calls,
			Help:  "print only if the run fails; the same as --show failures",
			parse: func(s *Settings, text string) error { return parseQuiet(&s.Show, text) }},
		{Name: show, Kind: "WHAT", Default: string(breaker.ShowAll), Commands: Calls, Choices: showChoices(),
			Help:  "which calls print: all, failures or changes",
			parse: func(s *Settings, text string) error { return parseShow(&s.Show, text) }},
		{Name: "remind", Kind: "TIME", Default: "24h", Commands: Calls,
			Help:  "print anyway after this long with no success and no word; 0 is off",
			parse: func(s *Settings, text string) error { return ParseTime(&s.Remind, text) }},
		{Name: "no-overlap", Default: "false", Commands: Run,
			Help:  "skip while another --no-overlap run of this circuit is going",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.NoOverlap, text) }},
		{Name: OnOpen, Kind: Shell, Commands: Calls,
			Help:  "shell command to run when a result opens the circuit",
			parse: func(s *Settings, text string) error { return parseShell(&s.OnOpen, text) }},
		{Name: OnClose, Kind: Shell, Commands: Calls,
			Help:  "shell command to run when a result closes the circuit",
			parse: func(s *Settings, text string) error { return parseShell(&s.OnClose, text) }},
		{Name: "fallback", Kind: Shell, Commands: Run,
			Help:  "shell command to run in place of a skipped call",
			parse: func(s *Settings, text string) error { return parseShell(&s.Fallback, text) }},
		{Name: SkipExit, Kind: "N", Default: DefaultSkipExit, Commands: Run | Allow,
			Help:  "the exit code of a skipped call",
			parse: func(s *Settings, text string) error { return ParseCode(&s.SkipExit, text) }},

		{Name: RequireStore, Default: "false", Commands: Calls,
			Help:  "exit 125 if the store fails, and do not go on unguarded",
			parse: func(s *Settings, text string) error { return parseSwitch(&s.RequireStore, text) }},
		{Name: StoreTimeout, Kind: "TIME", Default: "10s", Commands: All,
			Help:  "how long to wait for the store",
			parse: func(s *Settings, text string) error { return ParseLength(&s.StoreTimeout, text) }},
		{Name: Store, Kind: "STORE", Commands: All, flagOnly: true,
			Help:  "state file or Redis URL (default $CB_STORE, the config file's, or ~/.local/state/cb/state.db)",
			parse: checkPath},
		{Name: File, Kind: "FILE", Commands: All, flagOnly: true,
			Help:  "config file (default $CB_CONFIG or ~/.config/cb/config.toml)",
			parse: checkPath},
	}
}
