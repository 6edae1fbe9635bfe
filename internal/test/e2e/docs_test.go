package e2e

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cb/cmd"
	"cb/internal/test/testbed/rig"
)

func pages(t testing.TB) []string {
	paths, err := filepath.Glob(rig.Top + "docs/*.md")
	must(t, err)
	for i := range paths {
		paths[i] = strings.TrimPrefix(paths[i], rig.Top)
	}
	return append(paths, "README.md")
}

// blocks gives the fenced blocks of a kind, in all pages. There must be some.
func blocks(t testing.TB, kind string) (found []string) {
	for _, page := range pages(t) {
		found = append(found, blocksOfPage(t, page, kind)...)
	}
	if len(found) == 0 {
		t.Fatalf("no %s blocks", kind)
	}
	return found
}

func blocksOfPage(t testing.TB, page, kind string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+kind+"\n(.*?)```").FindAllStringSubmatch(rig.Doc(t, page), -1) {
		found = append(found, match[1])
	}
	return found
}

// offline gives a way to point every URL in a text at a server that accepts anything, so that
// no example reaches beyond this machine.
func offline(t testing.TB) func(text string) string {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	return func(text string) string {
		return regexp.MustCompile(`https?://[^/\s'"]+`).ReplaceAllLiteralString(text, server.URL)
	}
}

func TestTheReferenceAndTheHelpAreComplete(t *testing.T) {
	r, reference, root := rig.New(t), rig.Doc(t, "docs/reference.md"), cmd.Root()
	overview := r.CB("--help").Exits(0).Printed.String()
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

func TestTheReferenceHasEveryJSONFieldAndMetric(t *testing.T) {
	r, reference := rig.New(t), rig.Doc(t, "docs/reference.md")
	pager := r.WebPager()
	r.Job(pager.Flags()+"--quiet --schedule 1h", "echo oops; exit 1").Exits(1)
	pager.Answers(http.StatusServiceUnavailable)
	r.Job(pager.Flags()+"--force", "true").Exits(0)
	_, finish := r.Going("gate", "", 0)
	defer finish()
	r.Write("tab", "0 0 30 2 * true\n")

	printed := map[string]string{"a webhook": pager.Accepted()[0].Text}
	for _, command := range []string{"status --json", "history --json", "report --json", "ps --json", "logs --json j", "alerts --json", "crontab --json tab", "status --prometheus"} {
		p := r.CB(strings.Fields(command)...)
		p.ExitCode()
		printed[command] = p.Printed.String()
	}
	for source, text := range printed {
		names := regexp.MustCompile(`"(\w+)":|# TYPE (\w+)`).FindAllStringSubmatch(text, -1)
		if len(names) == 0 {
			t.Errorf("%s has no field: %q", source, text)
		}
		for _, name := range names {
			if !regexp.MustCompile("`" + name[1] + name[2] + "[`{]").MatchString(reference) {
				t.Errorf("the reference lacks %s of %s", name[0], source)
			}
		}
	}
}

func TestTheTranscriptIsTrue(t *testing.T) {
	r, transcript := rig.New(t), blocks(t, "console")[0]
	var replay strings.Builder
	for line := range strings.Lines(transcript) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			p := r.Sh("exec 2>&1; " + command)
			p.ExitCode()
			replay.WriteString(line + p.Printed.String())
		}
	}
	times := regexp.MustCompile(`[\d.]+m?s( ago)? +`)
	rig.Equal(t, "the transcript", times.ReplaceAllString(replay.String(), "TIME "), times.ReplaceAllString(transcript, "TIME "))
}

// A page's examples run in their order, on a store of their own.
func TestTheExamplesRun(t *testing.T) {
	t.Parallel()
	blocks(t, "sh example")
	local := offline(t)
	for _, page := range pages(t) {
		examples := blocksOfPage(t, page, "sh example")
		if len(examples) == 0 {
			continue
		}
		for _, shell := range []string{"sh", "bash"} {
			t.Run(filepath.Base(page)+"/"+shell, func(t *testing.T) {
				r := rig.New(t)
				for _, example := range examples {
					r.Command(r.Needs(shell), "-euc", local(example)).Begin().Exits(0)
				}
			})
		}
	}
}

func TestTheConfigFilesAreValid(t *testing.T) {
	r := rig.New(t)
	for _, file := range blocks(t, "toml") {
		r.Write("example.toml", file)
		said := r.CB("config", "--config", "example.toml").Exits(0).Said.String()
		rig.Equal(t, "lines other than those about unused tables in "+said, strings.Count(said, "\n"), strings.Count(said, "matches no circuit"))
	}
}

// The crontab of the page on lines sends the README's alert.
func TestTheReadmeShowsARealAlert(t *testing.T) {
	c := newCron(t, blocksOfPage(t, "docs/crontab.md", "crontab")[0])
	pager := c.WebPager()
	c.ConfigureAlerts("[defaults]\nalert = 'ntfy+%s/jobs'\n", pager.URL)
	c.jobsDo("echo 'curl: (6) Could not resolve host: example.com' >&2; exit 6")
	job, watchdog := c.lines[0], c.lines[1]

	c.start(watchdog).Exits(0).Says(0)
	for range 3 {
		c.start(job).Exits(0)
	}
	got := pager.Accepted()[0]
	varying := regexp.MustCompile(`-[0-9a-f]{8}|on \S+:|\S+'s crontab, line \d+|[\d-]+ [\d:]+ UTC`)
	rig.Equal(t, "the message", varying.ReplaceAllString(got.Header.Get("Title")+"\n"+got.Text+"\n", "…"),
		varying.ReplaceAllString(blocksOfPage(t, "README.md", "text")[0], "…"))
}

func TestTheOnCallPageShowsWhatItPromises(t *testing.T) {
	c := newCron(t, "SHELL=/usr/bin/cb\n0 4 * * * CB_NAME=db/backup; backup 2>/dev/null\n0 5 * * * CB_NAME=db/vacuum; true\n")
	c.CB("watchdog").Exits(0)
	for night := range 3 {
		c.jobsDo("echo 'night " + strconv.Itoa(night+1) + ": disk full' >&2; exit 1")
		c.start(c.lines[0]).Exits(1)
	}
	screen := c.Sh("set -e; exec 2>&1\n" + strings.Join(blocks(t, "sh on-call"), "")).Exits(0).Printed.String()
	wanted := []string{"\nnight 3: disk full\nnight 2: disk full\n", "none will start", "db/vacuum: resumed", "db/backup: muted", "db/vacuum: forgotten"}

	// The pages' tables have other figures, but the same headings.
	for _, table := range slices.Concat(blocksOfPage(t, "docs/on-call.md", "text"), blocksOfPage(t, "docs/reports.md", "text")) {
		heading, _, _ := strings.Cut(table, "\n")
		wanted = append(wanted, heading)
	}
	squeeze := func(text string) string { return regexp.MustCompile(" +").ReplaceAllString(text, " ") }
	for _, want := range wanted {
		if !strings.Contains(squeeze(screen), squeeze(want)) {
			t.Errorf("no %q in:\n%s", want, screen)
		}
	}
}

// cb crontab must find no mistake in a block. Each of its lines must be silent, and start its job once.
func TestTheCrontabLinesRunInSilence(t *testing.T) {
	t.Parallel()
	for i, block := range blocks(t, "crontab") {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			c := newCron(t, block)
			c.install("bin/mountpoint", "")
			c.CB("crontab").Exits(0)
			for _, line := range c.lines {
				script, want := "echo >>$HOME/ran", 1
				if strings.HasPrefix(line, "cb run ") {
					script += "; echo output"
				} else if strings.HasPrefix(line, "cb ") {
					want = 0
				}
				c.jobsDo(script)
				c.Write("ran", "")
				if p := c.start(line).Exits(0); line != "cb report --since 7d" { // which is there to be mailed
					p.Prints("").Says(0)
				}
				rig.Equal(t, "jobs that ran of "+line, len(c.Read("ran")), want)
			}
		})
	}
}

// anchors gives those of a page's headings, as GitHub makes them.
func anchors(page string) (found []string) {
	dropped := regexp.MustCompile(`\]\(.*?\)|[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return found
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([\w/.-]*)#?([\w-]*)\)`).FindAllStringSubmatch(rig.Doc(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if text := rig.Doc(t, target); anchor != "" && !slices.Contains(anchors(text), anchor) {
				t.Errorf("%s has a link to %s#%s", page, target, anchor)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	_, table, _ := strings.Cut(rig.Doc(t, "README.md"), "## Manual")
	for _, page := range pages(t) {
		if page != "README.md" && !strings.Contains(table, "("+page+")") {
			t.Errorf("the README's table lacks %s", page)
		}
	}
}
