package call

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
)

func sampleTicket() PrintedTicket {
	at := time.Date(2026, 3, 1, 4, 0, 2, 120, time.UTC)
	return PrintedTicket{
		Ticket: breaker.Ticket{Created: at, Generation: 7, Trial: 1 << 63, Late: true, Began: at.Add(time.Hour)},
		Name:   "db é", Flags: map[string]string{"threshold": "1", "cooldown": "2 runs"},
	}
}

func TestATicketReadsBack(t *testing.T) {
	if got, err := ParseTicket(sampleTicket().String() + "\n"); err != nil || !reflect.DeepEqual(got, sampleTicket()) {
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
	f.Add(sampleTicket().String(), []byte(`{"Name":"db","Trial":5,"Flags":{"a":"b"}}`))
	f.Fuzz(func(t *testing.T, word string, fields []byte) {
		framed := append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(fields)), fields...)
		for _, word := range []string{word, ticketPrefix + base64.RawURLEncoding.EncodeToString(framed)} {
			ticket, err := ParseTicket(word)
			if err != nil {
				continue
			}
			again, err := ParseTicket(ticket.String())
			if err != nil || again.String() != ticket.String() || strings.ContainsAny(ticket.String(), " \t\n*?['\"") {
				t.Fatalf("%+v reads back as %+v, %v", ticket, again, err)
			}
		}
	})
}
