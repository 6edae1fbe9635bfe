package e2e

import (
	"os"
	"testing"
)

func doc(t testing.TB, path string) string {
	text, err := os.ReadFile("../../" + path)
	must(t, err)
	return string(text)
}
