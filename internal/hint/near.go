package hint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Near returns err with a hint that names up to three of the known words, those
// most like the one that was typed. If none is like it, err comes back as it is.
func Near(err error, typed string, known []string) error {
	type match struct {
		word  string
		edits int
	}
	var matches []match
	typed = strings.ToLower(typed)
	limit := min(1+len(typed)/4, 4)
	for _, word := range known {
		lower := strings.ToLower(word)
		if len(typed) > len(lower)+4*limit {
			continue // too long to be worth comparing
		}
		switch edits := distance(typed, lower); {
		case edits <= limit:
			matches = append(matches, match{word, edits})
		case len(typed) > 2 && strings.Contains(lower, typed):
			matches = append(matches, match{word, limit + 1})
		}
	}
	if len(matches) == 0 {
		return err
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.edits, b.edits) })
	var words []string
	for _, m := range matches[:min(len(matches), 3)] {
		words = append(words, strconv.Quote(m.word))
	}
	return With(err, "did you mean %s?", strings.Join(words, " or "))
}

// distance is the Levenshtein distance in characters.
func distance(from, to string) int {
	target := []rune(to)
	row := make([]int, len(target)+1)
	for j := range row {
		row[j] = j
	}
	for _, r := range from {
		diagonal := row[0]
		row[0]++
		for j, t := range target {
			replace := diagonal
			if r != t {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(target)]
}
