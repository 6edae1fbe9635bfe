package proc

import (
	"runtime"
	"sync"
)

// ReserveThreads makes, in the background, the threads that ending and recording a job can
// need. A job may use up the limit on processes, which counts threads too, and Go dies when
// it cannot make one. The function that it returns waits until they are there.
func ReserveThreads() (wait func()) {
	const spare, processors = 8, 2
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
	return freed.Wait
}
