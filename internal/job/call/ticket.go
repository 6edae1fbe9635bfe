package call

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"

	"cb/internal/breaker"
	"cb/internal/hint"
)

// PrintedTicket carries an admission from one cb process to another, as one word.
type PrintedTicket struct {
	breaker.Ticket
	Name  string
	Flags map[string]string // the rules that allow was given, for record to apply
}

const ticketPrefix = "cb-" // so that no ticket looks like a flag

// String gives the ticket as JSON after its checksum, in an alphabet that needs no quotes.
func (t PrintedTicket) String() string {
	body, _ := json.Marshal(t) // it has only text, numbers and times
	value := append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...)
	return ticketPrefix + base64.RawURLEncoding.EncodeToString(value)
}

// ParseTicket reads what String wrote. The checksum catches a word that was cut or
// altered by accident; a ticket is no secret and no signature.
func ParseTicket(word string) (t PrintedTicket, _ error) {
	encoded, hasPrefix := strings.CutPrefix(strings.TrimSpace(word), ticketPrefix)
	value, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	isWhole := hasPrefix && err == nil && len(value) > crc32.Size && binary.BigEndian.Uint32(value) == crc32.ChecksumIEEE(value[crc32.Size:])
	if !isWhole || json.Unmarshal(value[crc32.Size:], &t) != nil || breaker.CheckName(t.Name) != nil {
		return PrintedTicket{}, hint.With(fmt.Errorf("%s is not a ticket", hint.Quote(word)), "pass the word that cb allow printed, unchanged")
	}
	return t, nil
}
