// Package hosttest tests what root sees of a whole host, and does to it, in a sandbox.
package hosttest
