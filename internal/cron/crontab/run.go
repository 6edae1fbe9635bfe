package crontab

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"cb/internal/hint"
)

// Run is a `cb run` in a line. Its flags, its command and its variables have Unknown
// wherever the shell would expand something other than $HOME or ~.
type Run struct {
	Flags   map[string]string // by long name; nil if they cannot be read
	Command []string
	Getenv  func(name string) string
	Dir     string // where it starts, or "" if that is not known

	Conditional bool // the line may not reach it
	Opaque      bool // any variable may have been set before it, as by a profile
	Foreign     bool // it may be run as another user

	walker *walker
	words  stage  // cb, and its words up to the command
	job    Span   // the command
	stdout stream // if it is a pipe, and apart from stderr
}

// Expand fills in the variables of a flag's value that the crontab or the line has set.
func (r *Run) Expand(text string) string {
	return variableMark().ReplaceAllStringFunc(text, func(mark string) string {
		return cmp.Or(r.walker.expansion(mark, r.Getenv(strings.Trim(mark, Unknown))), mark)
	})
}

var variableMark = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(Unknown + `\w+` + Unknown) })

// cb follows a call of cb, if that is a `cb run`.
func (w *walker) cb(words stage, sc scope) {
	at := grammar{long: "--store --config --store-timeout"}.skipOptions(words)
	if at == len(words) || words[at].text != "run" {
		return
	}
	var args []string
	for _, arg := range slices.Concat(words[1:at], words[at+1:]) {
		args = append(args, w.expand(arg.text, sc.env))
	}
	flags, command, err := w.machine.ParseRun(args)
	env := sc.subshell().env
	run := &Run{
		Getenv: func(name string) string { return w.getenv(name, env) }, Dir: env.dir,
		Conditional: sc.conditional, Opaque: env.opaque, Foreign: env.foreign,
		walker: w, words: words,
	}
	w.runs = append(w.runs, run)
	if err != nil {
		if !errors.Is(err, pflag.ErrHelp) && !mayExpandToMore(args, err) {
			run.Refuse(err)
		}
		return
	}
	own := max(len(words)-len(command), at+1)
	job := words[own:]
	if len(job) == 0 || strings.HasPrefix(command[0], Unknown) && words[own-1].text != "--" && !strings.Contains(command[0], "/") {
		return // a variable may hold more flags
	}
	run.Flags, run.Command, run.words = flags, command, words[:own]
	run.job = Span{job[0].Start, job[len(job)-1].End}
	if sc.stdout.isPipe && sc.stdout.id != sc.stderr.id {
		run.stdout = sc.stdout
	}
	w.checkWholeJob(job, sc)
	inner := sc.subshell()
	inner.judged, inner.last, inner.guards, inner.stdout, inner.stderr = true, true, false, stream{id: 1}, stream{id: 2}
	if inner.isStep = false; len(w.runs) < maxRuns {
		w.command(sc.fromWords(job), inner)
	}
}

// maxRuns bounds the work for a cb run of a cb run of a cb run.
const maxRuns = 16

// mayExpandToMore reports whether an error about flags could go once the shell has expanded them.
func mayExpandToMore(args []string, err error) bool {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return strings.Contains(unknown.GetSpecifiedName()+unknown.GetSpecifiedShortnames(), Unknown)
	}
	return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, Unknown) })
}

// checkWholeJob finds a cb run that guards only what leads up to the job.
func (w *walker) checkWholeJob(job stage, sc scope) {
	if name := job.name(); name == "cd" || isTestProgram(name) && (sc.guards || !sc.last) {
		w.add(Masked, Span{job[0].Start, job[len(job)-1].End}, "cb guards only this, and not the job after it",
			"put it before cb run, or put both inside sh -c '...'")
	}
}

// Refuse adds the problem that cb would refuse the run. It points at the flag that err names.
func (r *Run) Refuse(err error) {
	place := Span{r.words[0].Start, r.words[len(r.words)-1].End}
	message, remedy := err.Error(), hint.Of(err)
	named := strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || r == ':' || r == '"' })
	for _, arg := range r.words {
		if flag, _, _ := strings.Cut(arg.text, "="); len(flag) > 1 && flag[0] == '-' && slices.Contains(named, flag) {
			place = arg.Span
			break
		}
	}
	mended := ""
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		typed := "--" + unknown.GetSpecifiedName()
		remedy = hint.Of(hint.Near(err, typed, r.walker.machine.Flags))
		if quoted := strings.Split(remedy, `"`); len(quoted) == 3 && strings.HasPrefix(r.walker.written(place), typed) {
			mended = r.walker.mend(Span{place.Start, place.Start + len(typed)}, quoted[1])
		}
	}
	r.walker.add(Flags, place, "cb would refuse this: "+message, remedy).Mended = mended
}

// HoldsOutput adds any problem that follows for a pipe if cb holds the command's output back,
// as it does when it is quiet, or runs the command more than once.
func (r *Run) HoldsOutput(quiet bool) {
	if !r.stdout.isPipe {
		return
	}
	message := "this gets the output of every attempt, even of those that failed"
	if quiet {
		message = "this gets nothing when the job succeeds, since cb is quiet"
	}
	w, whole := r.walker, Span{r.job.Start, r.stdout.End}
	problem := w.add(LostOutput, r.stdout.Span, message, "put it inside the command")
	follows := r.job.End <= r.stdout.Start && r.stdout.Start < r.stdout.End && strings.TrimSpace(w.reading.text[r.job.End:r.stdout.Start]) == ""
	bash, _ := w.lookPath("bash", &environment{})
	if follows && bash != "" && !strings.Contains(w.written(whole), "'") && !strings.ContainsAny(w.reading.text[:whole.Start], `'"`) {
		problem.Mended = w.mend(whole, "bash -o pipefail -c '"+w.written(whole)+"'")
	}
}
