package client

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"strings"
)

// Person names whoever takes a step by hand, for the history: the user behind sudo, or else
// the login name.
func Person() string {
	const longest = 64
	name := os.Getenv("SUDO_USER")
	if name == "" {
		uid := strconv.Itoa(os.Getuid())
		name = cmp.Or(os.Getenv("LOGNAME"), os.Getenv("USER"), uid) // without cgo, only /etc/passwd is searched
		if account, err := user.LookupId(uid); err == nil {
			name = account.Username
		}
	}
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}
