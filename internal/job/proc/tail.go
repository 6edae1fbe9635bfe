package proc

import "unicode/utf8"

// tail keeps the last bytes of what it is given.
type tail struct {
	limit int
	kept  []byte // up to twice the limit, so that it is seldom moved
	total int64
}

func (t *tail) add(p []byte) {
	t.total += int64(len(p))
	if len(p) >= t.limit {
		t.kept, p = t.kept[:0], p[len(p)-t.limit:]
	}
	if len(t.kept)+len(p) > 2*t.limit {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-t.limit:]...)
	}
	t.kept = append(t.kept, p...)
}

// last gives those bytes, and reports whether there were more.
func (t *tail) last() (text string, cut bool) {
	return string(t.kept[max(len(t.kept)-t.limit, 0):]), t.total > int64(t.limit)
}

// text gives those bytes, without the rest of a character that the limit cut in two.
func (t *tail) text() string {
	text, cut := t.last()
	for dropped := 1; cut && dropped < utf8.UTFMax && !utf8.RuneStart(text[0]); dropped++ {
		text = text[1:]
	}
	return text
}
