package store

import (
	"hash/fnv"
	"strconv"
)

// These are the keys of leases.

// LockKey is the lock of --no-overlap for a circuit with that name, and of --lock.
func LockKey(name string) string { return "overlap:" + name }

// SlotKey is lock number n, from 0, of those that let several runs go at once. The first
// is the LockKey, so a run that allows no overlap counts as one of them.
func SlotKey(name string, n int) string {
	if n == 0 {
		return LockKey(name)
	}
	return "slot:" + strconv.Itoa(n) + ":" + name
}

// SenderKey lets one process at a time send a circuit's alerts to a destination.
func SenderKey(circuit string, destination uint64) string {
	return "alerts:" + strconv.FormatUint(destination, 16) + ":" + circuit
}

// GatherKey lets one process at a time gather the alerts of many circuits for a receiver.
func GatherKey(receiver uint64) string { return "gather:" + strconv.FormatUint(receiver, 16) }

// TimersKey lets one pass at a time record the runs of a host's timers.
func TimersKey(host string) string { return "timers:" + host }

// LockID is a key as a number. A state file locks the byte at that offset.
func LockID(key string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	return hash.Sum64() >> 2
}
