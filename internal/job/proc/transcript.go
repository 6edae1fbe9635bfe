package proc

import (
	"cmp"
	"strings"

	"cb/internal/human"
	"cb/internal/job/secret"
)

// KeptBytes is how much of the end of a run's output is kept.
const KeptBytes = 32 << 10

// LastErrorBytes is how much of the end of each stream is kept for messages.
const LastErrorBytes = 1 << 10

// Note adds to what is kept of the attempt's stderr, and to nothing else.
func (o *Output) Note(text []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(text) > 0 {
		o.kept.add(stderrStream, text)
	}
}

// BeginLastError leaves what stderr has had so far out of Ends and LastError. End still has it.
func (o *Output) BeginLastError() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.kept.attemptBegan[stderrStream] = o.kept.tails[stderrStream].total
}

// End gives the last KeptBytes of both streams, as they arrived and with secrets masked. It
// reports whether there was more.
func (o *Output) End() (text string, cut bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept.end(o.secrets())
}

// Ends gives the last 1 KiB that the latest attempt wrote to each stream.
func (o *Output) Ends() (stdout, stderr string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept.endOfAttempt(stdoutStream, o.secrets()), o.kept.endOfAttempt(stderrStream, o.secrets())
}

// LastError is the end of the latest attempt's stderr, or of its stdout if that is all there was.
func (o *Output) LastError() string {
	stdout, stderr := o.Ends()
	return cmp.Or(stderr, stdout)
}

func (o *Output) secrets() *secret.Set {
	if o.Secrets == nil {
		return nil
	}
	return o.Secrets()
}

// transcript is the end of a job's output, in constant memory. The streams are kept apart, so that
// a secret is found even if a write to the other stream came between its halves.
type transcript struct {
	tails        [2]tail
	turns        []turn   // the order in which the streams wrote, over at least the last KeptBytes
	inTurns      int      // the bytes that those cover
	attemptBegan [2]int64 // how much each stream had written by then
}

// turn is bytes that one stream wrote in a row.
type turn struct{ stream, size int }

// tail keeps the last KeptBytes of a stream, and enough before them to mask them.
type tail struct {
	kept  []byte // up to twice as much, so that it is seldom moved
	total int64
}

func (t *tail) add(p []byte) {
	const limit = KeptBytes + secret.Margin
	t.total += int64(len(p))
	if len(p) >= limit {
		t.kept, p = t.kept[:0], p[len(p)-limit:]
	}
	if len(t.kept)+len(p) > 2*limit {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-limit:]...)
	}
	t.kept = append(t.kept, p...)
}

// last gives so many bytes, and which of them are secret.
func (t *tail) last(size int, secrets *secret.Set) (string, []bool) {
	text := string(t.kept[max(len(t.kept)-size-secret.Margin, 0):])
	return text[len(text)-size:], secrets.Find(text)[len(text)-size:]
}

func (t *transcript) add(stream int, p []byte) {
	t.tails[stream].add(p)
	size := min(len(p), KeptBytes)
	if last := len(t.turns) - 1; last >= 0 && t.turns[last].stream == stream {
		t.turns[last].size += size
	} else {
		t.turns = append(t.turns, turn{stream, size})
	}
	for t.inTurns += size; t.inTurns > KeptBytes; {
		extra := min(t.inTurns-KeptBytes, t.turns[0].size)
		t.inTurns, t.turns[0].size = t.inTurns-extra, t.turns[0].size-extra
		if t.turns[0].size == 0 {
			t.turns = t.turns[1:]
		}
	}
}

func (t *transcript) beginAttempt() { t.attemptBegan = [2]int64{t.tails[0].total, t.tails[1].total} }

// end gives the last KeptBytes of both streams as they arrived, and reports whether there was more.
func (t *transcript) end(secrets *secret.Set) (text string, cut bool) {
	var sizes [2]int
	for _, turn := range t.turns {
		sizes[turn.stream] += turn.size
	}
	var texts [2]string
	var hidden [2][]bool
	for stream, size := range sizes {
		texts[stream], hidden[stream] = t.tails[stream].last(size, secrets)
	}
	var b strings.Builder
	for _, turn := range t.turns {
		s := turn.stream
		b.WriteString(secret.Masked(texts[s][:turn.size], hidden[s]))
		texts[s], hidden[s] = texts[s][turn.size:], hidden[s][turn.size:]
	}
	text = b.String() // a mask can be longer than what it hides
	return text[max(len(text)-KeptBytes, 0):], t.tails[0].total+t.tails[1].total > KeptBytes
}

// endOfAttempt gives the last LastErrorBytes that the latest attempt wrote to a stream.
func (t *transcript) endOfAttempt(stream int, secrets *secret.Set) string {
	written := t.tails[stream].total - t.attemptBegan[stream]
	text := secret.Masked(t.tails[stream].last(int(min(written, LastErrorBytes)), secrets))
	if written > LastErrorBytes {
		return human.Tail(text, LastErrorBytes)
	}
	return text
}
