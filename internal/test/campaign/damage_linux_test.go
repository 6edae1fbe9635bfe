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

// specimen is a sound state file with the registry beside it, and circuits in it that no
// damage can give a reason to skip: they are closed, and have been for two commits.
type specimen struct {
	kind, state, registry string
	names                 []string
	*anatomy
}

const watchedLines = `0 4 * * * cb run -n aged1 true
*/5 * * * 1-5 cb run -n aged2 true
@weekly cb run -n job1 true
`

// specimens gives a file of the first format and of the latest, one that is half way between them,
// and one that has days, outages, schedules and a miss.
func specimens(r *rig.Rig) []specimen {
	const old = "backup.sh-1a2b3c4d"
	r.Write("state.db", rig.Doc(r, "testdata/format-1.db"))
	first := specimen{"format 1", r.Read("state.db"), "", []string{old, "new"}, dissect(r)}
	// Enough for branch pages, with kept output, alerts that wait, holds, a forgotten circuit and a lost run.
	fill := func(kind, state string, circuits int, names ...string) specimen {
		r.Write("state.db", state)
		r.Write("state.db.runs", "")
		r.Sh(fmt.Sprintf(`for i in 1 2 3; do cb run -n down$i --threshold 1 --alert-cmd false false; done
			for i in $(seq %d); do cb run -n job$((i %% %d)) --threshold 99 -q --keep-output all -- sh -c 'seq $0; exit $(($0 %% 2))' $i; done
			for i in 1 2 3; do cb run -n held$i --schedule 1d true; done; cb hold 'held*'
			cb run -n forgotten true; cb forget forgotten`, 3*circuits, circuits)).Exits(0)
		r.CB("run", "-n", "job0", "sh", "-c", "kill -KILL 0").Exits(137)
		for i := range circuits + 2 {
			names = append(names, fmt.Sprint("job", i))
		}
		return specimen{kind, r.Read("state.db"), r.Read("state.db.runs"), names, dissect(r)}
	}
	second := fill("format 3", "", 40)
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
				if dice.IntN(4) == 0 {
					counts.add(killSalvage(&own, dice, sound), 1)
				} else {
					counts.add(sound.kind+": "+damageAndCall(&own, dice, sound), 1)
				}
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
	state, registry := sound.state, sound.registry
	if registry != "" && dice.IntN(10) == 0 {
		registry = string(damage(dice, []byte(strings.Repeat(registry, 8))))
	} else {
		state = string(damage(dice, []byte(state)))
	}
	r.Write("state.db", state)
	r.Write("state.db.runs", registry)
	r.Write("alerts", "")
	name := sound.names[dice.IntN(len(sound.names))]

	reads := []string{"status --json", "history " + name, "logs " + name, "ps", "alerts", "report --since 400d", "report --json " + name}
	read := reads[dice.IntN(len(reads))]
	if code := capped(r, read).ExitCode(); code != 0 && code != 1 && code != 125 || r.Read("state.db") != state || r.Read("state.db.runs") != registry {
		r.Errorf("cb %s exited %d, or changed a file", read, code)
	}

	job, code, alerts := "echo ran", 0, ""
	if dice.IntN(4) == 0 {
		job, code, alerts = `-q --threshold 1 --alert-cmd 'echo $CB_EVENT >>alerts' sh -c 'echo ran; exit 3'`, 3, "opened\n"
	}
	p := capped(r, "run -n "+name+" "+job).Exits(code).Prints("ran\n")
	verdict := verdict(r, p, state)
	if verdict == setAside || verdict == setAsideLater {
		sound.checkSalvage(r, state, name)
		if before := sound.circuits[name]; sound.mustKeep(state, name) {
			after, schedule := circuitsInFile(r)[name], before.Schedule
			if code == 0 {
				schedule.Owed = time.Time{} // the success has made up for the miss
			}
			rig.Equal(r, "successes of "+name, after.Totals.Successes, before.Totals.Successes+1-min(code, 1))
			rig.Equal(r, "schedule of "+name, after.Schedule, schedule)
		}
	}
	if verdict == unharmed {
		rig.Equal(r, "alerts", r.Read("alerts"), alerts)
	}
	if dice.IntN(4) == 0 {
		watchDamaged(r, state, registry)
	}
	if registry != sound.registry {
		rig.Equal(r, "what a damaged registry leads to", verdict, unharmed)
		return "only the registry was damaged"
	}
	return verdict
}

// killSalvage kills a call while it salvages a file, and has the next one finish the work.
// Both are calls of a held circuit where there is one, so its hold must decide.
func killSalvage(r *rig.Rig, dice *rand.Rand, sound *specimen) string {
	state := string(damage(dice, []byte(sound.state)))
	r.Write("state.db", state)
	r.Write("state.db.runs", "")
	const name, draft = "held1", "state.db.salvaging"
	salvaging := func() bool {
		_, err := os.Stat(r.Path(draft))
		return err == nil
	}
	must(r, os.RemoveAll(r.Path(draft)))
	p, ended := r.Command("cb", "run", "-n", name, "true"), make(chan int, 1)
	must(r, p.Start())
	go func() { ended <- p.ExitCode() }()
	for len(ended) == 0 && !salvaging() {
		time.Sleep(50 * time.Microsecond)
	}
	time.Sleep(time.Duration(dice.Int64N(int64(15 * time.Millisecond))))
	_ = p.Process.Kill()
	<-ended
	verdict := "kills outside a salvage"
	if salvaging() {
		verdict = "kills in a salvage"
	}

	next := capped(r, "run -n "+name+" true")
	if sound.mustKeep(state, name) {
		next.Exits(rig.Skipped)
	}
	// A salvage writes past the old end before it takes over. Killed then, it leaves a file that was cut
	// short with zeros for the missing pages, and that damage waits for a call that needs one of them.
	copies := r.SetAside()
	told, err := stateFile(r).Read(r.Context(), []string{"-damage"})
	stillWaits := len(state) < len(inUse([]byte(sound.state))) && (err != nil || !told.Circuits[0].Exists())
	if len(copies) > 0 && !stillWaits {
		sound.checkSalvage(r, state, name)
	}
	for _, path := range copies {
		must(r, os.Remove(path))
	}
	return verdict
}

// watchDamaged checks that a pass ends in good order, and that it tells of a file that it sets aside.
func watchDamaged(r *rig.Rig, state, registry string) {
	r.Write("state.db", state)
	r.Write("state.db.runs", registry)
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

// What can come of a run on a damaged file.
const (
	unharmed      = "the run needed none of the damaged bytes"
	setAside      = "set aside"
	setAsideLater = "set aside, after a change that needed none of the damaged bytes"
)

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
			return setAsideLater
		}
		return setAside
	case strings.Contains(said, "warning"):
		rig.Equal(r, "the file is left alone", strings.Contains(said, "left alone") && r.Read("state.db") == damaged, true)
		return "not recognisable as cb's, and left alone"
	}
	return unharmed
}

// inUse leaves out the blank pages at the end of a file, but for one.
func inUse(data []byte) []byte {
	for len(data) >= 2*pageSize && !slices.ContainsFunc(data[len(data)-2*pageSize:], func(b byte) bool { return b != 0 }) {
		data = data[:len(data)-pageSize]
	}
	return data
}

func damage(dice *rand.Rand, data []byte) []byte {
	data = inUse(data)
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
