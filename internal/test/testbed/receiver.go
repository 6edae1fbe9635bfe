package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// Receiver is a web server on loopback that takes alerts and pings, and remembers them.
type Receiver struct {
	URL string

	mu             sync.Mutex
	answer         Answer
	seen, accepted []*Received
}

// Received is a request that has been read to its end.
type Received struct {
	*http.Request
	Text string // the body
	At   time.Time
}

// Answer gives the status for a request, or 0 to drop the connection without one.
type Answer func(http.ResponseWriter, *Received) (status int)

// Answering gives every request the same status.
func Answering(status int) Answer {
	return func(http.ResponseWriter, *Received) int { return status }
}

// Hanging gives no answer for as long as the sender waits.
func Hanging(_ http.ResponseWriter, r *Received) int {
	<-r.Context().Done()
	return 0
}

// StartReceiver speaks http, and answers 200 until it is told otherwise.
func StartReceiver(t testing.TB) *Receiver { return startReceiver(t, (*httptest.Server).Start) }

// StartSecureReceiver speaks https, and also gives the path of its new certificate.
func StartSecureReceiver(t testing.TB) (_ *Receiver, certificateFile string) {
	certificate, key := newCertificate(t)
	pair, err := tls.X509KeyPair(certificate, key)
	Must(t, err)
	certificateFile = filepath.Join(t.TempDir(), "receiver.pem")
	Must(t, os.WriteFile(certificateFile, certificate, 0o600))

	return startReceiver(t, func(server *httptest.Server) {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		server.EnableHTTP2 = true
		server.StartTLS()
	}), certificateFile
}

// newCertificate makes one for this machine that is signed by itself. It and its key are in PEM.
func newCertificate(t testing.TB) (certificate, key []byte) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		Subject: pkix.Name{CommonName: "a test of cb"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv4zero},
	}
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private)
	Must(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	Must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func startReceiver(t testing.TB, start func(*httptest.Server)) *Receiver {
	r := &Receiver{answer: Answering(http.StatusOK)}
	server := httptest.NewUnstartedServer(r)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // tests break connections on purpose
	start(server)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.URL = server.URL
	return r
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the sender was killed
	}
	received := &Received{Request: request, Text: string(body), At: time.Now()}
	r.mu.Lock()
	answer := r.answer
	r.seen = append(r.seen, received)
	r.mu.Unlock()

	status := answer(w, received)
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	if status/100 == 2 {
		r.mu.Lock()
		r.accepted = append(r.accepted, received)
		r.mu.Unlock()
	}
	w.WriteHeader(status)
}

// Answer sets how the requests from now on are answered.
func (r *Receiver) Answer(answer Answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// Seen gives all requests, in the order in which they came.
func (r *Receiver) Seen() []*Received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}

// Accepted gives the requests that got a 2xx, in the order in which they got it.
func (r *Receiver) Accepted() []*Received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.accepted)
}
