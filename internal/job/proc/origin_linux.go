package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// origin is what another cb needs to find this one's processes after it has been killed.
type origin struct {
	place         string // the boot and the PID namespace, within which process IDs mean something
	group, parent int
	tick          int // cb began before this clock tick was over, and its job not before it began
}

// place is "" if it cannot be told.
var place = sync.OnceValue(func() string {
	var namespace unix.Stat_t
	const enough = 13 // characters of a random UUID
	boot := readText("/proc/sys/kernel/random/boot_id")
	if len(boot) < enough || unix.Stat("/proc/self/ns/pid", &namespace) != nil {
		return ""
	}
	return boot[:enough] + "/" + strconv.FormatUint(namespace.Ino, 16)
})

// Origin describes this process for IsAlive and LivingStep. Call it before the job starts.
func Origin() string {
	const tick = 1e9 / 100 // in nanoseconds; /proc counts a hundred in a second on every machine
	var now unix.Timespec
	if place() == "" || unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) != nil {
		return ""
	}
	return strings.Join([]string{place(), strconv.Itoa(unix.Getpgrp()), strconv.Itoa(os.Getppid()), strconv.FormatInt(now.Nano()/tick, 10)}, " ")
}

// parseOrigin reports false unless the origin is of this boot and this PID namespace.
func parseOrigin(text string) (o origin, isHere bool) {
	_, err := fmt.Sscan(text, &o.place, &o.group, &o.parent, &o.tick)
	return o, err == nil && o.place == place()
}

// IsAlive reports whether the cb with that origin and ID is known to be alive.
func IsAlive(originText string, pid int) bool {
	o, isHere := parseOrigin(originText)
	if !isHere {
		return false
	}
	p, alive, _ := readProcess(pid)
	return alive && p.began <= o.tick && p.group == o.group
}

// LivingStep gives the ID of a process that belongs to the job of a cb that is gone, or 0.
//
// The job was in cb's process group. So its steps are the members of that group that began
// after cb and descend from no older member, such as the script that called cb.
func LivingStep(originText string, cb int) int {
	o, isHere := parseOrigin(originText)
	if !isHere || o.group == 0 { // 0 is any group that is led from outside the namespace
		return 0
	}
	// Reading the table is slow, and mostly the group is empty. To kill, -1 is no group but every process.
	if o.group > 1 && errors.Is(unix.Kill(-o.group, 0), unix.ESRCH) {
		return 0
	}
	table, byID := processes(), map[int]process{}
	for _, p := range table {
		byID[p.pid] = p
	}
	if byID[o.group].began > o.tick || byID[1].began > o.tick {
		return 0 // the group or the whole namespace has died out, and its ID is in use again
	}
	slices.SortStableFunc(table, func(a, b process) int { return a.began - b.began })
	for _, p := range table {
		if p.group == o.group && p.pid != os.Getpid() && p.pid != cb && o.isStep(p, cb, byID) {
			return p.pid
		}
	}
	return 0
}

func (o origin) isStep(p process, cb int, byID map[int]process) bool {
	for range len(byID) { // the table is not read in one instant, and could hold a loop
		if p.pid == cb && p.began <= o.tick {
			return true // cb has let go of its locks, but has not finished dying
		}
		if o.isOlder(p, cb) {
			return false
		}
		parent := byID[p.parent]
		if parent.group != o.group {
			// An interactive shell puts the rest of a pipeline into cb's group, and stays outside.
			return parent.pid != o.parent || parent.pid == 1 || parent.session != p.session
		}
		p = parent
	}
	return false
}

// isOlder reports whether a process began before the job can have. Within one tick the IDs
// tell, but one that is far below cb's was given out later, after they had wrapped around.
func (o origin) isOlder(p process, cb int) bool {
	const mostInATick = 4096
	return p.began < o.tick || p.began == o.tick && p.pid < cb && cb-p.pid < mostInATick
}
