package alert

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"mime/quotedprintable"
	"net/mail"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/notify/destination"
)

// messageID is the same for the same parts on any host, so that a mailbox can tell a repeat.
func messageID(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("<%x@cb.invalid>", sum[:12])
}

// threads gives an ID for the outage that an alert is about, or none if it is about no outage.
// No mail has that ID, but mail programs put those that refer to it into one thread.
func threads(circuit string, a *breaker.Alert) []string {
	since := cmp.Or(a.Incident, a.Since) // a hold or a stall is no incident
	if since.IsZero() || a.Event == breaker.EventTest {
		return nil
	}
	return []string{messageID("outage", circuit, since.UnixMilli())}
}

// composeMail writes a message as a mail. All of it is ASCII in short lines, apart from an
// address that is not, so no server has to change it.
func composeMail(from *mail.Address, d *destination.Destination, m *message, now time.Time) []byte {
	var b bytes.Buffer
	header := func(name string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(&b, "%s: %s\r\n", name, strings.Join(lines, "\r\n "))
		}
	}
	var to []string
	for _, address := range d.Envelope.To {
		to = append(to, address.String())
	}
	header("From", from.String())
	header("To", strings.Join(to, ",\r\n "))
	header("Subject", subjectLines(m.Title)...)
	header("Date", now.Format(time.RFC1123Z))
	header("Message-ID", messageID(d.ID, m.id))
	header("In-Reply-To", m.threads[:min(len(m.threads), 1)]...)
	header("References", m.threads...)
	header("Auto-Submitted", "auto-generated") // so that nobody's absence is answered
	header("MIME-Version", "1.0")
	header("Content-Type", "text/plain; charset=utf-8")
	header("Content-Transfer-Encoding", "quoted-printable")
	b.WriteString("\r\n")

	body := quotedprintable.NewWriter(&b) // a buffer takes every write
	_, _ = body.Write([]byte(m.textFor(d) + "\n"))
	_ = body.Close()
	return b.Bytes()
}

// subjectLines encodes a title unless a mail program would show it just as it is. Package mime
// would leave an ASCII title alone even if it is too long for a line, or looks encoded.
func subjectLines(title string) (lines []string) {
	const longestPlain, bytesInAWord = 900, 39
	isPlain := !strings.ContainsFunc(title, func(r rune) bool { return r < ' ' || r > '~' })
	if isPlain && len(title) <= longestPlain && !strings.Contains(title, "=?") && title == strings.TrimSpace(title) {
		return []string{title}
	}
	for title = strings.ToValidUTF8(title, "\ufffd"); title != ""; {
		word := human.Head(title, bytesInAWord)
		lines, title = append(lines, encodedWord(word)), title[len(word):]
	}
	return lines
}

// encodedWord is text in the form of RFC 2047.
func encodedWord(text string) string {
	return "=?utf-8?b?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}
