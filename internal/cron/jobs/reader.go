package jobs

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"cb/internal/account"
	"cb/internal/config"
	"cb/internal/cron/crontab"
	"cb/internal/cron/daemon"
)

// Reader reads crontabs. It remembers what the system has told it, so make one for each pass.
type Reader struct {
	// OnConfig, if it is set, is shown each config file that a line leads to, or why it cannot be used.
	OnConfig func(path string, file *config.File, err error)
	// ForHost says that root's watchdog follows every user's lines into each store. It is only for
	// showing them: what another user's settings would change is not known.
	ForHost bool

	cron    *daemon.Cron
	me      account.User
	store   string // this cb's, as storeID gives it
	config  string // the path of this cb's config file
	machine crontab.Machine
	files   map[configKey]openedConfig
	stores  map[string]*config.Location // by storeID

	serverName     func(url string) (string, error)
	userNamed      func(name string) account.User
	userWithID     func(id int) account.User
	onlyLocalUsers func() bool
}

// NewReader takes the host's cron, cb's own flags, and the store that they lead to. Only a line that uses that
// store can be watched. serverName gives the same for two URLs of one store.
func NewReader(cron *daemon.Cron, flags config.Flags, own config.Location, serverName func(url string) (string, error)) *Reader {
	r := &Reader{
		cron:   cron,
		me:     account.Current(),
		config: config.Source{Flags: flags, Getenv: os.Getenv}.Path(),
		files:  map[configKey]openedConfig{},
		stores: map[string]*config.Location{},

		serverName:     serverName,
		userWithID:     remembered(account.WithID),
		onlyLocalUsers: sync.OnceValue(hasOnlyLocalUsers),
	}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		r.me.Home = home
	}
	r.userNamed = remembered(func(name string) account.User {
		user, _ := account.Named(name) // its ID says whether it was found
		return user
	})
	type statResult struct {
		info fs.FileInfo
		err  error
	}
	stat := remembered(func(path string) statResult {
		info, err := os.Stat(path)
		return statResult{info, err}
	})
	self, _ := os.Executable() // without it, cb is known by its name alone
	r.machine = crontab.Machine{
		Self: realPath(self), RealPath: remembered(realPath), HasPipefail: remembered(hasPipefail),
		Inherited: cron.Getenv, CronIsAGuess: cron.IsGuess,
		ParseRun: func(args []string) (map[string]string, []string, error) { return config.ParseRun(args) },
		Flags:    flagNames(),
		Stat: func(path string) (fs.FileInfo, error) {
			result := stat(path)
			return result.info, result.err
		},
	}
	r.store, _ = r.storeID(absolute(own.Where, workingDir())) // opening the store reports a bad URL
	return r
}

// Store is a store, and the circuits that jobs have in it.
type Store struct {
	config.Location
	Circuits map[string]bool
}

// Stores gives the reader's own store first, and then each other one that a job of this user's uses.
func (r *Reader) Stores(own config.Location, crontabs []*Crontab) []Store {
	stores, index := []Store{{own, map[string]bool{}}}, map[*config.Location]int{r.stores[r.store]: 0}
	for _, tab := range crontabs {
		for _, job := range tab.Jobs {
			if job.Store == nil {
				continue
			}
			if _, isKnown := index[job.Store]; !isKnown {
				index[job.Store], stores = len(stores), append(stores, Store{*job.Store, map[string]bool{}})
			}
			for _, name := range job.Circuits {
				stores[index[job.Store]].Circuits[name] = true
			}
		}
	}
	return stores
}

func flagNames() (names []string) {
	for _, setting := range config.Table() {
		names = append(names, "--"+setting.Name)
	}
	return names
}

// remembered keeps a function's answers, up to a bound that a crontab cannot raise.
func remembered[K int | string, V any](find func(K) V) func(K) V {
	const mostAnswers, longestKey = 4096, 512
	answers := map[K]V{}
	return func(key K) V {
		if text, isText := any(key).(string); isText && len(text) > longestKey {
			return find(key)
		}
		answer, known := answers[key]
		if !known {
			if len(answers) == mostAnswers {
				clear(answers)
			}
			answer = find(key)
			answers[key] = answer
		}
		return answer
	}
}

// isMissing reports whether a user surely does not exist.
func (r *Reader) isMissing(user account.User) bool {
	return user.ID < 0 && (r.onlyLocalUsers() || strings.ContainsAny(user.Name, "/=*"))
}

// hasOnlyLocalUsers reports whether /etc/passwd, which is all that cb can read, has every user.
func hasOnlyLocalUsers() bool {
	text, _ := os.ReadFile("/etc/nsswitch.conf") // without one, there are only the files
	for line := range strings.Lines(string(text)) {
		if sources, ok := strings.CutPrefix(line, "passwd:"); ok {
			return strings.TrimSpace(strings.NewReplacer("files", "", "compat", "", "systemd", "").Replace(sources)) == ""
		}
	}
	return true
}

// hasPipefail looks for the option's name in a shell's program. It says yes if it cannot tell.
func hasPipefail(shell string) bool {
	const largest = 4 << 20
	info, err := os.Stat(shell)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > largest {
		return true
	}
	code, err := os.ReadFile(shell)
	return err != nil || bytes.Contains(code, []byte("pipefail"))
}

// realPath follows links, in the folder if the file is yet to be made.
func realPath(path string) string {
	const longest = 4096 // bytes; the system takes no more
	if !filepath.IsAbs(path) || len(path) > longest {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return filepath.Clean(path)
}

// storeID is the same for two ways to write one store, whoever logs in to it.
func (r *Reader) storeID(where string) (string, error) {
	if !config.IsURL(where) {
		return r.machine.RealPath(where), nil
	}
	return r.serverName(where)
}

func workingDir() string {
	dir, _ := os.Getwd() // then a relative path is not known
	return dir
}

// absolute finds a store or a file from a folder. It gives Unknown if that folder is needed, and is "".
func absolute(path, dir string) string {
	switch {
	case path == "" || filepath.IsAbs(path) || config.IsURL(path) || strings.HasPrefix(path, "~/"):
		return path
	case dir == "":
		return crontab.Unknown
	}
	return filepath.Join(dir, path)
}

func known(text string) bool { return !strings.Contains(text, crontab.Unknown) }
