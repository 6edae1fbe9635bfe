package steps

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"cb/internal/breaker"
)

// Ending is how a line ended.
type Ending struct {
	Code    int
	Reports []byte // what Outlets.Reports holds; nil if the line ran as it is written
	Helped  bool   // it had Outlets.Helper
	Cronic  int    // the exit code of a job under cronic, as far as its output tells
}

// Judge says what the steps of a line come to, by the rules that judge an exit code.
func (l *Line) Judge(end Ending, rules *breaker.Judge) (verdict breaker.Steps) {
	defer onPanic(&verdict, breaker.Steps{})
	return l.judge(end, rules)
}

func (l *Line) judge(end Ending, rules *breaker.Judge) breaker.Steps {
	r := replay{Line: l, Ending: end, rules: rules, reports: parseReports(string(end.Reports))}
	if i := slices.IndexFunc(l.steps, func(n *node) bool { return n.underCronic }); i >= 0 {
		r.fail(l.steps[i], end.Cronic)
	}
	if l.Unseen != "" || l.root.isPlainChain() || r.reports[0] == nil && l.NeedsReports() {
		return r.verdict
	}

	r.isCheck = l.root.last().isTest()
	last := r.node(l.root, end.Code, true)
	if r.isLost || last.code != end.Code {
		return r.verdict // the reports do not explain the exit code, so nothing is excused
	}
	r.verdict.Excused = last.isExcused
	if r.verdict.Idle = !r.hasWorked && r.decider != nil && l.root.hasWork(); r.verdict.Idle {
		if r.verdict.Skip = r.skipReason(); r.verdict.Skip == breaker.SkipGuard {
			r.verdict.Guard = cmp.Or(r.decider.asks, r.decider.name)
		}
	}
	return r.verdict
}

// parseReports gives the exit codes that were reported under each ID.
func parseReports(text string) map[int][]int {
	reports := map[int][]int{}
	for line := range strings.Lines(text) {
		var numbers []int
		for field := range strings.FieldsSeq(line) {
			n, _ := strconv.Atoi(field)
			numbers = append(numbers, n)
		}
		if len(numbers) > 1 && !slices.ContainsFunc(numbers[1:], func(code int) bool { return code < 0 || code > 255 }) {
			reports[numbers[0]] = numbers[1:]
		}
	}
	return reports
}

// replay follows the tree as the shell did.
type replay struct {
	*Line
	Ending
	rules   *breaker.Judge
	reports map[int][]int
	isCheck bool // the line ends in a test

	verdict   breaker.Steps
	previous  status
	decider   *node // the last question that was answered, or the flock that was busy
	answer    int
	isBusy    bool // a flock did not get its lock
	hasWorked bool
	isLost    bool // a shell ended where the line does not say that it would

	// What the pipeline that the replay is in forgives of the current stage.
	forgivesSIGPIPE, forgivesAll bool
}

// status is how a part of the line ended.
type status struct {
	code      int
	by        *node // the step that the code is from
	isNo      bool
	isExcused bool // the line may exit with it
	hasExited bool // the shell has ended with it
}

// negated gives the status after a "!".
func (s status) negated() status {
	if s.code == 0 {
		return status{code: 1, by: s.by, isNo: true}
	}
	return status{by: s.by}
}

// unknownCode is the exit code of a shell that nothing reported.
const unknownCode = -1

// node replays a part of the line, in a shell that ended with a certain code. If the part is the
// last of that shell, its code is the same.
func (r *replay) node(n *node, final int, isLast bool) (s status) {
	switch n.form {
	case step:
		s = r.step(n, final, isLast)
	case sequence:
		for i := 0; i < len(n.children) && !s.hasExited; i++ {
			s = r.node(n.children[i], final, isLast && i == len(n.children)-1)
		}
	case subshell:
		if codes := r.reports[n.id]; codes != nil || isLast {
			s = r.subshell(n.children[0], append(codes, final)[0])
		} else {
			s = r.abort(n, final)
		}
	case and, or:
		s = r.either(n, final, isLast)
	case not:
		if s = r.node(n.children[0], final, false); !s.hasExited {
			s = s.negated()
		}
	case branch:
		s = r.branch(n, final, isLast)
	case pipeline:
		s = r.pipeline(n, final, isLast)
	}
	r.previous = s
	return s
}

// subshell replays all that a subshell ran.
func (r *replay) subshell(n *node, final int) status {
	s := r.node(n, final, true)
	if s.hasExited = false; final != unknownCode && s.code != final {
		r.isLost, s = true, status{code: final}
	}
	return s
}

// abort is for a part that should have reported and has not, as when set -e ends the shell there.
func (r *replay) abort(n *node, final int) status {
	if final == unknownCode {
		r.hasWorked = r.hasWorked || n.hasWork()
		return status{hasExited: true}
	}
	if r.isLost = true; n.hasWork() && !r.forgives(final) {
		r.fail(n.last(), final)
	}
	return status{code: final, hasExited: true}
}

func (r *replay) either(n *node, final int, isLast bool) status {
	first, second := n.children[0], n.children[1]
	s := r.node(first, final, false)
	if s.hasExited {
		return s
	}
	s.isExcused = s.isExcused || s.isNo && !r.isCheck
	keepsWorkAway := n.form == and && second.hasWork()
	failed := s
	if r.previous = s; (s.code == 0) == (n.form == and) {
		s = r.node(second, final, isLast)
		keepsWorkAway = s.hasExited && slices.ContainsFunc(r.steps, func(later *node) bool { return later.start >= n.end && later.kind == work })
	}
	if keepsWorkAway && failed.by != nil && failed.by.kind == chore && !failed.isNo && !failed.isExcused {
		r.fail(failed.by, failed.code)
	}
	return s
}

func (r *replay) branch(n *node, final int, isLast bool) status {
	for arm := range slices.Chunk(n.children, 2) {
		if len(arm) == 2 {
			if s := r.node(arm[0], final, false); s.hasExited {
				return s
			} else if s.code != 0 {
				continue
			}
		}
		return r.node(arm[len(arm)-1], final, isLast)
	}
	return status{}
}

func (r *replay) pipeline(n *node, final int, isLast bool) status {
	codes, last := r.reports[n.id], len(n.children)-1
	if codes == nil && !isLast {
		return r.abort(n, final)
	}
	whole, stages := append(codes, final)[0], slices.Repeat([]int{unknownCode}, len(n.children))
	if len(codes) == 1+len(stages) {
		stages = codes[1:]
	} else if stages[last] = whole; r.isPipefail && slices.ContainsFunc(n.children[:last], func(c *node) bool { return r.codeOf(c.last()) == whole }) {
		stages[last] = 0 // the code is that of an earlier stage
	}

	result := status{code: max(whole, 0)}
	outerSIGPIPE, outerAll := r.forgivesSIGPIPE, r.forgivesAll
	for i, child := range n.children {
		r.forgivesSIGPIPE, r.forgivesAll = outerSIGPIPE || i < last, outerAll
		for j := i + 1; j <= last; j++ {
			r.forgivesAll = r.forgivesAll || n.children[j].stopsEarly && (stages[j] == 0 || r.codeOf(n.children[j]) == 0)
		}
		if s := r.subshell(child, stages[i]); s.code == whole {
			result = s
		}
	}
	r.forgivesSIGPIPE, r.forgivesAll = outerSIGPIPE, outerAll
	return result
}

// codeOf gives the code that a step reported.
func (r *replay) codeOf(n *node) int { return append(r.reports[n.id], unknownCode)[0] }

func (r *replay) step(n *node, final int, isLast bool) status {
	s := status{code: r.codeOf(n), by: n}
	switch {
	case n.isExit:
		s = status{code: max(final, 0), hasExited: true}
		s.isExcused = n.exitCode == "" && r.previous.isExcused || r.isBusy && !r.hasWorked
		return s
	case s.code != unknownCode:
	case n.isSure:
		s.code = 0
	case isLast && final != unknownCode:
		s.code = final
	case final == unknownCode && slices.ContainsFunc(n.opens, file.cannotOpen): // so the helper did not start
		s.code = map[family]int{dash: 2, ash: 1, bash: 1}[r.shell.family]
		r.fail(n, s.code)
		return s
	default:
		return r.abort(n, final)
	}
	return r.weigh(n, s)
}

// weigh notes what a step's exit code means.
func (r *replay) weigh(n *node, s status) status {
	// bash and ash give 1 for a redirection that fails, which is no answer of the command's.
	hasRun := s.code == 0 || r.shell.family == dash || !slices.ContainsFunc(n.opens, func(f file) bool { return !f.canOpen() })
	hasNoJob, isJobUnstarted := n.locked == span{}, r.Helped && r.reports[0] != nil && r.reports[-n.id] == nil
	isBusy := n.isLock && s.code == n.busyCode && (hasNoJob || isJobUnstarted)
	isNo := slices.Contains(n.noes, s.code) || n.isByPlace && s.code > 0 && s.code < breaker.CodeNotExecutable
	switch {
	case hasRun && isBusy:
		r.decider, r.isBusy, s.isExcused = n, true, true
	case hasRun && isNo && n.isCheck:
		r.fail(n, s.code)
	case hasRun && isNo, n.kind == question && s.code == 0:
		r.decider, r.answer, s.isNo, s.isExcused = n, s.code, isNo, isNo && n.isFilter
	default:
		r.hasWorked = r.hasWorked || n.kind == work && !n.isRelay
		s.isExcused = r.forgives(s.code) || hasRun && n.isTolerant && n.isSilenced && s.code <= 2
		if !s.isExcused && (n.kind != chore || n.isByPlace) {
			r.fail(n, s.code)
		}
	}
	return s
}

func (r *replay) forgives(code int) bool {
	return r.forgivesAll || r.forgivesSIGPIPE && code == breaker.CodeSignal+int(syscall.SIGPIPE)
}

// fail notes the first step whose code is a failure by the rules, or else the first that is ignored.
func (r *replay) fail(n *node, code int) {
	outcomeOf := func(code int) breaker.Outcome { return r.rules.Judge(breaker.Result{ExitCode: code}).Outcome }
	outcome := outcomeOf(code)
	if code != 0 && outcome != breaker.Success && (r.verdict.Name == "" || outcome == breaker.Failure && outcomeOf(r.verdict.Code) != breaker.Failure) {
		r.verdict.Name, r.verdict.Code = cmp.Or(n.name, "a command"), code
	}
}

// skipReason says why no work ran, or gives "" if that is as it should be.
func (r *replay) skipReason() string {
	switch {
	case r.isBusy:
		return breaker.SkipOverlap
	case r.isCheck, r.decider.isProbe && r.answer == 0:
		return ""
	}
	return breaker.SkipGuard
}
