// Package bench measures the cb binary: what a call costs, alone, in a crowd and
// on a large store.
package bench
