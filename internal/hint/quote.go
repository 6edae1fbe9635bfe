package hint

import (
	"fmt"
	"strings"
)

// Quote gives bad input as an error should repeat it: quoted, cut short if it is
// long, and without the password of a URL that was typed in the wrong place.
func Quote(input string) string {
	scheme, rest, isURL := strings.Cut(input, "://")
	if end := strings.LastIndexByte(rest, '@'); isURL && end >= 0 {
		input = scheme + "://xxxxx" + rest[end:]
	}
	return fmt.Sprintf("%.200q", input)
}
