package message

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"feeder/internal/record"
)

const (
	secondsPerDay = 24 * 60 * 60
	wallLayout    = "2006-01-02T15:04:05.999999999"

	// PostgreSQL's infinities are read as a database source reads them.
	infinity      = `"9999-12-31T23:59:59.999999Z"`
	minusInfinity = "null"

	// Debezium writes these numbers for the infinities, or ones beyond them, whatever a column's unit.
	infiniteTime      = 9223372036825200000
	minusInfiniteTime = -9223372036832400000
	infiniteDate      = 2146033979
	minusInfiniteDate = -2147472691
)

// appendInteger writes a date, a time or a time of day as text, and a length of time as seconds.
func (s speller) appendInteger(out []byte, m meaning, n int64) []byte {
	if m.isUnsigned() {
		return strconv.AppendUint(out, uint64(n), 10)
	}
	switch m.name {
	case "date", "io.debezium.time.Date", "org.apache.kafka.connect.data.Date":
		return appendDate(out, n)
	case connectTimestamp:
		if s.debezium {
			return appendTimestamp(out, n, time.Millisecond, s.zone)
		}
		return appendTimestamp(out, n, time.Millisecond, time.UTC)
	case "timestamp-millis":
		return appendTimestamp(out, n, time.Millisecond, time.UTC)
	case "timestamp-micros":
		return appendTimestamp(out, n, time.Microsecond, time.UTC)
	case "timestamp-nanos":
		return appendTimestamp(out, n, time.Nanosecond, time.UTC)
	case "local-timestamp-millis", "io.debezium.time.Timestamp":
		return appendTimestamp(out, n, time.Millisecond, s.zone)
	case "local-timestamp-micros", "io.debezium.time.MicroTimestamp":
		return appendTimestamp(out, n, time.Microsecond, s.zone)
	case "local-timestamp-nanos", "io.debezium.time.NanoTimestamp":
		return appendTimestamp(out, n, time.Nanosecond, s.zone)
	case "time-millis", "io.debezium.time.Time", "org.apache.kafka.connect.data.Time":
		return appendClock(out, n, time.Millisecond)
	case "time-micros", "io.debezium.time.MicroTime":
		return appendClock(out, n, time.Microsecond)
	case "io.debezium.time.NanoTime":
		return appendClock(out, n, time.Nanosecond)
	case "io.debezium.time.MicroDuration":
		return appendSeconds(out, n, time.Microsecond)
	case "io.debezium.time.NanoDuration":
		return appendSeconds(out, n, time.Nanosecond)
	}
	return strconv.AppendInt(out, n, 10)
}

// appendTimeText spells a time that Debezium has written as text. Its Iso types end in Z although they have no zone.
func (s speller) appendTimeText(out []byte, name, text string) (_ []byte, isTime bool) {
	zone := time.UTC
	switch name {
	case "io.debezium.time.ZonedTimestamp", "io.debezium.time.IsoDate", "io.debezium.time.IsoTime":
	case "io.debezium.time.IsoTimestamp":
		zone = s.zone
	default:
		return out, false
	}
	switch text {
	case "infinity", "+5877611-06-21Z", "+292278994-08-16T23:00:00Z":
		return append(out, infinity...), true
	case "-infinity", "-5877611-06-22Z", "-292275055-05-16T23:00:00Z":
		return append(out, minusInfinity...), true
	}
	if !strings.HasSuffix(name, "Timestamp") {
		return appendString(out, strings.TrimSuffix(text, "Z")), true
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return out, false
	}
	return appendTime(out, t.UTC(), zone), true
}

func appendDate(out []byte, days int64) []byte {
	switch days {
	case infiniteDate:
		return append(out, infinity...)
	case minusInfiniteDate:
		return append(out, minusInfinity...)
	}
	day := time.Unix(0, 0).UTC().AddDate(0, 0, int(days))
	return append(day.AppendFormat(append(out, '"'), time.DateOnly), '"')
}

func appendTimestamp(out []byte, n int64, unit time.Duration, zone *time.Location) []byte {
	switch {
	case n >= infiniteTime:
		return append(out, infinity...)
	case n <= minusInfiniteTime:
		return append(out, minusInfinity...)
	}
	perSecond := int64(time.Second / unit)
	return appendTime(out, time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC(), zone)
}

// appendTime writes in UTC the instant at which clocks in zone show wall.
func appendTime(out []byte, wall time.Time, zone *time.Location) []byte {
	t, layout := record.InZone(wall, zone), time.RFC3339Nano
	if t.Year() > 9999 {
		// RFC 3339 has no such year. Whoever reads the text applies the same zone.
		t, layout = wall, wallLayout
	}
	return append(t.AppendFormat(append(out, '"'), layout), '"')
}

// appendClock also takes what MySQL's TIME holds beyond one day, and before it.
func appendClock(out []byte, n int64, unit time.Duration) []byte {
	out, seconds, fraction := split(append(out, '"'), n, unit)
	return fmt.Appendf(out, `%02d:%02d:%02d%s"`, seconds/3600, seconds/60%60, seconds%60, fraction)
}

func appendSeconds(out []byte, n int64, unit time.Duration) []byte {
	out, seconds, fraction := split(out, n, unit)
	return append(strconv.AppendUint(out, seconds, 10), fraction...)
}

// split appends the sign of a count, and returns its whole seconds and the rest, such as ".25".
func split(out []byte, n int64, unit time.Duration) (_ []byte, seconds uint64, fraction string) {
	size, perSecond := uint64(n), uint64(time.Second/unit)
	if n < 0 {
		out, size = append(out, '-'), -size
	}
	if nanos := size % perSecond * uint64(unit); nanos > 0 {
		fraction = strings.TrimRight(fmt.Sprintf(".%09d", nanos), "0")
	}
	return out, size / perSecond, fraction
}
