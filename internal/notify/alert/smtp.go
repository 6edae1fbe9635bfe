package alert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"cb/internal/notify/destination"
)

// mailRefusal is a mail server's answer of 4xx or 5xx. It leaves out the server's words, which
// can repeat an address or the password.
type mailRefusal struct {
	code    int
	detail  string // the status of RFC 3463, such as 5.7.8, or ""
	step    string // what was refused
	partial bool   // the other recipients have the mail
}

func (r *mailRefusal) Error() string {
	text := fmt.Sprintf("the mail server answered %s to %s", strings.TrimSpace(fmt.Sprint(r.code, " ", r.detail)), r.step)
	if r.partial {
		text += ", and took the mail for others"
	}
	return text
}

// refusalOf turns the server's answer to a step into a refusal, and leaves other errors as they are.
func refusalOf(step string, err error) error {
	if answer, answered := errors.AsType[*textproto.Error](err); answered {
		return &mailRefusal{code: answer.Code, step: step, detail: regexp.MustCompile(`^[45]\.\d{1,3}\.\d{1,3}\b`).FindString(answer.Msg)}
	}
	return err
}

// isFinal gives a recipient who is put off an hour, if the others get the mail again with each try.
func (r *mailRefusal) isFinal(age time.Duration) bool {
	return r.code/100 == 5 || r.partial && age >= time.Hour
}

var errNoTLS = errors.New("the mail server offers no STARTTLS, so cb keeps the password to itself")

// submission is a mail on its way to a server.
type submission struct {
	*destination.Endpoint
	loopback bool
	host     string // this one
	from     *mail.Address
	text     []byte
}

func newSubmission(d *destination.Destination, m *message) *submission {
	host, _ := os.Hostname()
	s := &submission{Endpoint: &d.Endpoint, loopback: d.IsLoopback(), host: cmp.Or(host, "localhost")}
	s.from = cmp.Or(d.Envelope.From, &mail.Address{Address: "cb@" + s.host})
	s.text = composeMail(s.from, d, m, time.Now())
	return s
}

// send makes one try. A mail server on this machine often offers STARTTLS with a certificate of
// its own making. It then gets the mail without TLS, unless it insists.
func (s *submission) send(ctx context.Context) error {
	const mustStartTLS = 530
	err := s.converse(ctx, true)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted && s.loopback && s.URL.Scheme == "smtp" {
		inPlain := s.converse(ctx, false)
		if refusal, refused := errors.AsType[*mailRefusal](inPlain); !refused || refusal.code != mustStartTLS {
			err = inPlain
		}
	}
	if _, refused := errors.AsType[*mailRefusal](err); refused || err == nil {
		return err
	}
	if _, garbled := errors.AsType[textproto.ProtocolError](err); garbled { // it quotes the answer
		return errors.New("the answer is not SMTP")
	}
	if errors.Is(err, io.EOF) && ctx.Err() == nil {
		return errors.New("the mail server's answer breaks off")
	}
	return explain(ctx, err)
}

// address gives the server's host and port.
func (s *submission) address() string {
	port := "587"
	if s.URL.Scheme == "smtps" {
		port = "465"
	}
	return net.JoinHostPort(s.URL.Hostname(), cmp.Or(s.URL.Port(), port))
}

// converse is one connection, from the greeting to QUIT.
func (s *submission) converse(ctx context.Context, useStartTLS bool) error {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.address())
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()

	var conn net.Conn = &limitedConn{socket, io.LimitReader(socket, 1<<20)}
	verified := &tls.Config{ServerName: s.URL.Hostname()}
	if s.URL.Scheme == "smtps" {
		conn = tls.Client(conn, verified)
	}
	c, err := smtp.NewClient(conn, s.URL.Hostname())
	if err == nil {
		err = c.Hello(s.host)
	}
	if err != nil {
		return refusalOf("the connection", err)
	}
	if offered, _ := c.Extension("STARTTLS"); offered && useStartTLS && s.URL.Scheme == "smtp" {
		if err := c.StartTLS(verified); err != nil {
			return refusalOf("STARTTLS", err)
		}
	}
	if err := s.logIn(c); err != nil {
		return refusalOf("the password", err)
	}
	err = s.handOver(c)
	_ = socket.SetDeadline(time.Now().Add(500 * time.Millisecond))
	_ = c.Quit() // the mail's fate is known already
	return err
}

// limitedConn keeps a server that never ends a line from filling the memory.
type limitedConn struct {
	net.Conn
	limited io.Reader
}

func (c *limitedConn) Read(p []byte) (int, error) { return c.limited.Read(p) }

// logIn leaves it to a server that offers no login to say whether it takes the mail without.
func (s *submission) logIn(c *smtp.Client) error {
	password, hasPassword := s.URL.User.Password()
	_, encrypted := c.TLSConnectionState()
	offered, _ := c.Extension("AUTH")
	switch {
	case hasPassword && !encrypted && !s.loopback:
		return errNoTLS
	case hasPassword && offered:
		return c.Auth(&login{answers: []string{s.URL.User.Username(), password}})
	}
	return nil
}

// login is an smtp.Auth for PLAIN and for LOGIN, which package smtp lacks.
type login struct {
	answers []string // the user and the password, until they are sent
}

func (l *login) Start(server *smtp.ServerInfo) (mechanism string, first []byte, _ error) {
	offered := strings.Fields(strings.ToUpper(strings.Join(server.Auth, " ")))
	switch {
	case slices.Contains(offered, "PLAIN"):
		first, l.answers = []byte("\x00"+strings.Join(l.answers, "\x00")), nil
		return "PLAIN", first, nil
	case slices.Contains(offered, "LOGIN"):
		return "LOGIN", nil, nil
	}
	return "", nil, errors.New("the mail server takes a password by neither PLAIN nor LOGIN")
}

func (l *login) Next(_ []byte, more bool) (answer []byte, _ error) {
	if !more {
		return nil, nil
	}
	if len(l.answers) == 0 {
		return nil, errors.New("the mail server asks for more than a user and a password")
	}
	answer, l.answers = []byte(l.answers[0]), l.answers[1:]
	return answer, nil
}

// handOver sends the mail to every recipient whom the server takes, so that one bad address
// silences nobody else. Of several refusals it reports one that may pass.
func (s *submission) handOver(c *smtp.Client) error {
	if err := s.nameSender(c); err != nil {
		return refusalOf("the sender", err)
	}
	var refusals []*mailRefusal
	for i, to := range s.Envelope.To {
		err := refusalOf(fmt.Sprint("recipient ", i+1), c.Rcpt(mailbox(to)))
		if refusal, refused := errors.AsType[*mailRefusal](err); refused {
			refusals = append(refusals, refusal)
		} else if err != nil {
			return err
		}
	}
	anyTaken := len(refusals) < len(s.Envelope.To)
	if anyTaken {
		if err := s.writeText(c); err != nil || len(refusals) == 0 {
			return refusalOf("the mail", err)
		}
	}
	refusal := slices.MinFunc(refusals, func(a, b *mailRefusal) int { return a.code - b.code })
	refusal.partial = anyTaken
	return refusal
}

// nameSender asks for SMTPUTF8 only if an address needs it. Client.Mail asks wherever it is
// offered, and a server may then bounce the mail at the next one that lacks it.
func (s *submission) nameSender(c *smtp.Client) error {
	if bytes.ContainsFunc(s.text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return c.Mail(mailbox(s.from))
	}
	err := c.Text.PrintfLine("MAIL FROM:<%s>", mailbox(s.from))
	if err == nil {
		_, _, err = c.Text.ReadResponse(250)
	}
	return err
}

func (s *submission) writeText(c *smtp.Client) error {
	w, err := c.Data() // which doubles a dot at the start of a line
	if err != nil {
		return err
	}
	if _, err := w.Write(s.text); err != nil {
		return err
	}
	return w.Close()
}

// mailbox gives an address without its name, quoted as SMTP needs it.
func mailbox(a *mail.Address) string {
	return strings.Trim((&mail.Address{Address: a.Address}).String(), "<>")
}
