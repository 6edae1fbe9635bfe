package config

import (
	"strings"
	"testing"
)

func TestEditChangesOnlyItsKeys(t *testing.T) {
	const url = `"https://new.example.com/a"`
	for name, c := range map[string]struct{ before, after string }{
		"no file":         {"", "[defaults]\nalert = URL\n"},
		"no last newline": {`store = "/x"`, "store = \"/x\"\n\n[defaults]\nalert = URL\n"},
		"a header":        {"# mine\n[defaults] # all\nretry = 1\n", "# mine\n[defaults] # all\nalert = URL\nretry = 1\n"},
		"a bare header":   {"[defaults]", "[defaults]\nalert = URL\n"},
		"CRLF":            {"[defaults]\r\nretry = 1\r\n", "[defaults]\r\nalert = URL\r\nretry = 1\r\n"},
		"CRLF and a key":  {"[defaults]\r\nalert = OLD\r\n", "[defaults]\r\nalert = URL\r\n"},
		"a BOM":           {"\ufeffdefaults.retry = 1\n", "\ufeffdefaults.alert = URL\ndefaults.retry = 1\n"},
		"a comment":       {"[defaults]\n  alert\t=  OLD# ops\n", "[defaults]\n  alert\t=  URL# ops\n"},
		"a # in the URL":  {"[defaults]\nalert = 'no URL #,' # ops\n", "[defaults]\nalert = URL # ops\n"},
		"a long list":     {"[defaults]\nalert = [ # ]\n  OLD,\n  OLD, # x\n] # ops\nretry = 1\n", "[defaults]\nalert = URL # ops\nretry = 1\n"},
		"a long string":   {"[defaults]\nalert = '''\nhttps://old.example.com'''\n", "[defaults]\nalert = URL\n"},
		"a dotted key":    {"defaults . \"alert\" = OLD", "defaults . \"alert\" = URL"},
		"inline":          {"defaults = {retry = 1, alert = [OLD]} # all\n", "defaults = {retry = 1, alert = URL} # all\n"},
		"inline, no key":  {"defaults = { retry = 1 }\n", "defaults = { alert = URL, retry = 1 }\n"},
		"inline, empty":   {"# {\ndefaults = {}\n", "# {\ndefaults = { alert = URL }\n"},
		"another's alert": {"[circuit.a]\nalert = OLD\n", "[circuit.a]\nalert = OLD\n\n[defaults]\nalert = URL\n"},
		"a look-alike":    {"[defaults]\nalert-cmd = '''\nalert = 1'''\n# alert = OLD\n", "[defaults]\nalert = URL\nalert-cmd = '''\nalert = 1'''\n# alert = OLD\n"},
	} {
		fill := strings.NewReplacer("URL", url, "OLD", `"https://old.example.com"`).Replace
		for _, before := range []string{c.before, c.after} {
			if got, err := Edit("config.toml", []byte(fill(before)), false, []string{strings.Trim(url, `"`)}); string(got) != fill(c.after) || err != nil {
				t.Errorf("%s: %q became %q, %v; want %q", name, before, got, err, c.after)
			}
		}
	}
}

func TestEditTurnsOnTheWholeHost(t *testing.T) {
	for before, after := range map[string]string{
		"":                              "whole-host = true\n",
		"\ufeff[defaults]\r\n":          "\ufeffwhole-host = true\r\n[defaults]\r\n",
		"whole-host=false # not yet\n":  "whole-host=true # not yet\n",
		"# on\nwhole-host = true # too": "# on\nwhole-host = true # too",
	} {
		if got, err := Edit("config.toml", []byte(before), true, nil); string(got) != after || err != nil {
			t.Errorf("%q became %q, %v; want %q", before, got, err, after)
		}
	}
	const both = "whole-host = true\n[defaults]\nalert = [\"https://a.example.com\", \"https://b.example.com\"]\n"
	if got, err := Edit("config.toml", nil, true, []string{"https://a.example.com", "https://b.example.com"}); string(got) != both || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, both)
	}
}

func TestEditRefusesAFileWithAMistake(t *testing.T) {
	for _, text := range []string{"[defaults\n", "[defaults]\nretry = 'many'\n", "defaults = 1\n", "[defaults]\nalert = [\n"} {
		if got, err := Edit("config.toml", []byte(text), true, []string{"https://example.com"}); err == nil || !strings.Contains(err.Error(), "config.toml") {
			t.Errorf("%q became %q, %v; want an error that names the file", text, got, err)
		}
	}
}
