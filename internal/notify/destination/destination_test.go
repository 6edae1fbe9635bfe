package destination

import (
	"fmt"
	"strings"
	"testing"

	"cb/internal/test/testbed"
)

func TestWhatIsShownOfAURL(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:secret@example.com:8443/secret?secret":       "https://example.com:8443",
		" NTFY+HTTP://example.com/secret\n":                      "ntfy+http://example.com",
		"slack+https://example.com/secret":                       "slack+https://example.com",
		"discord+http://[::1]/secret":                            "discord+http://[::1]",
		"kuma+https://example.com/secret":                        "has a URL of an unknown kind",
		"ntfy+ftp://example.com/secret":                          "has a URL of an unknown kind",
		"example.com/secret":                                     "has a URL of an unknown kind",
		"ntfy+https://example.com/":                              "has a URL with no topic",
		"https:///secret":                                        "has a URL with no host",
		"https://:12/secret@example.com":                         "has a URL with no host: percent-encode all but letters and digits in its password",
		"https://example.com:0/secret":                           "has a URL with a bad port",
		"https://me:se/cret@example.com":                         "has a URL that does not parse: percent-encode all but letters and digits in its password",
		"https://me:12#a=b@example.com":                          "has a URL that does not parse: percent-encode all but letters and digits in its password",
		"https://example.com/%":                                  "has a URL that does not parse",
		"https://example.com/se#cret":                            "has a URL with no NAME=VALUE after a # or &: percent-encode one that begins no header",
		"https://example.com/se cret":                            "has a URL with a space, which must be percent-encoded as %20",
		"https://example.com/#Key=secret&Email=a@b":              "https://example.com",
		"https://example.com/#Key=secret%0D%0AB:1":               "has a URL with a header that HTTP forbids",
		"https://example.com/#K%3Ay=secret":                      "has a URL with a header that HTTP forbids",
		"SMTP://me:secret@example.com:25/?to=secret@example.com": "smtp://example.com:25",
		"smtps://example.com?to=a@b&":                            "smtps://example.com",
		"mail+https://example.com/secret":                        "has a URL of an unknown kind",
		"ntfy+smtp://example.com/?to=a@b":                        "has a URL of an unknown kind",
		"smtp:///?to=a@b":                                        "has a URL with no host",
		"smtp://example.com:0/?to=a@b":                           "has a URL with a bad port",
		"smtp://me:se/cret@example.com/?to=a@b":                  "has a URL that does not parse: percent-encode all but letters and digits in its password",
		"smtp://me:12/34@example.com/?to=a@b":                    "has a mail URL with a path, a # or a second ?: percent-encode all but letters and digits in its password",
		"smtp://me:12?to=a@example.com/?to=a@b":                  "has a mail URL with a path, a # or a second ?: percent-encode all but letters and digits in its password",
		"smtp://example.com/?to=a@b#Key=1":                       "has a mail URL with a path, a # or a second ?",
		"smtp://example.com/":                                    "has a mail URL with no to=",
		"smtp://example.com/?to=root":                            "has a mail URL whose to= is not an address",
		"smtp://example.com/?to=a@b%0D%0ABcc:c@d":                "has a mail URL whose to= is not an address",
		"smtp://example.com/?to=a@b&from=%":                      "has a mail URL whose from= is not an address",
		"smtp://example.com/?to=a@b&from=a@b&from=c@d":           "has a mail URL with more than one from=",
		"smtp://example.com/?to=a@b&secret=c@d":                  "has a mail URL with a parameter other than to and from",
		"https://example.com/#=secret":                           "has a URL with a header that HTTP forbids",
		"https://example.com/#content-length=1":                  "has a URL with a header about the body's length, which only cb can know",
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

func TestTheEnvelopeOfAMailURL(t *testing.T) {
	for text, want := range map[string]string{
		"smtp://h/?to=a+cb@b&to=c@d,e@f":             "<nil> [<a+cb@b> <c@d> <e@f>]",
		"smtp://me:pw@h/?to=a%2Bcb%40b":              "<nil> [<a+cb@b>]",
		"smtp://me@b:pw@h/?to=a@b":                   "<me@b> [<a@b>]",
		"smtp://me%40b:pw@h/?to=a@b&from=Jo%20<c@d>": `"Jo" <c@d> [<a@b>]`,
	} {
		d, err := Parse(text)
		testbed.Must(t, err)
		if got := fmt.Sprint(d.Envelope.From, d.Envelope.To); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
		if _, err := ParseMonitor(text, "j"); err == nil {
			t.Errorf("%s is taken for a monitor", text)
		}
	}
}

func TestWhichHostsAreLoopback(t *testing.T) {
	for host, want := range map[string]bool{"LocalHost": true, "127.0.1.1:25": true, "[::1]": true, "localhost.example.com": false, "127.0.0.1.example.com": false, "192.0.2.1": false} {
		d, err := Parse("smtp://" + host + "/?to=a@b")
		testbed.Must(t, err)
		if d.IsLoopback() != want {
			t.Errorf("%s is judged wrongly", host)
		}
	}
}
