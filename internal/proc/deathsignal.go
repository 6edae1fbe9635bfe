//go:build linux || freebsd

package proc

import "syscall"

// endWithParent has the kernel send TERM to the command if cb is killed outright.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
