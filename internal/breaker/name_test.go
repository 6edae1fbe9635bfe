package breaker

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCheckName(t *testing.T) {
	for _, name := range []string{"a", "a b", "$(x) \"é\" 備份", "a-", strings.Repeat("é", 100)} {
		if err := CheckName(name); err != nil {
			t.Errorf("%q %v", name, err)
		}
	}
	for _, name := range []string{"", "-a", "a*", "a\n", "a\x00", "a\x7f", "a\u009b", "\xff", strings.Repeat("a", 201)} {
		if CheckName(name) == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}

// The hash is that of: printf '/srv\0./backup.sh\0a b' | sha256sum
func TestDerivedNamesNeverChange(t *testing.T) {
	equal(t, "name", DeriveName("/srv", []string{"./backup.sh", "a b"}), "backup.sh-0f63c078")
}

func TestDerivedNamesTellCommandsApart(t *testing.T) {
	names := map[string]bool{
		DeriveName("/a", []string{"x", "a b"}):     true,
		DeriveName("/a", []string{"x", "a", "b"}):  true,
		DeriveName("/a", []string{"x", "a b", ""}): true,
		DeriveName("/b", []string{"x", "a b"}):     true,
	}
	equal(t, "distinct names", len(names), 4)
}

func TestDerivedNamesAreValid(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"", "-", "*", "/", "\n", "\xff", "a", strings.Repeat("備", 70)})
	rapid.Check(t, func(t *rapid.T) {
		name := DeriveName("/", []string{strings.Join(rapid.SliceOf(pieces).Draw(t, "command"), "")})
		if err := CheckName(name); err != nil {
			t.Fatalf("%q %v", name, err)
		}
	})
}
