//go:build !linux && !freebsd

package proc

import "syscall"

// endWithParent can do nothing here, so the command outlives a cb that is killed outright.
func endWithParent() *syscall.SysProcAttr { return nil }
