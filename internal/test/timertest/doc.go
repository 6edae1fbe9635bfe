// Package timertest tests the watching of systemd's timers, under a real systemd in a sandbox. It needs root.
package timertest
