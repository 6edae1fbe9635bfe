package testbed

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// NtfyToken may publish on any topic of a test's ntfy server.
const NtfyToken = "tk_onlyforthetestsofcb0123456789"

// Ntfy is a real ntfy server on loopback that belongs to one test. Anyone may read from it,
// and publish on the topics that begin with "open".
type Ntfy struct {
	Address string
	t       testing.TB
}

// NtfyMessage is a message as a subscriber gets it.
type NtfyMessage struct {
	Title, Message string
	Priority       int
}

// StartNtfy runs the program that CB_TEST_NTFY names. If that is unset it runs ntfy, and
// skips the test when there is none.
func StartNtfy(t testing.TB) *Ntfy {
	t.Helper()
	named := os.Getenv("CB_TEST_NTFY")
	program, err := exec.LookPath(cmp.Or(named, "ntfy"))
	if err != nil && named == "" {
		t.Skip("ntfy is not installed")
	}
	Must(t, err)

	// A user needs a password, which is "unused".
	const user = "cb:$2a$10$wRunlgqoudhKHGeo0M6yEOIHTkRHdujsMC7e9rK8kh0AFtD8F4Tbi:admin"
	n, dir := &Ntfy{Address: "127.0.0.1:" + FreePort(t), t: t}, t.TempDir()
	settings := filepath.Join(dir, "server.yml") // in place of the machine's own
	Must(t, os.WriteFile(settings, []byte("log-level: error\n"), 0o600))
	server := exec.Command(program, "serve", "--config", settings, "--listen-http", n.Address,
		"--auth-file", filepath.Join(dir, "users.db"), "--auth-default-access", "read-only",
		"--auth-users", user, "--auth-tokens", "cb:"+NtfyToken, "--auth-access", "*:open*:rw")
	server.Env, server.Stderr = []string{"HOME=" + dir}, t.Output()
	Must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	Until(t, "ntfy answers", func() bool {
		answer, err := http.Get("http://" + n.Address + "/v1/health")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
	return n
}

// Messages reads a topic back, oldest first.
func (n *Ntfy) Messages(topic string) (messages []NtfyMessage) {
	n.t.Helper()
	answer, err := http.Get("http://" + n.Address + "/" + topic + "/json?poll=1")
	Must(n.t, err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		n.t.Fatalf("ntfy answered %s", answer.Status)
	}
	for lines := json.NewDecoder(answer.Body); lines.More(); {
		var m NtfyMessage
		Must(n.t, lines.Decode(&m))
		messages = append(messages, m)
	}
	return messages
}
