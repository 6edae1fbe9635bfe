package testbed

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a server that belongs to one test. It listens on a unix socket.
type Redis struct {
	Socket string
	t      testing.TB
	args   []string
	server *exec.Cmd
}

// StartRedis runs the program that CB_TEST_REDIS names, with more arguments. If
// that is unset it runs redis-server, and skips the test when there is none.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	named := os.Getenv("CB_TEST_REDIS")
	program, err := exec.LookPath(cmp.Or(named, "redis-server"))
	if err != nil && named == "" {
		t.Skip("redis-server is not installed")
	}
	Must(t, err)

	dir, err := os.MkdirTemp("", "redis") // t.TempDir is too long for a socket's name
	Must(t, err)
	r := &Redis{Socket: filepath.Join(dir, "socket"), t: t}
	r.args = append([]string{program, "--bind", "127.0.0.1", "--port", "0", "--unixsocket", r.Socket, "--dir", dir, "--save", ""}, args...)
	t.Cleanup(func() {
		r.Stop()
		os.RemoveAll(dir)
	})
	r.Start()
	return r
}

// URL is the server as a store.
func (r *Redis) URL() string { return "unix://" + r.Socket }

// Start runs the server, at first or after Stop.
func (r *Redis) Start() {
	r.server = exec.Command(r.args[0], r.args[1:]...)
	Must(r.t, r.server.Start())
	Until(r.t, "the server answers", func() bool {
		conn, err := net.Dial("unix", r.Socket)
		if err != nil {
			return false
		}
		defer conn.Close()
		reply := make([]byte, 64)
		_, _ = conn.Write([]byte("PING\r\n"))
		n, _ := conn.Read(reply)
		return n > 0 && !strings.HasPrefix(string(reply), "-LOADING")
	})
}

// Stop kills the server.
func (r *Redis) Stop() {
	_ = r.server.Process.Kill()
	_ = r.server.Wait()
}

// Freeze leaves the server accepting connections and answering none.
func (r *Redis) Freeze() { Must(r.t, r.server.Process.Signal(syscall.SIGSTOP)) }

// Do sends a command as the default user and returns the reply.
func (r *Redis) Do(args ...any) any {
	r.t.Helper()
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: r.Socket, Protocol: 2})
	defer client.Close()
	reply, err := client.Do(r.t.Context(), args...).Result()
	Must(r.t, err)
	return reply
}

// FreePort is a port on loopback that nothing listened on a moment ago.
func FreePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}
