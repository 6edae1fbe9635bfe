package redis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/store/internal/format"
)

// BenchmarkReplay is what each caller of a crowd pays for the ops that are not saved yet.
func BenchmarkReplay(b *testing.B) {
	policy := breaker.Policy{Threshold: 3, TrialLimit: time.Minute}
	for name, op := range map[string]breaker.Op{
		"skips":   &breaker.Request{Caller: breaker.Caller{ID: 1, Host: "host", Policy: policy}, Prepared: true, Needs: "other"},
		"results": &breaker.Finish{Caller: breaker.Caller{ID: 1, Host: "host", Policy: policy}, Result: breaker.Judged{Outcome: breaker.Success}},
	} {
		b.Run(name, func(b *testing.B) {
			value, err := format.EncodeOp("j", op)
			testbed.Must(b, err)
			log := strings.Repeat(fmt.Sprintf("%s%0*d%0*d%s", idText(1), stampSize, time.Now().UnixMicro(), lengthSize, len(value), value), 1000)
			for b.Loop() {
				r, err := new(Store).replay("j", stored{Log: log}, "")
				testbed.Must(b, err)
				_, err = format.EncodeEntries("j", r.logged)
				testbed.Must(b, err)
			}
		})
	}
}
