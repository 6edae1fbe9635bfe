package proc

import (
	"runtime"
	"sync"
	"time"
)

// ReserveThreads sees to it that the threads exist that ending and recording a job can need.
// A job may use up the limit on processes, which counts threads too, and Go dies when it
// cannot make one.
//
// Making them takes a tenth of a short run. So unless the limit is near, that waits until the
// job has lasted for a moment, in which it cannot have started so many processes.
func ReserveThreads() {
	const moment, startedInAMoment = 10 * time.Millisecond, 2000
	if hasRoomFor(startedInAMoment) {
		time.AfterFunc(moment, makeThreads)
	} else {
		makeThreads()
	}
}

func makeThreads() {
	const spare, processors = 10, 2
	if runtime.GOMAXPROCS(0) > processors { // each processor may want a thread of its own
		runtime.GOMAXPROCS(processors)
	}
	var made, freed sync.WaitGroup
	made.Add(spare)
	for range spare {
		freed.Go(func() {
			// While every one of these has a thread to itself, the next needs a new one.
			// The runtime keeps them afterwards.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			made.Done()
			made.Wait()
		})
	}
	freed.Wait()
}
