package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"cb/internal/testbed"
)

func TestAServerThatIsAway(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	server.Freeze()
	r.survives("--store-timeout 50ms", "the server does not answer: gave up after 50ms")
	r.job("--no-overlap --store-timeout 50ms", "echo ran").exits(125).prints("").says(1, "--no-overlap")
	r.cb("__complete", "status", "").exits(0).prints(":4\n")
	server.Stop()
	r.survives("", "connection refused")
}

func TestAServerThatRefusesWrites(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	r.job("", "true").exits(0)
	server.Do("config", "set", "maxmemory", "1")
	r.survives("", "OOM")
	server.Do("config", "set", "maxmemory", "0")
	server.Do("config", "set", "min-replicas-to-write", "1")
	r.survives("", "NOREPLICAS")
	server.Do("config", "set", "min-replicas-to-write", "0")
	port := testbed.FreePort(t)
	testbed.StartRedis(t, "--port", port)
	server.Do("replicaof", "127.0.0.1", port)
	r.survives("", "READONLY")
}

func TestAServerThatRestartsEmptyDuringTheRun(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	_, finish := r.going("gate", "--no-overlap", 7)
	server.Stop()
	server.Start()
	finish().says(1, "lost the lease")
	equal(t, "totals", r.status().Totals, totals{Failures: 1})
}

func TestLeasesOutliveTheirTermButNotTheirOwner(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 30 s")
	}
	r := newRig(t)
	r.redis()
	r.halfOpen()
	p, _ := r.going("gate", "--no-overlap", 0)
	time.Sleep(15 * time.Second) // longer than a lease lasts without renewal
	r.job("", "true").exits(skipped).says(1, "a trial is going")
	r.job("--force --no-overlap", "true").exits(skipped).says(1, "another run")
	must(t, p.Process.Kill())
	until(t, "the slot and the lock are free", func() bool {
		time.Sleep(500 * time.Millisecond)
		return r.job("--no-overlap", "true").wait() == 0
	})
}

func TestPasswordsAreNeverShown(t *testing.T) {
	r := newRig(t)
	server := r.redis("--requirepass", "hunter@2")
	r.with("CB_STORE=unix://:hunter%402@"+server.Socket).job("--require-store", "true").exits(0)
	r.with("CB_STORE=unix://:hunter3@"+server.Socket).survives("", "WRONGPASS")
	for _, password := range []string{"hunter%402", "hunter3", "hunter%zz", "hunter#3", "hunter/3", "hunter?3"} {
		for _, args := range []string{"run -n j true", "status", "status j", "status nosuch", "config", "run --help", "reset nosuch"} {
			p := r.with("CB_STORE=unix://:" + password + "@" + server.Socket).cb(strings.Fields(args)...)
			if p.wait(); strings.Contains(p.stdout.String()+p.stderr.String(), "hunter") {
				t.Errorf("cb %s shows the password: %s%s", args, &p.stdout, &p.stderr)
			}
		}
	}
}

func TestTheDocumentedACLIsEnough(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	var rule []any
	for word := range strings.FieldsSeq(regexp.MustCompile(`(?m)^ACL SETUSER .*`).FindString(doc(t, "docs/fleets.md"))) {
		rule = append(rule, word)
	}
	server.Do(rule...)
	r.with("CB_STORE=unix://cb:PASSWORD@" + server.Socket + "?db=2").sh(`set -e
		cb run --require-store -n j --threshold 1 --cooldown 1ns false || test $? = 1
		cb run --require-store -n j --no-overlap -- sh -c 'cb run --require-store -n j true; test $? = 75 && sleep 4'
		cb status; cb history j; cb hold j; cb reset j; cb forget j`).exits(0).says(6)
	equal(t, "refusals", len(server.Do("acl", "log").([]any)), 0)
}

func TestTLS(t *testing.T) {
	r := newRig(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	r.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	port := testbed.FreePort(t)
	r.redis("--tls-port", port, "--tls-cert-file", r.path("cert.pem"), "--tls-key-file", r.path("key.pem"), "--tls-auth-clients", "no")

	r = r.with("CB_STORE=rediss://127.0.0.1:" + port)
	r.survives("", "certificate")
	if runtime.GOOS != "darwin" { // which trusts only its keychain
		r = r.with("SSL_CERT_FILE=" + r.path("cert.pem"))
		r.job("--require-store", "true").exits(0).says(0)
		r.survives("--store rediss://localhost:"+port, "certificate")
	}
}

func TestAHealthyRunTakesThreeRoundTripsAfterTheHandshake(t *testing.T) {
	r := newRig(t)
	equal(t, "round trips", r.roundTrips(r.redis(), ""), 1+3)
}

// roundTrips counts how often a run of true speaks and then waits for the server.
func (r *rig) roundTrips(server *testbed.Redis, flags string) (trips int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r, err)
	defer listener.Close()
	p := r.job("--require-store --store redis://"+listener.Addr().String()+" "+flags, "true")
	client, err := listener.Accept()
	must(r, err)
	defer client.Close()
	upstream, err := net.Dial("unix", server.Socket)
	must(r, err)
	defer upstream.Close()
	go func() { _, _ = io.Copy(client, upstream) }()
	for buf := make([]byte, 1<<16); ; trips++ {
		n, err := client.Read(buf)
		if err != nil {
			p.exits(0)
			return trips
		}
		_, _ = upstream.Write(buf[:n])
	}
}

func TestOneBadRecordIsNotInTheWayOfTheRest(t *testing.T) {
	r := newRig(t)
	server := r.redis()
	r.job("--threshold 1", "exit 1").exits(1)
	r.cb("run", "-n", "bad", "true").exits(0)
	server.Do("set", "cb:circuit*bad", "junk")
	r.cb("reset", "--all").exits(125).says(2, "j: closed", `"cb:circuit*bad" was left alone`)
	r.cb("forget", "--idle", "1ns").exits(125).says(2, "j: forgotten")
	equal(t, "the record", server.Do("get", "cb:circuit*bad"), "junk")
}
