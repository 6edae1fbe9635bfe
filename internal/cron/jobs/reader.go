package jobs

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"cb/internal/account"
	"cb/internal/config"
	"cb/internal/cron/crontab"
)

// Reader reads crontabs. It asks the system each question once, so make one for each pass.
type Reader struct {
	me      account.User
	store   string // this cb's, as storeID gives it
	config  string // the path of this cb's config file
	machine crontab.Machine
	files   map[configKey]openedConfig

	serverName     func(url string) (string, error)
	userNamed      func(name string) account.User
	userWithID     func(id int) account.User
	onlyLocalUsers func() bool
}

// NewReader takes cb's own flags, and the store that they lead to. Only a line that uses that
// store can be watched. serverName gives the same for two URLs of one store.
func NewReader(flags config.Flags, own config.Location, serverName func(url string) (string, error)) *Reader {
	r := &Reader{
		me:     account.Current(),
		config: config.Source{Flags: flags, Getenv: os.Getenv}.Path(),
		files:  map[configKey]openedConfig{},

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
		Path: defaultPath(), Self: realPath(self), RealPath: remembered(realPath),
		ParseRun: func(args []string) (map[string]string, []string, error) { return config.ParseRun(args) },
		Flags:    flagNames(),
		Stat:     func(path string) (fs.FileInfo, error) { return stat(path).info, stat(path).err },
	}
	r.store, _ = r.storeID(absolute(own.Where, workingDir())) // opening the store reports a bad URL
	return r
}

func flagNames() (names []string) {
	for _, setting := range config.Table() {
		names = append(names, "--"+setting.Name)
	}
	return names
}

func remembered[K comparable, V any](find func(K) V) func(K) V {
	answers := map[K]V{}
	return func(key K) V {
		answer, known := answers[key]
		if !known {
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

// defaultPath is the PATH of a crontab that sets none. Cron takes it from /etc/environment, through PAM.
func defaultPath() string {
	path := "/usr/bin:/bin"
	text, _ := os.ReadFile("/etc/environment") // many systems have none
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(strings.TrimPrefix(line, "export "), "PATH="); ok {
			path = strings.Trim(value, "\"' \t\n")
		}
	}
	return path
}

// realPath follows links, in the folder if the file is yet to be made.
func realPath(path string) string {
	if !filepath.IsAbs(path) {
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
