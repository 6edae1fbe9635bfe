package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// account is a line of the host's /etc/passwd.
type account struct {
	name, home string
	uid, gid   int
}

var root = account{name: "root", home: "/root"}

func (h *Host) addFirstUsers() {
	h.AddUser("deploy")
	h.AddUser("shop")
}

// As is the host for another of its users, with no variables added and no input.
func (h *Host) As(name string) *Host {
	h.Helper()
	for _, user := range h.accounts() {
		if user.name == name {
			return &Host{TB: h.TB, sandbox: h.sandbox, user: user}
		}
	}
	h.Fatalf("the sandbox has no user %q", name)
	return nil
}

// UID is the user's number.
func (h *Host) UID() int { return h.user.uid }

// Home is the user's home.
func (h *Host) Home() string { return h.user.home }

// AddUser makes a user with a group and a home of its own, and gives the host for that user.
// The numbers begin at 1000.
func (h *Host) AddUser(name string) *Host {
	h.Helper()
	id, home := 1000, "/home/"+name
	for _, user := range h.accounts() {
		if user.uid < 60000 {
			id = max(id, user.uid+1)
		}
	}
	must(h, h.do(func() error { return os.Mkdir(home, 0o755) }))
	must(h, h.do(func() error { return os.Chown(home, id, id) }))
	h.appendTo("/etc/passwd", fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, id, id, home))
	h.appendTo("/etc/group", fmt.Sprintf("%s:x:%d:\n", name, id))
	return h.As(name)
}

func (h *Host) accounts() (all []account) {
	for line := range strings.Lines(h.Read("/etc/passwd")) {
		if fields := strings.Split(line, ":"); len(fields) == 7 {
			uid, err := strconv.Atoi(fields[2])
			must(h, err)
			gid, err := strconv.Atoi(fields[3])
			must(h, err)
			all = append(all, account{name: fields[0], home: fields[5], uid: uid, gid: gid})
		}
	}
	return all
}

func (h *Host) appendTo(file, line string) {
	text := h.Read(file) + line
	must(h, h.do(func() error { return os.WriteFile(file, []byte(text), 0o644) }))
}
