// Package account looks up the users of this host. Without cgo it knows only /etc/passwd.
package account

import (
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// User is an account. One that was not found has no Home.
type User struct {
	ID, Group  int
	Name, Home string
}

// WithID finds a user by number. One that is not found is named by that number.
func WithID(id int) User {
	found, err := user.LookupId(strconv.Itoa(id))
	if err != nil {
		return User{ID: id, Name: strconv.Itoa(id)}
	}
	return convert(found)
}

// Named finds a user by name. Beside an error the ID is -1.
func Named(name string) (User, error) {
	found, err := user.Lookup(name)
	if err != nil {
		return User{ID: -1, Name: name}, err
	}
	return convert(found), nil
}

// Current is the user whose rights cb has. It does not go by $USER or $HOME, which differ
// between cron, sudo and a login.
func Current() User { return WithID(os.Geteuid()) }

// Credential gives the user's IDs and groups, for a process that root starts.
func (u User) Credential() *syscall.Credential {
	c := &syscall.Credential{Uid: uint32(u.ID), Gid: uint32(u.Group)}
	groups, _ := (&user.User{Username: u.Name, Gid: strconv.Itoa(u.Group)}).GroupIds() // without them it has fewer rights
	for _, group := range groups {
		if id, err := strconv.ParseUint(group, 10, 32); err == nil {
			c.Groups = append(c.Groups, uint32(id))
		}
	}
	return c
}

func convert(found *user.User) User {
	id, _ := strconv.Atoi(found.Uid) // these are numbers on every system that cb runs on
	group, _ := strconv.Atoi(found.Gid)
	return User{ID: id, Group: group, Name: found.Username, Home: found.HomeDir}
}
