package jobs

import (
	"os"

	"cb/internal/config"
	"cb/internal/cron/crontab"
)

// NameLine names the circuit of a user's line under cb -c, or gives "" if it has none. On a
// server, each host's copy of a line has a circuit of its own, so there the host goes into the name.
//
// The store is one of a circuit's settings, so storeOf is asked with each name that nameFor
// gives. Its last call is with the name that is returned.
func NameLine(uid int, nameFor func(crontab.Owner) string, storeOf func(name string) (string, error)) (string, error) {
	name := nameFor(crontab.Owner{UID: uid})
	if name == "" {
		return "", nil
	}
	store, err := storeOf(name)
	if err != nil || !config.IsURL(store) {
		return name, err
	}
	host, _ := os.Hostname() // a line must run even without one
	if onServer := nameFor(crontab.Owner{UID: uid, Host: host}); onServer != name {
		name = onServer
		_, err = storeOf(name)
	}
	return name, err
}
