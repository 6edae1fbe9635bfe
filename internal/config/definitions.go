package config

// The library has this rule only in Unmarshal, which stops at the first mistake in any table. Here
// a table that is written twice must stop only its own circuit.

// definitions keeps TOML's rule that a table is defined in one place: by a header, by a
// pair of braces, or by dotted keys within one of those. It knows only the top two levels,
// since a deeper table is a mistake anyway. Each method returns the line of an earlier
// definition that stands in the way, or 0.
type definitions map[[2]string]definition

type definition struct {
	by    definer
	scope int // of dotted keys
	line  int
}

type definer int

const (
	implied definer = iota + 1 // by a deeper header, which leaves it open to a header of its own
	byHeader
	byBraces
	byDots
)

func tableAt(path []string) (table [2]string, known bool) {
	table[1] = "\x00" // so that a table at the top is not its child with the empty name
	return table, copy(table[:], path) == len(path)
}

func (d definitions) header(path []string, line int) (repeats int) {
	top, _ := tableAt(path[:1])
	if earlier, exists := d[top]; len(path) > 1 && earlier.by == byBraces {
		return earlier.line
	} else if !exists {
		d[top] = definition{by: implied, line: line}
	}
	table, known := tableAt(path)
	if earlier := d[table]; known && earlier.by > implied {
		return earlier.line
	} else if known {
		d[table] = definition{by: byHeader, line: line}
	}
	return 0
}

// key takes a key whose own parts begin at path[from].
func (d definitions) key(path []string, from int, inline bool, scope, line int) (repeats int) {
	for end := from + 1; end <= min(len(path), 2); end++ {
		this := definition{byDots, scope, line}
		if end == len(path) && !inline {
			break
		} else if end == len(path) {
			this.by = byBraces
		}
		table, _ := tableAt(path[:end])
		earlier, exists := d[table]
		if !exists {
			d[table] = this
		} else if this.by != byDots || earlier.by != byDots || earlier.scope != scope {
			return earlier.line
		}
	}
	return 0
}
