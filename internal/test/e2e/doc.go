// Package e2e tests the cb binary from outside, with real processes, terminals,
// files and servers.
package e2e
