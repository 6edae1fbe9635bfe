package redis

import "fmt"

// Every key is the prefix, a kind, a "*" and a name. No kind ends with another and no name
// holds a "*", so two prefixes never share a key, not even when one begins with the other.
//
//	index*        a set of the circuits' names
//	circuit*NAME  its record
//	log*NAME      the ops that are not in the record yet; usually there are none
//	history*NAME  a hash of its history's entries, by position
//	days0*NAME    a hash of some of its days, up to days16; outages0 to outages4 are alike
//	output*NAME   a hash of its kept output, and in kept*NAME how much each ring has had
//	run*ID        a registration, after the time of its last heartbeat
//	runs*NAME     a set of its runs' IDs; runs* has those of all circuits
//	silent*ID     for how long an overdue run has been watched; it expires
//	back*NAME     says that a run has just come back from a silence; it expires
//	lease*KEY     the owner of a lease; it expires
//	swept*NAME    says that a call has just looked for dead runs; it expires
//	receipt*ID    says that an op is in the log; it expires
//	ended*ID      says that a registration or a lease is gone for good; it expires
//	past*ID       a record with the ops that came next, for a caller that asks again; it expires
//	checkpoint*ID shows on a replica that a change has reached it; it expires
//	probe*        never exists

func (s *Store) keyOf(kind, name string) string { return s.prefix + kind + "*" + name }

// declaredKeys leads a cluster to the prefix's hash slot. As one of the two never exists, a
// cluster refuses every script while that hash slot moves, and none runs on half of the keys.
func (s *Store) declaredKeys() []string { return []string{s.keyOf("index", ""), s.keyOf("probe", "")} }

// A time is 16 digits of microseconds. An item of a log is an ID of 16 characters, a time,
// a length of 8 digits, and an op of that length.
const (
	stampSize  = 16
	idSize     = 16
	lengthSize = 8
)

func idText(id uint64) string { return fmt.Sprintf("%0*x", idSize, id) }
