package testbed

import (
	"cmp"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Redis is a server that belongs to one test. It listens on a unix socket.
type Redis struct {
	Socket   string
	Port     string // on loopback as well, for a member of a Group
	password string // of the default user
	t        testing.TB
	args     []string
	server   *exec.Cmd
	gone     chan struct{} // closed when it has exited
	frozen   bool
}

// StartRedis runs the program that CB_TEST_REDIS names, with more arguments. If
// that is unset it runs redis-server, and skips the test when there is none.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	return StartRedisWith(t, "", args...)
}

// StartRedisWith also gives the server a config file with that text, which it may rewrite.
func StartRedisWith(t testing.TB, config string, args ...string) *Redis {
	t.Helper()
	named := os.Getenv("CB_TEST_REDIS")
	program, err := exec.LookPath(cmp.Or(named, "redis-server"))
	if err != nil && named == "" {
		t.Skip("redis-server is not installed")
	}
	Must(t, err)

	dir, err := os.MkdirTemp("", "redis") // t.TempDir is too long for a socket's name
	Must(t, err)
	r := &Redis{Socket: filepath.Join(dir, "socket"), password: defaultPassword(config), t: t}
	file := filepath.Join(dir, "redis.conf")
	Must(t, os.WriteFile(file, []byte("bind 127.0.0.1\n"+config), 0o600))
	r.args = append([]string{program, file, "--port", "0", "--unixsocket", r.Socket, "--dir", dir, "--save", ""}, args...)
	t.Cleanup(func() {
		r.Stop()
		os.RemoveAll(dir)
	})
	r.Start()
	return r
}

// defaultPassword gives the password that a config file sets for the default user, or "".
func defaultPassword(config string) string {
	_, rest, _ := strings.Cut(config, "user default on >")
	password, _, _ := strings.Cut(rest, " ")
	return password
}

// URL is the server as a store.
func (r *Redis) URL() string { return "unix://" + r.Socket }

// Start runs the server, at first or after Stop, and waits until it has loaded its data.
func (r *Redis) Start() {
	r.Launch()
	Until(r.t, "the server answers", func() bool {
		if r.hasExited() {
			r.t.Fatalf("the server does not start:\n%s", r.server.Stdout)
		}
		reply := r.Ping()
		return reply != "" && !strings.HasPrefix(reply, "-LOADING")
	})
}

// Launch is Start without the wait. The arguments hold for this one start.
func (r *Redis) Launch(args ...string) {
	server, gone, log := exec.Command(r.args[0], slices.Concat(r.args[1:], args)...), make(chan struct{}), new(strings.Builder)
	server.Stdout, server.Stderr, server.WaitDelay = log, log, time.Second
	Must(r.t, server.Start())
	r.server, r.gone = server, gone
	go func() {
		_ = server.Wait()
		close(gone)
	}()
}

func (r *Redis) hasExited() bool {
	select {
	case <-r.gone:
		return true
	default:
		return false
	}
}

// Ping gives the start of the server's raw reply, or "" if it takes no connection.
func (r *Redis) Ping() string {
	conn, err := net.Dial("unix", r.Socket)
	if err != nil {
		return ""
	}
	defer conn.Close()
	reply := make([]byte, 64)
	if r.password != "" {
		_, _ = conn.Write([]byte("AUTH " + r.password + "\r\n"))
		_, _ = conn.Read(reply)
	}
	_, _ = conn.Write([]byte("PING\r\n"))
	n, _ := conn.Read(reply)
	return string(reply[:n])
}

// Stop kills the server.
func (r *Redis) Stop() {
	_ = r.server.Process.Kill()
	<-r.gone
}

// Freeze leaves the server accepting connections and answering none.
func (r *Redis) Freeze() {
	r.frozen = true
	Must(r.t, r.server.Process.Signal(syscall.SIGSTOP))
}

// Thaw ends a Freeze.
func (r *Redis) Thaw() {
	r.frozen = false
	Must(r.t, r.server.Process.Signal(syscall.SIGCONT))
}

func (r *Redis) isUp() bool { return !r.hasExited() && !r.frozen }

// Do sends a command as the default user and returns the reply.
func (r *Redis) Do(args ...any) any {
	r.t.Helper()
	reply, err := r.Try(args...)
	Must(r.t, err)
	return reply
}

// Try is Do for a command that may fail. Both try again if a sentinel has the connection closed.
func (r *Redis) Try(args ...any) (any, error) {
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: r.Socket, Password: r.password, Protocol: 2, ReadTimeout: time.Minute})
	defer client.Close()
	return client.Do(r.t.Context(), args...).Result()
}

// Info gives a field of INFO, or "" if there is none.
func (r *Redis) Info(field string) string {
	r.t.Helper()
	_, rest, _ := strings.Cut(r.Do("info", "everything").(string), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// FreePort is a port on loopback that stays the test's own while its server is down. It
// lies below those that Linux and macOS give to outgoing connections, and a UDP socket of
// the same number keeps it from other tests, in other processes too.
func FreePort(t testing.TB) (port string) {
	Until(t, "a port is free", func() bool {
		port = strconv.Itoa(20000 + rand.N(12000))
		claim, err := net.ListenPacket("udp", "127.0.0.1:"+port)
		if err != nil {
			return false
		}
		t.Cleanup(func() { claim.Close() })
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		return err == nil && listener.Close() == nil
	})
	return port
}
