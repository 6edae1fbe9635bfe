// Package store is the contract between cb and the places where it keeps circuits.
//
// A store knows none of the breaker's rules. It applies ops atomically, tells the time,
// and has registrations and leases that end with their owner. The back ends are the packages
// file and redis, and storetest holds both to this contract.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cb/internal/breaker"
	"cb/store/internal/wire"
)

// Store is a set of circuits shared by many processes. One value serves one process, and
// is safe for its goroutines. Most of its users need only one of its parts.
//
// Every method gives up when its context ends. Errors do not name the store, and never
// hold a password. A fault is an error, never a panic or a wrong or blank value, and what
// is not cb's, or is a newer cb's, is never changed.
type Store interface {
	Reader
	Writer
	Locker
	Deleter

	// Close frees the connections. It releases no lease and no registration.
	Close() error

	// String names the store for people.
	String() string
}

// Writer is the part of a store that every call needs.
type Writer interface {
	// Query reads a circuit for a call. It succeeds on a store that can only be read.
	//
	// If Query, Lock or LockSlot fails or is cancelled, it leaves no registration and no lock on a
	// store that can be reached. For that it may outlast its context, by under a second.
	Query(ctx context.Context, q Query) (View, error)

	// Apply applies an op to the circuit as it then is, exactly once, and saves what
	// changed, atomically and durably. However many callers do so at once, each needs
	// a bounded number of steps. After an error the op may or may not have been applied.
	Apply(ctx context.Context, change Change) (breaker.Event, error)

	// ApplyAll is Apply for each of up to Batch changes in turn, which have only a name and an op.
	// It works in steps that cost little more than one change, and keep no other caller waiting for long.
	//
	// There is an event for each change, which is blank where the answer is not known. An
	// *UnreadableError names the circuits that were passed over, and all other changes were applied.
	// After any other error, a change with a blank event may or may not have been.
	ApplyAll(ctx context.Context, changes []Change) ([]breaker.Event, error)
}

// Locker is the part of a store that has leases.
type Locker interface {
	// Lock takes the leases on all of the keys or on none, without waiting. If another
	// process has one, the error is a *TakenError.
	Lock(ctx context.Context, keys ...string) (Lease, error)

	// LockSlot takes the first free one of the slots together with all of also, or nothing,
	// without waiting, and returns the slot's index. There are from 1 to MaxSlots slots.
	// A *TakenError names a key of also that is taken, or the first slot if they all are.
	LockSlot(ctx context.Context, slots []string, also ...string) (lease Lease, slot int, err error)
}

// Deleter is the part of a store that forgets.
type Deleter interface {
	// Delete removes, with their history, past and output, those of the named circuits that
	// pass the test at that moment, and returns their names. The names are sorted.
	//
	// A circuit whose record is damaged is tested as a blank one. One that a newer cb wrote
	// stays, and is named in an *UnreadableError once the rest are done.
	Delete(ctx context.Context, names []string, test func(*breaker.Circuit, time.Time) bool) ([]string, error)

	// Deregister removes the registrations of lost runs, and records nothing.
	Deregister(ctx context.Context, runs []breaker.Run) error
}

// Reader is the part of a store that needs only read permission, and creates nothing.
// Lists of names are sorted, in arguments too, and should hold no more than Batch.
//
// A value that cannot be decoded costs only its own circuit. The error is then an
// *UnreadableError, and the results for the other circuits come with it.
type Reader interface {
	// Names lists the circuits that have a record.
	Names(ctx context.Context) ([]string, error)

	// Read gives the named circuits, with a blank one for each that has no record. It
	// leaves out those that are unreadable.
	Read(ctx context.Context, names []string) (Listing, error)

	// Runs gives the registrations of a circuit, or of all if the name is "", in no order. With
	// IDs it gives only those. Each is Running or Lost; orphans are the caller's to find.
	//
	// Unless the store is ReadOnly, a run that was silent only while a server was away is not
	// Lost. To make sure of that, Runs and Query may take up to half of their time.
	Runs(ctx context.Context, circuit string, ids ...uint64) ([]breaker.Run, error)

	// Histories gives the history of each of the named circuits. An unreadable one is blank.
	Histories(ctx context.Context, names []string) ([]History, error)

	// Pasts gives the outages, and so many of the last days, that each circuit had handed over
	// when it was read. A circuit that has been deleted since has none, nor has an unreadable one.
	Pasts(ctx context.Context, circuits []*breaker.Circuit, days int) ([]Past, error)

	// Outputs gives a circuit's kept output, oldest first.
	Outputs(ctx context.Context, name string) ([]KeptOutput, error)
}

// Shrinker is a store that can give the room of deleted circuits back.
type Shrinker interface {
	// Shrink does so if it is worth it. It works in steps, each of which may wait so long.
	Shrink(ctx context.Context, wait time.Duration) error
}

// Confirmer is a store whose server can be replaced, and take changes with it.
type Confirmer interface {
	// Confirm returns nil once a planned failover can no longer drop what this process has
	// applied or deleted since the last Confirm. If one may have, the error is ErrFailedOver.
	Confirm(ctx context.Context) error
}

// The limits of every store.
const (
	HistoryLimit = 100 // a circuit's last entries, and apart from them its last failures
	OutputLimit  = 10  // kept outputs of failures, and as many of other runs
	Batch        = 1000
	MaxSlots     = 100
)

var (
	// ErrNotLost says that a change was not applied, because one of its Lost runs is alive
	// after all or another caller has recorded it.
	ErrNotLost = errors.New("a run is no longer lost")

	// ErrLeaseLost says that another process may have had one of a lease's locks.
	ErrLeaseLost = errors.New("the lock was lost")

	// ErrNewer says that a newer cb wrote a value, so this one must leave it alone.
	ErrNewer = wire.ErrNewer

	// ErrNoRoom means that a change was not made, and that a smaller one might be.
	ErrNoRoom = errors.New("there is no room")

	// ErrFailedOver says that changes went to a server that has since been replaced.
	ErrFailedOver = errors.New("the server has failed over")
)

// Query is what a call wants to know.
type Query struct {
	Name  string
	Run   *breaker.Run // to be registered, before the circuit is read; the store sets its times
	Locks []uint64     // also look for lost runs of other circuits that had these locks
}

// View is a circuit as a call finds it.
type View struct {
	Circuit breaker.Circuit // blank if it has no record
	Now     time.Time       // by the store's clock, after the circuit was read

	// Dead are runs whose cb is gone. With many runs going, or too little time to make
	// sure, a store may leave one to a later call.
	Dead []breaker.Run

	Registration Registration // nil unless a run was registered
	Unwritable   error        // why a change would fail, if that is plain already
}

// Change is an op with what must be saved, or given up, in the same step.
type Change struct {
	Name   string
	Op     breaker.Op
	Output *KeptOutput // to be kept, if there is room

	OutputAsked bool // somebody chose to keep the output, so Warn is told if there is no room for it

	// Reducible says that the caller will answer ErrNoRoom with a smaller change. A store
	// then saves the last of its room for that one.
	Reducible bool

	// Lost are runs whose registrations are removed. The whole change fails with ErrNotLost if
	// another caller has removed one of them first, or if one is alive after all.
	Lost []breaker.Run

	Registration    Registration // the caller's own, to be removed
	StaysIfAdmitted bool         // but not if the op is a call that is admitted

	Lease Lease // may be released once the op is applied, where that saves a request
}

// Registration shows that a run is going, for as long as its process lives and sends heartbeats.
type Registration interface {
	// Heartbeat notes that the run is alive now, and saves its other fields. The owner calls
	// it every HeartbeatInterval.
	Heartbeat(ctx context.Context, run breaker.Run) error

	// Release removes the registration, if no change has. What it cannot remove is taken for lost.
	Release(ctx context.Context)
}

// HeartbeatInterval is the time between the signs of life of a run.
const HeartbeatInterval = 3 * time.Second

// Lease is a set of locks. It lasts until Release or the death of its process, and no
// child inherits it.
type Lease interface {
	// Check returns nil only if this process has had all of the locks without a break since
	// it took them, and otherwise an error that is ErrLeaseLost. If the store cannot be
	// reached, the lease is good for as long as it cannot have expired.
	Check(ctx context.Context) error

	// Release ends the lease, if no change has. What it cannot end expires.
	Release(ctx context.Context)
}

// TakenError says who has a lease. The owner's fields are zero where they are not known.
type TakenError struct {
	Key  string
	Host string
	PID  int
}

func (e *TakenError) Error() string { return fmt.Sprintf("the lease %q is taken", e.Key) }

// Listing is circuits, sorted by name, and the store's time when they were read.
type Listing struct {
	Circuits []breaker.Circuit
	Now      time.Time
}

// History is what is kept of a circuit's past, in the order in which it was recorded.
type History struct {
	Entries  []breaker.Entry
	Failures []breaker.Entry
}

// KeptOutput is the end of what a run wrote.
type KeptOutput struct {
	Time     time.Time // set by the store, to that of the run's history entry
	Outcome  breaker.Outcome
	ExitCode int
	Host     string
	Text     string
	Cut      bool // the beginning is missing
}

// Options are the choices of whoever opens a store.
type Options struct {
	// ReadOnly promises to use only the Reader. Damage is then reported where it would
	// be set aside, and a server that refuses the connection is not waited for.
	ReadOnly bool

	// Warn is told of faults that fail no call. It may be called from any goroutine.
	Warn func(error)

	// AfterDamage, if it is set, gives a change that a state file applies in the same commit as
	// the values that it salvages. The summary is the text of the warning. Only the change's
	// Name and Op count.
	AfterDamage func(summary string) Change

	// Clock, if it is set, gives the time at which a state file applies an op. It is for tests.
	Clock func() time.Time
}
