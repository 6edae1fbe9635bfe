package testbed

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// The login that a test's mail server takes.
const (
	MailUser     = "cb@example.com"
	MailPassword = "pass+word/of a@test"
)

// MailServer is a real Exim on loopback that belongs to one test. It has one route, into a folder
// of the test's, and so relays nowhere. It answers the recipient "later" with a 451 and the
// recipient "nobody" with a 550. Its ports differ in what they ask for.
type MailServer struct {
	StartTLS string // STARTTLS, and then a password by PLAIN
	TLS      string // TLS from the start, and a password by LOGIN
	Lenient  string // it offers STARTTLS, but asks for nothing
	Plain    string // it offers no TLS, and takes a password if there is one

	CertificateFile string

	t   testing.TB
	dir string
}

// Mail is a mail as its reader sees it. Exim adds the headers Envelope-To and Return-Path, and
// X-Protocol, in which an "s" after "esmtp" stands for TLS and an "a" for a password.
type Mail struct {
	mail.Header
	Subject, Text string
	Raw           string // as it was stored
}

const eximSettings = `
primary_hostname = mail.example.com
spool_directory = {dir}/spool
log_file_path = {dir}/%slog
keep_environment =
deliver_drop_privilege
local_interfaces = 127.0.0.1
daemon_smtp_ports = {starttls} : {tls} : {lenient} : {plain}
tls_on_connect_ports = {tls}
tls_advertise_hosts = ${if eq{$received_port}{{plain}}{}{*}}
tls_certificate = {dir}/certificate.pem
tls_privatekey = {dir}/key.pem
auth_advertise_hosts = ${if or{{def:tls_in_cipher}{eq{$received_port}{{plain}}}}{*}{}}
acl_smtp_rcpt = recipient

begin acl
recipient:
  deny  condition = ${if inlist{$received_port}{{starttls}:{tls}}}
        !authenticated = *
        message = 530 5.7.0 log in first
  defer local_parts = later
  deny  local_parts = nobody
        message = 550 5.1.1 there is no $local_part@$domain
  accept add_header = X-Protocol: $received_protocol

begin routers
all:
  driver = accept
  transport = folder

begin transports
folder:
  driver = appendfile
  directory = {dir}/mail
  maildir_format
  batch_max = 100
  envelope_to_add
  return_path_add
  user = Debian-exim

begin authenticators
PLAIN:
  driver = plaintext
  server_prompts = :
  server_advertise_condition = ${if !eq{$received_port}{{tls}}}
  server_condition = ${if eq{$auth2 $auth3}{{login}}}
LOGIN:
  driver = plaintext
  server_prompts = User : Password
  server_condition = ${if eq{$auth1 $auth2}{{login}}}
`

// StartMailServer runs the Exim of Debian that CB_TEST_EXIM names, and skips the test if that is
// unset. Exim need not be installed: nss_wrapper gives it its user, who is never root.
func StartMailServer(t testing.TB) *MailServer {
	t.Helper()
	program := os.Getenv("CB_TEST_EXIM")
	if program == "" {
		t.Skip("CB_TEST_EXIM names no mail server")
	}
	dir, err := os.MkdirTemp("", "cb-mail") // within the reach of Exim's user
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &MailServer{t: t, dir: dir, CertificateFile: filepath.Join(dir, "certificate.pem")}
	words := []string{"{dir}", dir, "{login}", MailUser + " " + MailPassword}
	for word, address := range map[string]*string{"{starttls}": &s.StartTLS, "{tls}": &s.TLS, "{lenient}": &s.Lenient, "{plain}": &s.Plain} {
		port := FreePort(t)
		for slices.Contains(words, port) {
			port = FreePort(t)
		}
		*address, words = "127.0.0.1:"+port, append(words, word, port)
	}

	const nobody = 65534
	uid, gid := cmp.Or(os.Getuid(), nobody), cmp.Or(os.Getgid(), nobody)
	certificate, key := newCertificate(t)
	for name, text := range map[string]string{
		"exim.conf": strings.NewReplacer(words...).Replace(eximSettings), "certificate.pem": string(certificate), "key.pem": string(key),
		"passwd": fmt.Sprintf("Debian-exim:x:%d:%d::%s:/bin/false\nroot:x:0:0::/:/bin/false\n", uid, gid, dir),
		"group":  fmt.Sprintf("Debian-exim:x:%d:\n", gid),
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	Must(t, os.Chown(dir, uid, gid))

	server := exec.Command(program, "-C", filepath.Join(dir, "exim.conf"), "-bdf", "-odf")
	server.Env = []string{"LD_PRELOAD=libnss_wrapper.so", "NSS_WRAPPER_PASSWD=" + dir + "/passwd", "NSS_WRAPPER_GROUP=" + dir + "/group"}
	server.Stderr, server.SysProcAttr = t.Output(), &syscall.SysProcAttr{Setpgid: true}
	Must(t, server.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		_ = server.Wait()
		if log, _ := os.ReadFile(filepath.Join(dir, "mainlog")); t.Failed() {
			t.Logf("Exim's log:\n%s", log)
		}
	})
	Until(t, "Exim listens", func() bool {
		log, _ := os.ReadFile(filepath.Join(dir, "mainlog"))
		return strings.Contains(string(log), "daemon started")
	})
	return s
}

// Mails waits until so many have been delivered, and gives them in no order.
func (s *MailServer) Mails(count int) (mails []Mail) {
	s.t.Helper()
	var files []string
	Until(s.t, "the mail is delivered", func() bool {
		files, _ = filepath.Glob(filepath.Join(s.dir, "mail/new/*"))
		return len(files) >= count
	})
	if len(files) > count {
		s.t.Fatalf("there are %d mails, want %d", len(files), count)
	}
	for _, file := range files {
		raw, err := os.ReadFile(file)
		Must(s.t, err)
		mails = append(mails, ReadMail(s.t, raw))
	}
	return mails
}

// ReadMail decodes a mail of cb's.
func ReadMail(t testing.TB, raw []byte) Mail {
	t.Helper()
	m, err := mail.ReadMessage(strings.NewReader(string(raw)))
	Must(t, err)
	subject, err := new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	Must(t, err)
	text, err := io.ReadAll(quotedprintable.NewReader(m.Body))
	Must(t, err)
	return Mail{Header: m.Header, Subject: subject, Text: strings.ReplaceAll(string(text), "\r\n", "\n"), Raw: string(raw)}
}
