// Package e2e tests the cb binary from outside, with real processes, terminals,
// files and servers. It also holds the fault campaign and the benchmarks.
package e2e
