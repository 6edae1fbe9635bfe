package proc

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"cb/internal/job/secret"
)

// The secret is cut across two writes, with any amount of the other stream between them, and is
// followed by enough to put it anywhere near the edge of what is kept.
func FuzzNoPartOfASecretIsKept(f *testing.F) {
	for _, after := range []int{0, LastErrorBytes - 5, KeptBytes - 5, KeptBytes + secret.Margin - 5} {
		f.Add(uint8(4), uint16(0), uint16(after), uint16(after), false)
		f.Add(uint8(9), uint16(50_000), uint16(after), uint16(100), true)
	}
	const value = "QRSTUVWXYZQRSTUVWXYZ"
	f.Fuzz(func(t *testing.T, cut uint8, between, after, write uint16, inURL bool) {
		secrets, text := secret.InEnvironment([]string{"TOKEN=" + value}), value
		if inURL {
			secrets, text = nil, "db://me:"+value+"@db "
		}
		var tr transcript
		at := 1 + int(cut)%(len(text)-1)
		tr.add(stderrStream, []byte(text[:at]))
		tr.add(stdoutStream, bytes.Repeat([]byte("o"), int(between)+1))
		tr.add(stderrStream, []byte(text[at:]))
		for chunk := range slices.Chunk(bytes.Repeat([]byte("e"), int(after)), int(write)+1) {
			tr.add(stderrStream, chunk)
		}
		kept, _ := tr.end(secrets)
		if all := kept + tr.endOfAttempt(stderrStream, secrets); strings.ContainsAny(all, value) || len(kept) > KeptBytes {
			t.Errorf("%d bytes are kept, with %q", len(kept), strings.Trim(all, "oe"))
		}
		if int(after) < KeptBytes-len(text) && !strings.Contains(kept, secret.Mask) && strings.ContainsAny(text[at:], value) {
			t.Error("there is no mask")
		}
	})
}
