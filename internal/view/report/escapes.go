package report

import (
	"regexp"
	"strings"
	"sync"
)

// withoutHalfACode drops the rest of a colour code from the start of coloured output that was cut.
func withoutHalfACode(text string) string {
	const cutSize = 1020 // the end of a stream is 1 KiB, less any half of a character
	rest, isCode := strings.CutPrefix(strings.TrimLeft(text, "[0123456789;"), "m")
	if isCode && len(text) >= cutSize && strings.Contains(rest, "\x1b[") {
		return rest
	}
	return text
}

// asDisplayed gives output as a terminal would leave it: without escape sequences, such as
// those for colours, and with only the last state of a line that CR redrew.
func asDisplayed(output string) string {
	lines := strings.Split(escapeSequence().ReplaceAllString(output, ""), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return strings.Join(lines, "\n")
}

// escapeSequence matches the three kinds of ECMA-48: a control sequence, a command for the
// terminal such as a link, and a short one.
var escapeSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|[ -/]*[0-Z\\^-~])`)
})
