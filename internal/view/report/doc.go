// Package report writes what cb has to say: messages, tables, JSON and metrics.
//
// Everything here is a function of a writer, the facts and the time. Names, output
// and reasons are users' text, and are escaped for wherever they are going.
package report
