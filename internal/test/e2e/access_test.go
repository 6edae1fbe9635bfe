package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// everyCommand succeeds on an empty store, and leaves it empty.
const everyCommand = `set -e; run='cb run --require-store -n j'
	$run -q --threshold 1 --cooldown 1ns --alert-cmd false -- sh -c 'echo oops; exit 1' || test $? = 1
	$run --no-overlap --lock l --min-interval 1s -- sh -c "cb ps | grep running; $run true; test \$? = 75 && sleep 1.2"
	cb record --require-store "$(cb allow --require-store 'a{b}' --needs j)" 0
	cb status; cb history; cb logs j | grep oops; cb alerts; cb alerts --drop
	cb hold j --wait 1m; $run true || test $? = 75; cb resume j; cb reset j; cb forget '*'
	test "$(cb status --json)" = []`

func everyCommandWorks(r *rig.Rig) {
	r.Helper()
	said := r.Sh(everyCommand).Exits(0).Said.String()
	rig.Equal(r, "warnings, of which one is the alert's, in "+said, strings.Count(said, "warning"), 1)
}

// documentedServer gives the lines for the config file of a server at an address. The last
// is cb's user, to which a cluster must add more rights.
func documentedServer(t testing.TB, address string) (lines, forCluster string) {
	page := rig.Doc(t, "docs/fleets.md")
	lines = regexp.MustCompile(`(?s)bind ADDRESS\n.*?\nuser cb [^\n]*`).FindString(page)
	return strings.Replace(lines, "ADDRESS", address, 1), regexp.MustCompile(`\+cluster\|\w+`).FindString(page)
}

// outsideAddress is one of this machine's own. A server takes a caller from there for another host.
func outsideAddress(t testing.TB) string {
	addresses, err := net.InterfaceAddrs()
	must(t, err)
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	t.Skip("this machine has only loopback")
	return ""
}

func TestTheDocumentedServerTakesOtherHostsAndOutlivesARestart(t *testing.T) {
	r, address, port := rig.New(t), outsideAddress(t), testbed.FreePort(t)
	lines, _ := documentedServer(t, address)
	const released = "~cb:* +get +set +del +hset +hgetall +sadd +srem +smembers +eval +time +multi +exec +select"
	rig.Equal(t, "the rights are those of the releases", strings.HasSuffix(lines, "user cb on >PASSWORD "+released), true)
	password := rand.Text() // the network can reach this server
	server := testbed.StartRedisWith(t, strings.ReplaceAll(lines, "PASSWORD", password), "--port", port)
	r = r.With("CB_STORE=redis://cb:" + password + "@" + address + ":" + port + "/2")
	everyCommandWorks(r)
	rig.Equal(t, "refusals", fmt.Sprint(server.Do("acl", "log")), "[]")
	r.PutOnHold("j")
	server.Stop()
	server.Start()
	r.Job("--require-store", "echo ran").Exits(rig.Skipped).Prints("").Says(1, "held")
	refusedFor(r.With("CB_STORE=redis://"+address+":"+port), "NOAUTH")
}

func TestTheDocumentedServerWorksInAGroup(t *testing.T) {
	t.Parallel()
	lines, forCluster := documentedServer(t, "127.0.0.1")
	for kind, config := range map[string]string{"sentinel": lines, "cluster": lines + " " + forCluster} {
		t.Run(kind, func(t *testing.T) {
			r, g := rig.New(t), testbed.Groups[kind](t, config)
			everyCommandWorks(r.With("CB_STORE=" + strings.Replace(g.URL(), "//", "//cb:PASSWORD@", 1)))
			for _, node := range g.Nodes {
				rig.Equal(t, "refusals", fmt.Sprint(node.Do("acl", "log")), "[]")
			}
			refusedFor(r.With("CB_STORE="+strings.Replace(g.URL(), "//", "//cb:hunter2@", 1)), "WRONGPASS")
		})
	}
}

// refusedFor insists that the store is of no use, for a cause that is named without any password.
func refusedFor(r *rig.Rig, cause string) {
	r.Helper()
	for _, args := range []string{"run -n j --require-store --store-timeout 1h true", "status --store-timeout 1h"} {
		if p := r.CB(strings.Fields(args)...).Exits(125).Says(1, cause); strings.Contains(p.Said.String(), "hunter") {
			r.Errorf("cb %s shows a password: %s", args, &p.Said)
		}
	}
}

func TestAUserWithNoPassword(t *testing.T) {
	r := rig.New(t)
	server := testbed.StartRedisWith(t, "user default off\nuser jobs on nopass ~* +@all")
	r.With("CB_STORE=unix://jobs@"+server.Socket).Job("--require-store", "true").Exits(0).Says(0)
	refusedFor(r.With("CB_STORE="+server.URL()), "NOAUTH")
}

func TestSentinelsWithAPasswordOfTheirOwn(t *testing.T) {
	r := rig.New(t)
	primary, sentinel := testbed.FreePort(t), testbed.FreePort(t)
	server := testbed.StartRedis(t, "--port", primary, "--requirepass", "hunter1")
	testbed.StartRedisWith(t, "requirepass hunter+2\nsentinel monitor m 127.0.0.1 "+primary+" 1\nsentinel auth-pass m hunter1", "--port", sentinel, "--sentinel")
	at := func(password, rest string) *rig.Rig {
		return r.With("CB_STORE=redis+sentinel://:" + password + "@127.0.0.1:" + sentinel + rest)
	}
	good := at("hunter1", "/m/3?sentinel_password=hunter+2")
	good.Job("--require-store", "true").Exits(0).Says(0)
	r.CB("status", "j", "--store", "unix://:hunter1@"+server.Socket+"?db=3").Exits(0)
	rig.Equal(t, "a password in cb config", strings.Contains(good.CB("config").Exits(0).Printed.String(), "hunter"), false)

	refusedFor(at("hunter1", "/m"), "NOAUTH")
	refusedFor(at("hunter1", "/m?sentinel_password=hunter3"), "WRONGPASS")
	refusedFor(at("hunter3", "/m?sentinel_password=hunter+2"), "WRONGPASS")
	refusedFor(at("hunter1", "/other?sentinel_password=hunter+2"), `knows no master "other"`)
}

func TestSentinelsWithAUserOfTheirOwn(t *testing.T) {
	r := rig.New(t)
	primary, port := testbed.FreePort(t), testbed.FreePort(t)
	testbed.StartRedis(t, "--port", primary)
	documented := regexp.MustCompile("`(\\+sentinel\\|.*?)`").FindStringSubmatch(rig.Doc(t, "docs/fleets.md"))[1]
	config := "user default on >admin ~* &* +@all\nuser documented on >hunter2 " + documented + "\nuser least on >hunter2 +sentinel|get-master-addr-by-name\n"
	sentinel := testbed.StartRedisWith(t, config+"sentinel monitor m 127.0.0.1 "+primary+" 1", "--port", port, "--sentinel")
	as := func(user string) *rig.Rig {
		return r.With("CB_STORE=redis+sentinel://127.0.0.1:" + port + "/m?sentinel_password=hunter2&sentinel_username=" + user)
	}
	everyCommandWorks(as("documented"))
	rig.Equal(t, "refusals", fmt.Sprint(sentinel.Do("acl", "log")), "[]")
	refusedFor(as("least"), "NOPERM")
	refusedFor(as("nobody"), "WRONGPASS")
}

// serverCertificate writes a certificate that is its own CA, and its key. It is for the
// hosts, or else for 127.0.0.1.
func serverCertificate(r *rig.Rig, name string, hosts ...string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(r, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: hosts}
	if hosts == nil {
		template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	template.Subject.CommonName, template.NotBefore = name, time.Now().Add(-time.Hour)
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(r, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(r, err)
	r.Write(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	r.Write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return r.Path(name + ".pem"), r.Path(name + ".key")
}

// startWithTLS starts a server that asks for a client certificate, as it does by default.
func startWithTLS(r *rig.Rig, cert, key, config string, args ...string) (server *testbed.Redis, port string) {
	port = testbed.FreePort(r)
	args = append([]string{"--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert}, args...)
	return testbed.StartRedisWith(r, config, args...), port
}

func TestTLS(t *testing.T) {
	r := rig.New(t)
	cert, key := serverCertificate(r, "ours")
	_, port := startWithTLS(r, cert, key, "tls-auth-clients no")
	r = r.With("CB_STORE=rediss://127.0.0.1:" + port)
	survives(r, "", "with ca= in the URL, or with SSL_CERT_FILE")
	if runtime.GOOS != "darwin" { // which trusts only its keychain
		r = r.With("SSL_CERT_FILE=" + cert)
		r.Job("--require-store", "true").Exits(0).Says(0)
		survives(r, "--store rediss://localhost:"+port, "certificate")
	}
}

func TestAGroupMayShareACertificateForTheNameInTheURL(t *testing.T) {
	r := rig.New(t)
	cert, key := serverCertificate(r, "group", "localhost")
	_, primary := startWithTLS(r, cert, key, "")
	_, sentinel := startWithTLS(r, cert, key, "tls-replication yes\nsentinel monitor m 127.0.0.1 "+primary+" 1", "--sentinel")
	const query = "?ca=group.pem&cert=group.pem&key=group.key"
	r.Job("--require-store --store rediss+sentinel://localhost:"+sentinel+"/m"+query, "true").Exits(0).Says(0)
	refusedFor(r.With("CB_STORE=rediss://127.0.0.1:"+primary+query), "certificate for 127.0.0.1")
}

func TestClientCertificates(t *testing.T) {
	r := rig.New(t)
	cert, key := serverCertificate(r, "ours")
	serverCertificate(r, "theirs")
	_, single := startWithTLS(r, cert, key, "")
	_, sentinel := startWithTLS(r, cert, key, "tls-replication yes\nsentinel monitor m 127.0.0.1 "+single+" 1", "--sentinel")
	node, cluster := startWithTLS(r, cert, key, "tls-cluster yes\ncluster-enabled yes\ncluster-port "+testbed.FreePort(t))
	node.Do("cluster", "addslotsrange", 0, 16383)
	for _, url := range []string{"rediss://127.0.0.1:" + single, "rediss+sentinel://127.0.0.1:" + sentinel + "/m", "rediss+cluster://127.0.0.1:" + cluster} {
		r.Job("--require-store --store "+url+"?ca=ours.pem&cert=ours.pem&key=ours.key", "true").Exits(0).Says(0)
		for query, cause := range map[string]string{
			"ca=ours.pem": "certificate required",
			"ca=ours.pem&cert=theirs.pem&key=theirs.key": "tls: ",
			"ca=theirs.pem&cert=ours.pem&key=ours.key":   "unknown authority",
			"ca=ours.pem&cert=ours.pem&key=theirs.key":   "does not match",
			"ca=ours.pem&cert=none.pem&key=ours.key":     "none.pem: no such file",
			"ca=none.pem":                                "none.pem: no such file",
			"ca=ours.key":                                "holds no certificate",
		} {
			refusedFor(r.With("CB_STORE="+url+"?"+query), cause)
		}
	}
}
