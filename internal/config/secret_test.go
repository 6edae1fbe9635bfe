package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cb/internal/test/testbed"
)

func TestASecretThatIsMissingOrBadIsOnlyAWarning(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("GOOD", " https://h/hunter2\n")
	t.Setenv("BAD", "hunter2")
	t.Setenv("EMPTY", "")
	testbed.Must(t, syscall.Mkfifo("fifo", 0o600))
	for name, text := range map[string]string{
		"good": "\ufeffhttps://h/hunter2#A=b\r\n", "bad": "https://h/#hunter2", "empty": "\n", "two": "https://h/a\nhttps://h/b", "huge": strings.Repeat("x", 1<<20),
	} {
		testbed.Must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	for place, want := range map[string]string{
		"env:GOOD": "", "env:BAD": "has a URL of an unknown kind", "env:EMPTY": "is empty or not set",
		"file:good": "", "file://" + dir + "/good": "", "file:bad": "has a URL with no NAME=VALUE", "file:empty": "is empty", "file:two": "has more than one line",
		"file:huge": "is larger than 16 KiB", "file:fifo": "is not a regular file", "file:.": "is not a regular file", "file:none": "cannot be read: no such file",
	} {
		s, err := loadHere(given(t, "", "alert="+place+" ping="+place), Run, Circuit{Name: "j"})
		testbed.Must(t, err)
		label, warnings := s.Alerts[0].Label, fmt.Sprint(s.Warnings())
		if want == "" && warnings != "[]" || strings.Contains(warnings+label, "hunter2") ||
			want != "" && (!strings.Contains(warnings, "--alert "+label+" "+want) || !strings.Contains(warnings, "--ping "+label+" "+want)) {
			t.Errorf("%s is shown as %s, with the warnings %s", place, label, warnings)
		}
	}
}

func TestAURLInThePlaceOfASecretIsRefusedUnquoted(t *testing.T) {
	for _, text := range []string{"env:", "env:$A", "env:https://h/hunter2", "file:", "file:https://h/hunter2"} {
		if _, err := loadHere(given(t, "", "alert="+text), Run, Circuit{Name: "j"}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestASecretsPathIsRelativeToTheConfigFile(t *testing.T) {
	flags := given(t, "[defaults]\nalert = 'file:url'", "")
	path := filepath.Join(filepath.Dir(flags[FileFlag]), "url")
	testbed.Must(t, os.WriteFile(path, []byte("https://h/a"), 0o600))
	s, err := loadHere(flags, Run, Circuit{Name: "j"})
	testbed.Must(t, err)
	if typed := load(t, "", "alert=file:"+path).Alerts[0]; s.Warnings() != nil || s.Alerts[0].Destination != typed.Destination {
		t.Errorf("the file gives %+v, and the flag %+v", s.Alerts[0], typed)
	}
}

func TestPingIsAList(t *testing.T) {
	for words, want := range map[string]string{
		"": "https://a https://b", "ping=https://c\x00https://d\x00https://c": "https://c https://d",
		"ping=bad\x00off\x00https://d": "https://d", "ping=https://c\x00off": "",
	} {
		var labels []string
		for _, m := range load(t, "[defaults]\nping = ['https://a', 'https://b']", words).Monitors {
			labels = append(labels, m.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%q gives %q, want %q", words, got, want)
		}
	}
	var many []string
	for i := range 17 {
		many = append(many, fmt.Sprint("https://h/", i))
	}
	if _, err := loadHere(given(t, "", "ping="+strings.Join(many, listSeparator)), Run, Circuit{Name: "j"}); err == nil || err.Error() != "--ping has more than 16 URLs" {
		t.Errorf("17 monitors give %v", err)
	}
}
