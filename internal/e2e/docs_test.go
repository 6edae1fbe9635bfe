package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cb/cmd"
)

const top = "../../"

func doc(t testing.TB, path string) string {
	text, err := os.ReadFile(top + path)
	must(t, err)
	return string(text)
}

func pages(t testing.TB) []string {
	paths, err := filepath.Glob(top + "docs/*.md")
	must(t, err)
	for i := range paths {
		paths[i] = strings.TrimPrefix(paths[i], top)
	}
	return append(paths, "README.md")
}

// blocks gives the fenced blocks of a kind, in all pages. There must be some.
func blocks(t testing.TB, kind string) (found []string) {
	for _, page := range pages(t) {
		for _, match := range regexp.MustCompile("(?s)```"+kind+"\n(.*?)```").FindAllStringSubmatch(doc(t, page), -1) {
			found = append(found, match[1])
		}
	}
	if len(found) == 0 {
		t.Fatalf("no %s blocks", kind)
	}
	return found
}

func TestTheReferenceAndTheHelpAreComplete(t *testing.T) {
	r, reference, root := newRig(t), doc(t, "docs/reference.md"), cmd.Root()
	overview := r.cb("--help").exits(0).stdout.String()
	for _, c := range append([]*cobra.Command{root}, root.Commands()...) {
		if c != root && (!strings.Contains(reference, "| `"+c.CommandPath()+" ") || !strings.Contains(overview, c.Short) || c.Example == "") {
			t.Errorf("%s is not in the reference or in cb --help, or has no example", c.CommandPath())
		}
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			row := regexp.MustCompile("(?m)^\\| (`-.`, )?`--" + f.Name + "[ `].*").FindString(reference)
			if row == "" || f.Value.Type() != "bool" && !strings.Contains(row, " "+f.DefValue) {
				t.Errorf("--%s of %s, with the default %q, has the row %q", f.Name, c.CommandPath(), f.DefValue, row)
			}
		})
	}
}

func TestTheTranscriptIsTrue(t *testing.T) {
	r, transcript := newRig(t), blocks(t, "console")[0]
	var replay strings.Builder
	for line := range strings.Lines(transcript) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			p := r.sh("exec 2>&1; " + command)
			p.wait()
			replay.WriteString(line + p.stdout.String())
		}
	}
	times := regexp.MustCompile(`[\d.]+m?s( ago)? +`)
	equal(t, "the transcript", times.ReplaceAllString(replay.String(), "TIME "), times.ReplaceAllString(transcript, "TIME "))
}

func TestTheExamplesRun(t *testing.T) {
	r := newRig(t)
	for _, shell := range []string{"sh", r.needs("bash")} {
		for _, example := range blocks(t, "sh example") {
			r.command(shell, "-euc", example).begin().exits(0)
		}
	}
	for _, file := range blocks(t, "toml") {
		r.write("example.toml", file)
		r.cb("config", "--config", "example.toml").exits(0).says(0)
	}
}

func TestTheCrontabLinesRunInSilence(t *testing.T) {
	r := newRig(t)
	for _, job := range []string{"backup", "backup.sh", "curl", "sync-orders", "sync-stock"} {
		r.write("bin/"+job, "echo "+job+"; echo >>ran")
		must(t, os.Chmod(r.path("bin/"+job), 0o755))
	}
	lines := strings.Join(blocks(t, "crontab"), "")
	for line := range strings.Lines(lines) {
		r.sh("PATH=bin:$PATH; " + strings.SplitN(line, " ", 6)[5]).exits(0).prints("").says(0)
	}
	equal(t, "jobs that ran", len(r.read("ran")), strings.Count(lines, "\n"))
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([\w/]+\.md)#?([\w-]*)\)`).FindAllStringSubmatch(doc(t, page), -1) {
			target := doc(t, filepath.Join(filepath.Dir(page), link[1]))
			if !regexp.MustCompile("(?im)^#+ " + strings.ReplaceAll(link[2], "-", "[- ]")).MatchString(target) {
				t.Errorf("%s has a link to %s#%s", page, link[1], link[2])
			}
		}
	}
}
