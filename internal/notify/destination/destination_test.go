package destination

import (
	"strings"
	"testing"

	"cb/internal/test/testbed"
)

func TestWhatIsShownOfAURL(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:secret@example.com:8443/secret?secret": "https://example.com:8443",
		" NTFY+HTTP://example.com/secret\n":                "ntfy+http://example.com",
		"slack+https://example.com/secret":                 "slack+https://example.com",
		"discord+http://[::1]/secret":                      "discord+http://[::1]",
		"kuma+https://example.com/secret":                  "has a URL of an unknown kind",
		"ntfy+ftp://example.com/secret":                    "has a URL of an unknown kind",
		"example.com/secret":                               "has a URL of an unknown kind",
		"ntfy+https://example.com/":                        "has a URL with no topic",
		"https:///secret":                                  "has a URL with no host",
		"https://:12/secret@example.com":                   "has a URL with no host: percent-encode all but letters and digits in its password",
		"https://example.com:0/secret":                     "has a URL with a bad port",
		"https://me:se/cret@example.com":                   "has a URL that does not parse: percent-encode all but letters and digits in its password",
		"https://me:12#a=b@example.com":                    "has a URL that does not parse: percent-encode all but letters and digits in its password",
		"https://example.com/%":                            "has a URL that does not parse",
		"https://example.com/se#cret":                      "has a URL with no NAME=VALUE after a # or &: percent-encode one that begins no header",
		"https://example.com/se cret":                      "has a URL with a space, which must be percent-encoded as %20",
		"https://example.com/#Key=secret&Email=a@b":        "https://example.com",
		"https://example.com/#Key=secret%0D%0AB:1":         "has a URL with a header that HTTP forbids",
		"https://example.com/#K%3Ay=secret":                "has a URL with a header that HTTP forbids",
		"https://example.com/#=secret":                     "has a URL with a header that HTTP forbids",
		"https://example.com/#content-length=1":            "has a URL with a header about the body's length, which only cb can know",
	} {
		d, err := Parse(text)
		got := d.Label
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

// Waiting alerts are stored under these numbers, so they must outlast an upgrade.
func TestTheIdentityOfADestinationStays(t *testing.T) {
	d, err := Parse("ntfy+https://example.com/ops")
	testbed.Must(t, err)
	if got := [2]uint64{d.ID, Command("page").ID}; got != [2]uint64{0x008c395696424a6d, 0x5f2fd3fa9dea9fcd} {
		t.Errorf("the identities are %#x", got)
	}
}

func TestASecretIsKnownByItsUserAndPlace(t *testing.T) {
	good := Secret{Place: "env:A", User: "ann", URL: "https://example.com/secret"}.Destination()
	bad := Secret{Place: "env:A", User: "ann", URL: "secret"}.Destination()
	other := Secret{Place: "env:A", User: "bob", URL: "https://example.com/secret"}.Destination()
	if good.ID != 0x017753ea449c056d || good.Destination != bad.Destination || good.ID == other.ID || good.Problem != nil {
		t.Errorf("the destinations are %#x, %#x and %#x", good.ID, bad.ID, other.ID)
	}
}

// A check is known by its slug, so these must outlast an upgrade too.
func TestTheNameInAPing(t *testing.T) {
	long := strings.Repeat("a", 100)
	for name, want := range map[string]string{
		"DB/main_2": "db-main_2",
		long:        long,
		"café":      "caf--850f7dc43910",
		"cafè":      "caf--08dcdafde904",
		"備份":        "---7811b9a40d7c",
		"同步":        "---dcfe516d1114",
		long + "1":  long[:87] + "-c2d765855c54",
		long + "2":  long[:87] + "-1cb944682f46",
	} {
		m, err := ParseMonitor("https://example.com/{name}", name)
		testbed.Must(t, err)
		if m.URL.Path != "/"+want {
			t.Errorf("%q gives %s, want /%s", name, m.URL.Path, want)
		}
	}
}
