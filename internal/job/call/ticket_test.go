package call

import (
	"encoding/base64"
	"reflect"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/wire"
)

func sampleTicket() PrintedTicket {
	at := time.Date(2026, 3, 1, 4, 0, 2, 120, time.UTC)
	return PrintedTicket{
		Ticket: breaker.Ticket{Created: at, Generation: 7, Trial: 1 << 63, Late: true, Began: at.Add(time.Hour)},
		Name:   "db é", Flags: map[string]string{"threshold": "1", "cooldown": "2 runs"},
	}
}

// A script can hold a ticket while cb is upgraded.
const releasedTicket = "cb-AQVkYiDDqfionKqK9abMGAeAgICAgICAgIABAfjo_q_t3afMGAIIY29vbGRvd24GMiBydW5zCXRocmVzaG9sZAExiBE_Gw"

func TestATicketOfTheFirstReleaseStillReads(t *testing.T) {
	if got, err := ParseTicket(releasedTicket + "\n"); err != nil || !reflect.DeepEqual(got, sampleTicket()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnyCutOrChangedCharacterIsNoticed(t *testing.T) {
	word := sampleTicket().String()
	for i := range word {
		for _, mangled := range []string{word[:i], word[i+1:], word[:i] + word[i+1:], word[:i] + string(word[i]^1) + word[i+1:]} {
			if _, err := ParseTicket(mangled); err == nil {
				t.Errorf("%q is accepted", mangled)
			}
		}
	}
}

// The fuzzer's bytes get a true checksum, or it would never reach the fields.
func FuzzTicket(f *testing.F) {
	f.Add(sampleTicket().String(), []byte("\x02db\x00\x00\x00\x00\x05\x01\x01a\x01b"))
	f.Fuzz(func(t *testing.T, word string, fields []byte) {
		framed := wire.EncodePositional([]byte(ticketPrefix), func(w *wire.Positional) {
			for _, b := range fields {
				w.Uint64(new(uint64(b)))
			}
		})
		for _, word := range []string{word, ticketPrefix + base64.RawURLEncoding.EncodeToString(framed)} {
			ticket, err := ParseTicket(word)
			if err != nil {
				continue
			}
			again, err := ParseTicket(ticket.String())
			if err != nil || !reflect.DeepEqual(again, ticket) || strings.ContainsAny(ticket.String(), " \t\n*?['\"") {
				t.Fatalf("%+v reads back as %+v, %v", ticket, again, err)
			}
		}
	})
}
