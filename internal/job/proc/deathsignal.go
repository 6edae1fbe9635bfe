//go:build linux || freebsd

package proc

import "syscall"

// endWithParent has the kernel send TERM to the command if cb is killed outright. The
// kernel does so when the thread that forked ends. Go ends a thread early only if a goroutine
// exits while locked to it, which none of cb's does.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
