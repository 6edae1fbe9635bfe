package report

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/rivo/uniseg"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/test/testbed"
)

var (
	start  = time.Date(2026, 3, 1, 4, 0, 0, 0, time.UTC)
	policy = breaker.Policy{
		Threshold: 2, Successes: 1, Backoff: 2,
		Cooldown: breaker.Cooldown{Time: time.Minute}, MaxCooldown: breaker.Cooldown{Time: time.Hour},
	}
	awkward = []string{`a "b" \ c`, "備份", "e\u0301", "👩‍👩‍👧 🇳🇴", "نسخة\u202e", "a,b={c}\\n", "# HELP", strings.Repeat("long", 50)}
)

// after gives a circuit whose runs exited with the codes.
func after(name string, codes ...int) (c breaker.Circuit) {
	c.Name = name
	for _, code := range codes {
		result := new(breaker.Judge).Judge(breaker.Result{ExitCode: code})
		c = c.Apply(&breaker.Finish{Caller: breaker.Caller{Policy: policy}, Ticket: breaker.Ticket{Generation: c.Generation}, Result: result}, start).Circuit
	}
	return c
}

func printAll(t *testing.T, p Printer, circuits []breaker.Circuit) {
	for _, c := range circuits {
		testbed.Must(t, p.Add(&breaker.Snapshot{Circuit: c, Now: start}))
	}
	testbed.Must(t, p.Close())
}

func awkwardCircuits() (circuits []breaker.Circuit) {
	for _, name := range awkward {
		circuits = append(circuits, after(name, 0, 1, 1))
	}
	return circuits
}

func TestTheTableIsAlignedWithin80Columns(t *testing.T) {
	circuits := awkwardCircuits()
	circuits[0].Skipped, circuits[1].Failures = 1_234_567, 1_234_567
	circuits[2] = after("full", make([]int, 50)...)
	var out strings.Builder
	printAll(t, View{W: &out}.Table(), circuits)

	column, rows := strings.Index(out.String(), "STATE"), 0
	for line := range strings.Lines(out.String()) {
		for _, state := range []string{" open ", " closed "} {
			if before, _, found := strings.Cut(line, state); found {
				if rows++; uniseg.StringWidth(before)+1 != column || uniseg.StringWidth(line) > 80 {
					t.Errorf("this line is out of place: %q", line)
				}
			}
		}
	}
	if rows != len(circuits) || strings.Contains(out.String(), "\u202e") || !strings.Contains(out.String(), awkward[7]+"\n") {
		t.Errorf("the table is\n%s", &out)
	}
}

func TestPrometheusReadsTheMetrics(t *testing.T) {
	var out strings.Builder
	printAll(t, Prometheus(&out, Labels{}), append(awkwardCircuits(), breaker.Circuit{Name: "new"}))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(out.String()))
	testbed.Must(t, err)

	got := map[string]float64{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			key := []string{name}
			for _, label := range m.GetLabel() {
				key = append(key, label.GetName()+"="+label.GetValue())
			}
			got[strings.Join(key, "|")] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	for _, name := range awkward {
		for key, want := range map[string]float64{
			"cb_circuit_state|circuit=%s|state=open": 1, "cb_circuit_state|circuit=%s|state=closed": 0,
			"cb_circuit_state|circuit=%s|state=half-open": 0, "cb_circuit_state|circuit=%s|state=held": 0,
			"cb_runs_total|circuit=%s|outcome=success": 1, "cb_runs_total|circuit=%s|outcome=failure": 2,
			"cb_runs_total|circuit=%s|outcome=ignored": 0, "cb_runs_total|circuit=%s|outcome=skipped": 0,
			"cb_consecutive_failures|circuit=%s": 2, "cb_opens_total|circuit=%s": 1,
			"cb_last_attempt_timestamp_seconds|circuit=%s": 1772337600, "cb_last_success_timestamp_seconds|circuit=%s": 1772337600,
		} {
			if value, ok := got[fmt.Sprintf(key, name)]; !ok || value != want {
				t.Errorf(key+" is %v, want %v", name, value, want)
			}
		}
	}
	if !strings.Contains(out.String(), "cb_last_success_timestamp_seconds{circuit=\"new\"} 0\n") {
		t.Errorf("never is not 0 in\n%s", &out)
	}
}

func TestJSONKeepsEveryName(t *testing.T) {
	var out strings.Builder
	printAll(t, CircuitsJSON(&out), awkwardCircuits())
	var rows []struct{ Name string }
	testbed.Must(t, json.Unmarshal([]byte(out.String()), &rows))
	for i, name := range awkward {
		if rows[i].Name != name || strings.Contains(out.String(), "\u202e") {
			t.Errorf("%q came back as %q from %s", name, rows[i].Name, &out)
		}
	}
}

func TestLabelsAreOnEverySampleAndStayText(t *testing.T) {
	var labels Labels
	const value = "a\"b\\\n}=é"
	testbed.Must(t, labels.Add("user="+value))
	for _, bad := range []string{"user=again", "circuit=x", "state=x", "outcome=x", "__name__=x", "1a=x", "a-b=x", "=x", "a", "a=\xff"} {
		if labels.Add(bad) == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
	var out strings.Builder
	printAll(t, Prometheus(&out, labels), awkwardCircuits())
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(out.String()))
	testbed.Must(t, err)
	for name, family := range families {
		for _, m := range family.GetMetric() {
			if last := m.GetLabel()[len(m.GetLabel())-1]; last.GetName() != "user" || last.GetValue() != value {
				t.Errorf("%s has the labels %v", name, m.GetLabel())
			}
		}
	}
}

func TestAShellSplitsShellWordsBack(t *testing.T) {
	words := append([]string{"", "a'b", "$(x)", "*", "~", "a b", "a\nb", "#"}, awkward...)
	shell := exec.Command("bash", "-c", "printf '%s|' "+human.ShellWords(words...))
	shell.Env = []string{"LC_ALL=C.UTF-8"} // bash decodes the \u of an invisible character only in such a locale
	out, err := shell.Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(out) != want {
		t.Errorf("got %q, %v", out, err)
	}
}
