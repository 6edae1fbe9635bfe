package spill

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"cb/internal/test/testbed"
)

func TestLinesComeBackInAStableOrderWhateverTheLimit(t *testing.T) {
	for limit, wantFiles := range map[int]int{1: 1, 5000: 1, 1 << 30: 0} {
		files, dice := 0, rand.New(rand.NewPCG(1, 1))
		s := Sorter{Limit: limit, Create: func() (*os.File, error) {
			files++
			return os.CreateTemp(t.TempDir(), "")
		}}
		var want []line
		for i := range 1000 {
			want = append(want, line{dice.Int64N(100) - 50, fmt.Append(nil, i)})
			testbed.Must(t, s.Add(want[i].key, want[i].text))
		}
		slices.SortStableFunc(want, func(a, b line) int { return cmp.Compare(a.key, b.key) })
		var got []string
		testbed.Must(t, s.Each(func(text []byte) { got = append(got, string(text)) }))
		if !slices.EqualFunc(got, want, func(text string, l line) bool { return text == string(l.text) }) || files != wantFiles {
			t.Errorf("with a limit of %d, %d files gave %q", limit, files, got)
		}
	}
}
