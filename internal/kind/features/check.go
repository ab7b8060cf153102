package features

import (
	"errors"
	"fmt"
	"math"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
)

// ErrMalformed marks a call that no sound caller makes. A store refuses it before it writes anything.
var ErrMalformed = errors.New("malformed call")

// Malformed returns a final error that is ErrMalformed.
func Malformed(format string, args ...any) error {
	return fault.Refused.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// CheckVersion fails a version that a store could not lay out, or that reads could not add events to.
func CheckVersion(v *catalog.Version) error {
	const maxRows, maxBytes = 1 << 40, 1 << 56
	switch size := v.Size; {
	case v.ID == "":
		return Malformed("a version has no id")
	case size.Rows < 0 || size.Rows > maxRows || size.RowBytes < 0 || size.RowBytes > maxBytes/max(size.Rows, 1):
		return Malformed("version %s has %d rows of %d bytes", v.ID, size.Rows, size.RowBytes)
	case v.Realtime == nil:
		return nil
	case v.Stored != nil:
		return Malformed("version %s takes events, but does not store its source's rows", v.ID)
	case v.Realtime.HasSums() && v.Realtime.Bucket < time.Second:
		return Malformed("version %s has sums in buckets of %s", v.ID, v.Realtime.Bucket)
	}
	return v.Realtime.Check(v.Schema)
}

// CheckEvents fails if any event breaks the contract of Event.
func CheckEvents(events []Event) error {
	for i := range events {
		e := &events[i]
		if e.Key == "" {
			return Malformed("event %q has an empty key", e.ID)
		}
		for _, sum := range e.Sums {
			if !sum.Value.Type().IsNumber() {
				return Malformed("event %q adds %s to %q", e.ID, sum.Value.Type(), sum.Column)
			}
		}
		for _, recent := range e.Recent {
			if recent.Max < 1 || recent.Max > math.MaxInt32 {
				return Malformed("event %q keeps %d values of %q", e.ID, recent.Max, recent.Column)
			}
		}
	}
	return nil
}
