package cmd

// growStack makes the runtime enlarge the stack once, while there is nothing on it
// to move. Left alone it doubles the stack step by step, deep inside cobra and
// bbolt, and pages in the tables of every function on the way.
//
//go:noinline
func growStack(index uint8) byte {
	if index == 0 {
		return 0 // the frame is reserved on entry, and need not be touched
	}
	var frame [24 << 10]byte
	return frame[index]
}
