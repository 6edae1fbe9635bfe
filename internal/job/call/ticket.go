package call

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/wire"
)

// PrintedTicket carries an admission from one cb process to another, as one word.
type PrintedTicket struct {
	breaker.Ticket
	Name  string
	Flags map[string]string // the rules that allow was given, for record to apply
}

const ticketPrefix = "cb-" // so that no ticket looks like a flag

type flag struct{ name, value string }

func (t *PrintedTicket) fields(w *wire.Positional, flags *[]flag) {
	w.String(&t.Name)
	w.Time(&t.Created)
	w.Count(&t.Generation)
	w.Uint64(&t.Trial)
	w.Bool(&t.Late)
	w.Time(&t.Began)
	wire.Sequence(w, flags, func(f *flag) {
		w.String(&f.name)
		w.String(&f.value)
	})
}

func (t PrintedTicket) String() string {
	var flags []flag
	for _, name := range slices.Sorted(maps.Keys(t.Flags)) {
		flags = append(flags, flag{name, t.Flags[name]})
	}
	value := wire.EncodePositional([]byte(ticketPrefix), func(w *wire.Positional) { t.fields(w, &flags) })
	return ticketPrefix + base64.RawURLEncoding.EncodeToString(value)
}

// ParseTicket reads what String wrote. A checksum catches a word that was cut or
// altered by accident; a ticket is no secret and no signature.
func ParseTicket(word string) (PrintedTicket, error) {
	t := PrintedTicket{Flags: map[string]string{}}
	var flags []flag
	encoded, hasPrefix := strings.CutPrefix(strings.TrimSpace(word), ticketPrefix)
	value, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if err == nil {
		err = wire.DecodePositional([]byte(ticketPrefix), value, func(w *wire.Positional) { t.fields(w, &flags) })
	}
	if errors.Is(err, wire.ErrNewer) {
		return PrintedTicket{}, fmt.Errorf("the ticket was %w", err)
	}
	if err != nil || !hasPrefix || breaker.CheckName(t.Name) != nil {
		return PrintedTicket{}, hint.With(fmt.Errorf("%s is not a ticket", hint.Quote(word)), "pass the word that cb allow printed, unchanged")
	}
	for _, f := range flags {
		t.Flags[f.name] = f.value
	}
	return t, nil
}
