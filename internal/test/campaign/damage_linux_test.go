package campaign

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/test/testbed/rig"
)

// specimen is a sound state file with the marks beside it, and circuits in it that no
// damage can give a reason to skip: they are closed, and have been for two commits.
type specimen struct {
	kind, state, marks string
	names              []string
}

const watchedLines = `0 4 * * * cb run -n aged1 true
*/5 * * * 1-5 cb run -n aged2 true
@weekly cb run -n job1 true
`

// specimens gives a file of each format, one that is half way from the first to the second,
// and one that has days, outages, schedules and a miss.
func specimens(r *rig.Rig) []specimen {
	const old = "backup.sh-1a2b3c4d"
	first := specimen{"format 1", rig.Doc(r, "testdata/format-1.db"), "", []string{old, "new"}}
	// Enough for branch pages, with kept output, alerts that wait, and a lost run.
	fill := func(kind, state string, circuits int, names ...string) specimen {
		r.Write("state.db", state)
		r.Write("state.db.runs", "")
		r.Sh(fmt.Sprintf(`for i in 1 2 3; do cb run -n down$i --threshold 1 --alert-cmd false false; done
			for i in $(seq %d); do cb run -n job$((i %% %d)) --threshold 99 -q --keep-output all -- sh -c 'seq $0; exit $(($0 %% 2))' $i; done
			true`, 3*circuits, circuits)).Exits(0)
		r.CB("run", "-n", "job0", "sh", "-c", "kill -KILL 0").Exits(137)
		for i := range circuits + 2 {
			names = append(names, fmt.Sprint("job", i))
		}
		return specimen{kind, r.Read("state.db"), r.Read("state.db.runs"), names}
	}
	second := fill("format 2", "", 40)
	both := fill("both formats", first.state, 4, old)

	must(r, os.Remove(r.Path("state.db")))
	r.Write("state.db.runs", "")
	var aged []string
	for i := range 6 {
		aged = append(aged, fmt.Sprint("aged", i))
		age(r, r.Path("state.db"), aged[i], 30*i+1)
	}
	r.Write("crontab", watchedLines)
	r.Sh("cb run -n aged0 --schedule 1ms --grace 1ms true && sleep .01 && cb watchdog --alert-cmd false crontab").Exits(0)
	return []specimen{second, first, both, fill("with a past and schedules", r.Read("state.db"), 2, aged...)}
}

func TestCampaignOfDamage(t *testing.T) {
	r := rig.New(t)
	specimens, counts := specimens(r), &tally{}
	const workers = 2
	var working sync.WaitGroup
	for worker := range workers {
		own := *r
		own.Dir = r.Path(fmt.Sprint("worker", worker))
		own.Env = rig.BaseEnv(own.Dir)
		own.Write("crontab", watchedLines)
		working.Go(func() {
			for round := worker; round < *rounds && !t.Failed(); round += workers {
				dice := rand.New(rand.NewPCG(*seed, uint64(round)))
				sound := &specimens[dice.IntN(len(specimens))]
				counts.add("damaged files", 1)
				counts.add(sound.kind+": "+damageAndCall(&own, dice, sound), 1)
				if t.Failed() {
					t.Logf("round %d, on %s", round, sound.kind)
				}
			}
		})
	}
	working.Wait()
	counts.log(t)
}

// damageAndCall has a reader, a run and at times a watchdog meet a damaged file, and says what came of it.
func damageAndCall(r *rig.Rig, dice *rand.Rand, sound *specimen) string {
	state, marks := sound.state, sound.marks
	if marks != "" && dice.IntN(10) == 0 {
		marks = string(damage(dice, []byte(strings.Repeat(marks, 8))))
	} else {
		state = string(damage(dice, []byte(state)))
	}
	r.Write("state.db", state)
	r.Write("state.db.runs", marks)
	r.Write("alerts", "")
	name := sound.names[dice.IntN(len(sound.names))]

	reads := []string{"status --json", "history " + name, "logs " + name, "ps", "alerts", "report --since 400d", "report --json " + name}
	read := reads[dice.IntN(len(reads))]
	if code := capped(r, read).ExitCode(); code != 0 && code != 1 && code != 125 || r.Read("state.db") != state || r.Read("state.db.runs") != marks {
		r.Errorf("cb %s exited %d, or changed a file", read, code)
	}

	job, code, alerts := "echo ran", 0, ""
	if dice.IntN(4) == 0 {
		job, code, alerts = `-q --threshold 1 --alert-cmd 'echo $CB_EVENT >>alerts' sh -c 'echo ran; exit 3'`, 3, "opened\n"
	}
	p := capped(r, "run -n "+name+" "+job).Exits(code).Prints("ran\n")
	verdict := verdict(r, p, state)
	if verdict == unharmed {
		rig.Equal(r, "alerts", r.Read("alerts"), alerts)
	}
	if dice.IntN(4) == 0 {
		watchDamaged(r, state, marks)
	}
	if marks != sound.marks {
		rig.Equal(r, "what damaged marks lead to", verdict, unharmed)
		return "only the marks were damaged"
	}
	return verdict
}

// watchDamaged checks that a pass ends in good order, and that it tells of a file that it sets aside.
func watchDamaged(r *rig.Rig, state, marks string) {
	r.Write("state.db", state)
	r.Write("state.db.runs", marks)
	p := capped(r, "watchdog crontab")
	code, said, copies := p.ExitCode(), p.Said.String(), r.SetAside()
	if code != 0 && code != 125 || len(copies) > 1 || len(copies) == 1 && !strings.Contains(said, "damaged-") {
		r.Errorf("the watchdog exited %d, set aside %q, and said %s", code, copies, said)
	}
	for _, path := range copies {
		must(r, os.Remove(path))
	}
}

// capped runs cb with little memory, and for a minute at most.
func capped(r *rig.Rig, args string) *rig.Process {
	dataLimit := "131072" // KiB; a sound call maps about 80 MiB, and touches a tenth of it
	if rig.Racing() {
		dataLimit = "unlimited"
	}
	p := r.Command("sh", "-c", "ulimit -d "+dataLimit+"; exec cb "+args)
	runOrKill(p, time.Minute)
	return p
}

const unharmed = "the run needed none of the damaged bytes"

// verdict checks what a run did with a damaged file, and names it.
func verdict(r *rig.Rig, p *rig.Process, damaged string) string {
	said := p.Said.String()
	if strings.Count(said, "warning") > 1 {
		r.Errorf("%q said %s", p.Args, said)
	}
	switch copies := r.SetAside(); {
	case len(copies) > 0:
		kept, err := os.ReadFile(copies[0])
		must(r, err)
		must(r, os.Remove(copies[0]))
		rig.Equal(r, "one copy, which cb has told of", len(copies) == 1 && strings.Contains(said, "damaged-"), true)
		if string(kept) != damaged {
			return "set aside, after a change that needed none of the damaged bytes"
		}
		checkPages(r)
		rig.Equal(r, "circuits in the new file", len(circuitsInFile(r)), 1)
		return "set aside"
	case strings.Contains(said, "warning"):
		rig.Equal(r, "the file is left alone", strings.Contains(said, "left alone") && r.Read("state.db") == damaged, true)
		return "not recognisable as cb's, and left alone"
	}
	return unharmed
}

func damage(dice *rand.Rand, data []byte) []byte {
	const pageSize = 4096
	for len(data) >= 2*pageSize && !slices.ContainsFunc(data[len(data)-2*pageSize:], func(b byte) bool { return b != 0 }) {
		data = data[:len(data)-pageSize] // aim at what is in use
	}
	page := func() []byte { return data[dice.IntN(len(data)/pageSize)*pageSize:][:pageSize] }
	scramble := func(part []byte) {
		for i := range part {
			part[i] = byte(dice.Uint32())
		}
	}
	switch dice.IntN(7) {
	case 0:
		return data[:dice.IntN(len(data))]
	case 1:
		for range 1 + dice.IntN(50) {
			data[dice.IntN(len(data))] ^= 1 << dice.IntN(8)
		}
	case 2:
		from := dice.IntN(len(data))
		scramble(data[from:min(from+1+dice.IntN(8*pageSize), len(data))])
	case 3:
		clear(page())
	case 4:
		copy(page(), page())
	case 5: // where bbolt keeps its sizes and page numbers
		for range 1 + dice.IntN(8) {
			scramble(page()[dice.IntN(80):][:1+dice.IntN(4)])
		}
	default:
		scramble(data[dice.IntN(len(data)):])
	}
	return data
}
