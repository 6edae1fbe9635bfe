package hint

import (
	"fmt"
	"strings"
)

// Quote gives bad input as an error should repeat it: quoted, cut short if it is
// long, and without the secrets of a URL that was typed in the wrong place. Those can be
// anywhere but in the scheme and the host.
func Quote(input string) string {
	if scheme, rest, isURL := strings.Cut(input, "://"); isURL {
		if end := strings.LastIndexByte(rest, '@'); end >= 0 {
			rest = "xxxxx" + rest[end:]
		}
		if end := strings.IndexAny(rest, "/?#"); end >= 0 {
			rest = rest[:end] + "/xxxxx"
		}
		input = scheme + "://" + rest
	}
	return fmt.Sprintf("%.200q", input)
}
