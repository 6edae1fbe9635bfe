package client

import (
	"cmp"
	"os"

	"cb/internal/account"
	"cb/internal/human"
)

// Person names whoever takes a step by hand, for the history: the user behind sudo, or else
// the login name.
func Person() string {
	const longest = 64
	me := account.Current()
	if me.Home == "" { // the user database does not have this user
		me.Name = cmp.Or(os.Getenv("LOGNAME"), os.Getenv("USER"), me.Name)
	}
	return human.Head(cmp.Or(os.Getenv("SUDO_USER"), me.Name), longest)
}
