package crontab

import "cb/internal/human"

// Kind is a sort of problem. The values are a promise to scripts.
type Kind string

// The kinds of problem.
const (
	Syntax     Kind = "syntax"      // cron or the shell would refuse the line
	Never      Kind = "never"       // it has a time that never comes
	Percent    Kind = "percent"     // a % cuts it short
	NotFound   Kind = "not-found"   // a program or a folder is missing
	Flags      Kind = "flags"       // cb would refuse it
	Masked     Kind = "masked"      // its circuit would miss a failure
	Guard      Kind = "guard"       // a test's "no" would count as a failure
	LostOutput Kind = "lost-output" // cb would discard output that is meant for a pipe
	Ignored    Kind = "ignored"     // cron will not read the file
	Unguarded  Kind = "unguarded"   // its user has no store
)

// Problem is a mistake in a line.
type Problem struct {
	Kind    Kind
	Span           // its place in the line's Text
	Message string // what is wrong
	Remedy  string // what to do, or ""
	Mended  string // the whole line with that done, or ""
	Refused bool   // cron itself would refuse the line
}

// Brief cuts a message short. One may quote an expansion that is far longer than its line.
func Brief(message string) string {
	const longest = 500 // bytes
	if len(message) <= longest {
		return message
	}
	return human.Head(message, longest) + "..."
}

// replace gives the text with something else in a span of it.
func (s Span) replace(text, with string) string { return text[:s.Start] + with + text[s.End:] }

func (s Span) of(text string) string { return text[s.Start:s.End] }
