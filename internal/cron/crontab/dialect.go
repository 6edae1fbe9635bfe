package crontab

import (
	"fmt"
	"strings"

	"cb/internal/hint"
	"cb/internal/schedule"
)

// Dialect is one cron's way with its tables. Whatever differs between crons is a field here,
// and no other code asks which cron it is.
type Dialect struct {
	Name  string // as --cron has it
	Title string // for people
	Mark  string // text that its program has, and the other crons' have not

	// How it reads a table.
	SkipsBadLines bool // or else one line that it refuses costs the whole table
	NeedsNewline  bool // at the end of the last line
	JoinsLines    bool // a closing backslash joins a line to the next
	CutsAtHash    bool // a # ends the line, even in quotes
	Unlogged      bool // root's lines, and those of a system table, may begin with -
	UserSuffixes  bool // the user field may go on with :GROUP and /CLASS
	ListsCRAsText bool // crontab -l prints a CR as \r

	// Its times.
	Times       schedule.Dialect
	IgnoresTail bool // a field ends at a character that has no meaning there, so 0~30 is 0
	CatchesUp   bool // a time that the clocks skip runs after the jump, unless it is under CRON_TZ
	CronTZ      bool // CRON_TZ is the zone of the lines below it
	RandomDelay bool // RANDOM_DELAY puts them off by up to so many minutes

	// Its commands.
	Options       string // the letters of those that may come before the command
	MaxCommand    int    // bytes, or 0 for no limit
	CutsAtPercent bool   // a % ends the command, and the rest is its stdin
	Escapes       string // the characters that lose a backslash before them

	// Its variables.
	PassesVariables  bool     // or else it knows only SHELL=PATH, and its jobs inherit its own environment
	EmptyValues      bool     // NAME= is allowed
	EmptyValuesSince int      // or else it is from this revision of Debian's package on
	Path             string   // of a job whose table sets none
	UserVariables    []string // those that hold the user's name
	VariableFiles    []string // those that PAM adds to a job's environment

	// Where its tables are.
	Spool         string   // the folder of users' tables
	SystemTable   string   // "" if it has none
	SystemFolders []string // of more tables with a user field
	SpoolFiles    FileRules
	SystemFiles   FileRules // the rules for names do not apply to SystemTable

	// Switches has the options of the daemon that change any of this, by their letters.
	Switches      map[string]Switch
	ValuedOptions string // the letters of all its options that take a value
}

// Switch is what an option of a cron daemon does.
type Switch int

// The switches.
const (
	OwnPath    Switch = iota + 1 // jobs get the daemon's PATH
	LSBNames                     // more names are allowed in a system folder
	AnyFile                      // a file's mode, owner and links do not matter
	OtherSpool                   // its value is the folder of users' tables
)

// WidePath stands in for a daemon's own PATH where that cannot be read. It has every usual
// folder, so that no program is wrongly taken for missing.
const WidePath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Dialects gives the crons that cb knows. The first is for a host whose cron it cannot tell.
func Dialects() []Dialect {
	return []Dialect{{
		Name: "debian", Title: "Debian's cron", Mark: "INSECURE MODE",
		NeedsNewline: true, ListsCRAsText: true,
		IgnoresTail: true, CatchesUp: true,
		MaxCommand: 998, CutsAtPercent: true, Escapes: `%\`,
		PassesVariables: true, EmptyValuesSince: 187, Path: "/usr/bin:/bin", UserVariables: []string{"LOGNAME"},
		VariableFiles: []string{"/etc/environment", "/etc/default/locale"},
		Spool:         "/var/spool/cron/crontabs", SystemTable: "/etc/crontab", SystemFolders: []string{"/etc/cron.d"},
		SpoolFiles: FileRules{Forbidden: 0o177, Needed: 0o600, OwnedByUser: true, OneLink: true},
		SystemFiles: FileRules{
			Names: `^[A-Za-z0-9_-]+$`, NameAdvice: "use only letters, digits, _ and -",
			Forbidden: 0o022, OwnedByRoot: true, OneLink: true, RootsSymlink: true,
		},
		Switches: map[string]Switch{"P": OwnPath, "l": LSBNames}, ValuedOptions: "Lx",
	}, {
		Name: "cronie", Title: "cronie", Mark: "RANDOM_DELAY",
		SkipsBadLines: true, NeedsNewline: true, Unlogged: true,
		Times: schedule.Dialect{Random: true, SundayLast: true}, CatchesUp: true, CronTZ: true, RandomDelay: true,
		Options: "n", MaxCommand: 128<<10 - 1, CutsAtPercent: true, Escapes: `%`,
		PassesVariables: true, EmptyValues: true, Path: "/usr/bin:/bin:/usr/sbin:/sbin", UserVariables: []string{"LOGNAME", "USER"},
		VariableFiles: []string{"/etc/environment"},
		Spool:         "/var/spool/cron", SystemTable: "/etc/crontab", SystemFolders: []string{"/etc/cron.d"},
		SpoolFiles: FileRules{Forbidden: 0o133, Needed: 0o400, OwnedByRoot: true, OwnedByUser: true, OneLink: true},
		SystemFiles: FileRules{
			BadNames: `^[.#]|~$|.\.rpm(save|orig|new)$`, NameAdvice: "give it a name that is no backup's or hidden file's",
			Forbidden: 0o133, Needed: 0o400, OwnedByRoot: true,
		},
		Switches: map[string]Switch{"P": OwnPath, "p": AnyFile}, ValuedOptions: "mx",
	}, {
		Name: "busybox", Title: "BusyBox's crond", Mark: "BusyBox v",
		SkipsBadLines: true, JoinsLines: true, CutsAtHash: true,
		Times:       schedule.Dialect{Wraps: true, StepIgnored: true, DaysFromZero: true, SevenIsAll: true, EitherDay: true},
		EmptyValues: true, Path: WidePath, UserVariables: []string{"LOGNAME", "USER"},
		Spool:      "/var/spool/cron/crontabs",
		SpoolFiles: FileRules{BadNames: `\.`, NameAdvice: "give the jobs to a user whose name has no dot", OwnedByRoot: true},
		Switches:   map[string]Switch{"c": OtherSpool}, ValuedOptions: "cdlL",
	}, {
		Name: "bsd", Title: "BSD's cron",
		SkipsBadLines: true, NeedsNewline: true, UserSuffixes: true,
		Times: schedule.Dialect{StepToEnd: true, Intervals: true}, IgnoresTail: true,
		Options: "nq", MaxCommand: 999, CutsAtPercent: true, Escapes: `%\`,
		PassesVariables: true, EmptyValues: true, Path: WidePath, UserVariables: []string{"LOGNAME", "USER"},
		Spool: "/var/cron/tabs", SystemTable: "/etc/crontab", SystemFolders: []string{"/etc/cron.d", "/usr/local/etc/cron.d"},
		SystemFiles: FileRules{BadNames: `^\.`, NameAdvice: "take the dot off its start"},
	}}
}

// DialectNames gives the values of --cron.
func DialectNames() (names []string) {
	for _, d := range Dialects() {
		names = append(names, d.Name)
	}
	return names
}

// DialectNamed finds a cron by its Name.
func DialectNamed(name string) (Dialect, error) {
	for _, d := range Dialects() {
		if d.Name == name {
			return d, nil
		}
	}
	err := hint.With(fmt.Errorf("%s is no cron that cb knows", hint.Quote(name)), "write one of %s", strings.Join(DialectNames(), ", "))
	return Dialect{}, hint.Near(err, name, DialectNames())
}
