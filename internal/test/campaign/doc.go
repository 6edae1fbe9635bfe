// Package campaign puts the cb binary through many faults, chosen by a seed, and
// audits what is left.
package campaign
