package proc

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"cb/internal/test/testbed"
)

func TestARetryIsAllowedOnlyIfNothingWasRead(t *testing.T) {
	pipe := func() (fds [2]int) {
		testbed.Must(t, unix.Pipe(fds[:]))
		return fds
	}
	socket := func() [2]int {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		testbed.Must(t, err)
		return fds
	}
	onLinux := runtime.GOOS == "linux"
	// The steps are those of the writer (w writes, c closes) and of the attempt (r reads).
	for name, tt := range map[string]struct {
		open           func() [2]int
		before, during string
		want           bool
	}{
		"an empty pipe that is closed":        {pipe, "c", "r", true},
		"a closed pipe that nobody reads":     {pipe, "wc", "", true},
		"a closed pipe that is read":          {pipe, "wc", "r", false},
		"an idle pipe":                        {pipe, "", "", onLinux},
		"a pipe that cron closes late":        {pipe, "", "cr", onLinux},
		"a slow pipe that nobody reads":       {pipe, "", "w", onLinux},
		"a slow pipe that is read":            {pipe, "", "wr", false},
		"a full pipe that is filled up again": {pipe, "w", "rw", false},
		"an empty socket that is closed":      {socket, "c", "r", true},
		"an open socket that is read":         {socket, "", "wr", false},
	} {
		fds := tt.open()
		play := func(steps string) {
			for _, step := range steps {
				switch step {
				case 'w':
					_, _ = unix.Write(fds[1], []byte("data"))
				case 'r':
					_, _ = unix.Read(fds[0], make([]byte, 4))
				case 'c':
					unix.Close(fds[1])
					fds[1] = -1
				}
			}
		}
		play(tt.before)
		in := NoteInput(fds[0])
		play(tt.during)
		if err := in.Rewind(); (err == nil) != tt.want {
			t.Errorf("%s: %v", name, err)
		}
		unix.Close(fds[0])
		unix.Close(fds[1])
	}
}

func TestANamedPipeCanGetANewWriter(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of reads from a pipe")
	}
	path := filepath.Join(t.TempDir(), "fifo")
	testbed.Must(t, unix.Mkfifo(path, 0o600))
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	testbed.Must(t, err)
	defer unix.Close(fd)
	testbed.Must(t, os.WriteFile(path, nil, 0o600))
	in := NoteInput(fd)
	testbed.Must(t, in.Check())

	testbed.Must(t, os.WriteFile(path, []byte("data"), 0o600))
	_, _ = unix.Read(fd, make([]byte, 4))
	if in.Check() == nil {
		t.Error("a retry is allowed, although the second writer's data has been read")
	}
}

func TestAFileIsPutBackAndATerminalIsNoObstacle(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	testbed.Must(t, os.WriteFile(path, []byte("head rest"), 0o600))
	file, err := os.Open(path)
	testbed.Must(t, err)
	defer file.Close()
	_, _ = file.Read(make([]byte, len("head ")))
	in := NoteInput(int(file.Fd()))
	for range 2 {
		if text, _ := io.ReadAll(file); string(text) != "rest" {
			t.Errorf("an attempt reads %q", text)
		}
		testbed.Must(t, in.Rewind())
	}

	keyboard, tty, err := pty.Open()
	testbed.Must(t, err)
	defer keyboard.Close()
	defer tty.Close()
	testbed.Must(t, NoteInput(int(tty.Fd())).Rewind())
}
