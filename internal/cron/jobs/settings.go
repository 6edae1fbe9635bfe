package jobs

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"cb/internal/config"
	"cb/internal/cron/crontab"
)

// configKey is a config file. It is an error for one that is named to be missing.
type configKey struct {
	path  string
	named bool
}

// maxConfigFiles is how many a Reader keeps. Each line of a crontab could name another.
const maxConfigFiles = 4

// maxStores is how many a Reader tells apart, for the same reason.
const maxStores = 32

type openedConfig struct {
	file           *config.File
	untrusted, err error
}

// environment gives a line's variables as its cb would use them from a folder. For CB_STORE
// and CB_CONFIG, this cb's own stand in where the line has none.
func environment(getenv func(string) string, dir string) func(string) string {
	return func(name string) string {
		switch value := getenv(name); {
		case name != "CB_STORE" && name != "CB_CONFIG":
			return value
		case value != "":
			return absolute(value, dir)
		case os.Getenv(name) == "":
			return ""
		}
		return absolute(os.Getenv(name), workingDir())
	}
}

// load gives a job its settings, unless its config file is not trusted. It leaves the job out
// if it uses another store. An error is one that the job's own cb would have.
func (r *Reader) load(j *draft, source config.Source, circuit config.Circuit) error {
	j.settings = nil
	opened := r.open(source)
	if opened.untrusted != nil {
		j.warn("its config file is not trusted", opened.untrusted)
		j.leaveOut("its config file is not trusted")
		return nil
	}
	if opened.err != nil {
		return opened.err
	}
	settings, err := opened.file.With(source.Getenv).Settings(source.Flags, config.Run, circuit)
	if err != nil {
		return err
	}
	location := settings.Location()
	id, err := r.storeID(location.Where)
	if err != nil {
		return fmt.Errorf("%s: %w", location.Setting, err)
	}
	if id != r.store && !r.ForHost || id == "" {
		j.leaveOut(InAnotherStore)
	}
	if r.stores[id] == nil && id != "" && len(r.stores) < maxStores {
		r.stores[id] = &location
	}
	j.Store = r.stores[id]
	j.settings = settings
	return nil
}

func (r *Reader) open(source config.Source) openedConfig {
	key := configKey{source.Path(), source.Flags.Has(config.FileFlag) || source.Getenv("CB_CONFIG") != ""}
	opened, seen := r.files[key]
	if seen {
		return opened
	}
	// cb has obeyed its own config file already, so there is nothing to gain by doubting it.
	if info, err := r.machine.Stat(key.path); err == nil && key.path != r.config && key.path != os.DevNull {
		opened.untrusted = r.distrust(key.path, info)
		if !info.Mode().IsRegular() && !info.IsDir() { // reading it could hang
			opened.untrusted = cmp.Or(opened.untrusted, fmt.Errorf("%s is not a regular file", key.path))
		}
	}
	if opened.untrusted == nil {
		source.CheckServer = func(url string) error {
			_, err := r.serverName(url)
			return err
		}
		if opened.file, opened.err = source.Open(); r.OnConfig != nil {
			r.OnConfig(key.path, opened.file, opened.err)
		}
	}
	if len(r.files) == maxConfigFiles {
		clear(r.files)
	}
	r.files[key] = opened
	return opened
}

// usableFlags gives a run's flags with their paths made absolute, and the crontab's variables
// filled into its destinations. It sets aside the values that still hold an expansion and,
// unless the line is trusted with files, those that name a secret.
func usableFlags(run *crontab.Run, opensFiles bool) (flags config.Flags, setAside []string) {
	flags = config.Flags{}
	for name := range run.Flags {
		var kept []string
		for _, item := range config.Flags(run.Flags).Values(name) {
			if name == config.Alert || name == config.AlertCommand {
				item = run.Expand(item)
			}
			file, isFile := strings.CutPrefix(strings.TrimSpace(item), "file:")
			switch {
			case name == config.Store || name == config.FileFlag:
				item = absolute(item, run.Dir)
			case name == config.Lock && !known(item):
				item = "lock" // other flags need there to be one
			case isFile && (name == config.Alert || name == "ping"):
				if item = "file:" + absolute(file, run.Dir); !opensFiles {
					continue
				}
			}
			if known(item) {
				kept = append(kept, item)
			}
		}
		if kept == nil {
			setAside = append(setAside, name)
		} else {
			flags.SetValues(name, kept)
		}
	}
	return flags, setAside
}

// flagsAlone checks each flag by itself, for a line whose config file cb does not know.
func flagsAlone(flags config.Flags) (*config.Settings, error) {
	admin, err := config.Source{Flags: flags, Getenv: os.Getenv}.FlagsAlone()
	if err != nil {
		return nil, err
	}
	return admin.Settings, nil
}
