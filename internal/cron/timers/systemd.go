// Package timers reads systemd's system timers, and turns the journal into the runs of their services.
//
// It asks systemctl and journalctl, so that no library of systemd's is linked into cb. Neither
// is enough alone. systemctl knows only a service's last run, and calls a failed dependency a
// success. The journal can be rotated, and a unit's LogLevelMax= keeps entries out of it.
// Read both with [List] and then [ReadJournal], and give them to [Follow], which is pure.
package timers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cb/internal/breaker"
	"cb/internal/human"
)

// IsBooted reports whether the host runs systemd.
func IsBooted() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// now gives the present by the clocks that the journal uses.
func now() (breaker.Moment, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var uptime unix.Timespec
	err = errors.Join(err, unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime))
	return breaker.Moment{
		Boot:   strings.ReplaceAll(strings.TrimSpace(string(boot)), "-", ""),
		Uptime: time.Duration(uptime.Nano()), Time: time.Now().UTC(),
	}, err
}

// patience is how long systemd may take over one question.
const patience = 2 * time.Minute

// ask runs a program that only reads.
func ask(stdout io.Writer, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return run(ctx, stdout, program, args...)
}

func run(ctx context.Context, stdout io.Writer, program string, args ...string) error {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, append([]string{"--system", "--no-pager"}, args...)...)
	command.Env = append(os.Environ(), "LC_ALL=C", "SYSTEMD_COLORS=0") //nolint:misspell // systemd's name
	command.Stdout, command.Stderr, command.WaitDelay = stdout, &stderr, time.Second
	err := command.Run()

	const longest = 500 // bytes
	said := human.Head(strings.Join(strings.Fields(stderr.String()), " "), longest)
	switch {
	case err != nil && said != "", strings.Contains(said, "No journal files"): // for which journalctl exits 0
		return fmt.Errorf("%s: %s", program, said)
	case err != nil:
		return fmt.Errorf("%s: %w", program, err)
	}
	return nil
}
