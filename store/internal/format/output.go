package format

import (
	"fmt"
	"slices"

	"cb/internal/breaker"
	"cb/store"
	"cb/store/internal/wire"
)

// OutputRing names the ring of store.OutputLimit positions that an output goes into. Failures
// have their own, so that no number of successes pushes one out.
func OutputRing(o *store.KeptOutput) string {
	if o.Outcome == breaker.Failure {
		return "f"
	}
	return "o"
}

// EncodeOutput gives the value to keep under key.
func EncodeOutput(key []byte, o *store.KeptOutput) ([]byte, error) {
	return wire.Encode(key, func(f *wire.Fields) { outputFields(f, o) })
}

// DecodeOutput reads what EncodeOutput wrote.
func DecodeOutput(key, value []byte) (o store.KeptOutput, _ error) {
	if err := wire.Decode(key, value, func(f *wire.Fields) { outputFields(f, &o) }); err != nil {
		return o, fmt.Errorf("the kept output is %w", err)
	}
	return o, nil
}

// SortOutputs puts the oldest first.
func SortOutputs(outputs []store.KeptOutput) {
	slices.SortFunc(outputs, func(a, b store.KeptOutput) int { return a.Time.Compare(b.Time) })
}

func outputFields(f *wire.Fields, o *store.KeptOutput) {
	f.Time(1, &o.Time)
	f.String(2, (*string)(&o.Outcome))
	f.Below(3, &o.ExitCode, exitCodes)
	f.String(4, &o.Host)
	f.String(5, &o.Text)
	f.Bool(6, &o.Cut)
}
